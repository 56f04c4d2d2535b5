#!/usr/bin/env python3
"""Writes the table of which toolkit changed which math function, from a run of matrices/math.toml on a GPU.

    benches/math_table.py RUN_FOLDER

It rewrites reports/gpu/math/README.md and src/probe/math/measured.csv. It needs `pip install mpmath numpy zstandard`.
"""
import csv
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import zstandard

ROOT = Path(__file__).resolve().parent.parent
mp.mp.dps = 120  # The inverse functions go through 1 - x.

# Those that mpmath does not have under the same name.
EXACT: dict[str, Callable[[Any, Any], Any]] = {
    "atan2": mp.atan2, "pow": mp.power, "hypot": mp.hypot,
    "rhypot": lambda x, y: 1 / mp.hypot(x, y),
    "norm3d": lambda x, y: mp.norm([x, y, 1]), "rnorm3d": lambda x, y: 1 / mp.norm([x, y, 1]),
    "norm4d": lambda x, y: mp.norm([x, y, 1, 2]), "rnorm4d": lambda x, y: 1 / mp.norm([x, y, 1, 2]),
    "cbrt": lambda x, _: mp.sign(x) * mp.cbrt(abs(x)), "rcbrt": lambda x, _: mp.sign(x) / mp.cbrt(abs(x)),
    "rsqrt": lambda x, _: 1 / mp.sqrt(x), "exp2": lambda x, _: 2**x, "exp10": lambda x, _: 10**x,
    "log2": lambda x, _: mp.log(x, 2), "erfcx": lambda x, _: mp.exp(x * x) * mp.erfc(x),
    "erfcinv": lambda x, _: mp.erfinv(1 - x), "normcdf": lambda x, _: mp.ncdf(x),
    "normcdfinv": lambda x, _: mp.sqrt(2) * mp.erfinv(2 * x - 1),
    "tgamma": lambda x, _: mp.gamma(x), "lgamma": lambda x, _: mp.log(abs(mp.gamma(x))),
    "y0": lambda x, _: mp.bessely(0, x), "y1": lambda x, _: mp.bessely(1, x),
    "jn": lambda x, _: mp.besselj(3, x), "yn": lambda x, _: mp.bessely(3, x),
    "cyl_bessel_i0": lambda x, _: mp.besseli(0, x), "cyl_bessel_i1": lambda x, _: mp.besseli(1, x),
    "sincos": lambda x, _: mp.sin(x) + mp.cos(x), "sincospi": lambda x, _: mp.sinpi(x) + mp.cospi(x),
}


class Row(NamedTuple):
    function: str
    old: str
    new: str
    inputs: int
    differing: int
    ulps: int
    closer: int
    further: int


def array(folder: Path, cell: dict[str, Any], name: str) -> Any:
    packed = folder / "outputs" / f"{cell['run']['outputs']['files'][f'out/{name}.npy']['hash']}.zst"
    return np.load(io.BytesIO(zstandard.ZstdDecompressor().stream_reader(packed.read_bytes()).read()))


def exact_values(folder: Path, cell: dict[str, Any], name: str, kind: str, places: Any) -> list[Any]:
    """Empty for a random number, which has no exact value."""
    if name.startswith("cub.DeviceReduce"):
        return list(map(mp.mpf, array(folder, cell, f"input.sums.{kind}")[places]))
    base = name.lstrip("_").removesuffix("f") if kind == "float" else name
    function = EXACT.get(base) or (hasattr(mp, base) and (lambda x, _: getattr(mp, base)(x)))
    xs, ys = (array(folder, cell, f"input.{axis}.{kind}")[places].tolist() for axis in "xy")
    return [function(mp.mpf(x), mp.mpf(y)) for x, y in zip(xs, ys)] if function else []


def row(folder: Path, cells: dict[str, Any], change: dict[str, Any]) -> Row:
    name, distance = Path(change["subject"]).stem, change["distance"]
    before, after = (array(folder, cells[change[side]["id"]], name) for side in ("from", "to"))
    kind = "float" if after.dtype == np.float32 else "double"
    places = np.flatnonzero((before != after) & np.isfinite(before) & np.isfinite(after))
    exact = exact_values(folder, cells[change["to"]["id"]], name, kind, places)
    gains = [abs(old - value) - abs(new - value) for old, new, value in zip(before[places].tolist(), after[places].tolist(), exact)]
    # A sum of a sine and a cosine can cancel, so it is measured in ULPs of the larger of the two.
    ulps = round(distance["absolute"] / np.spacing(after.dtype.type(0.75))) if name.startswith("sincos") else distance["ulps"]
    function = "::".join(name.split(".")[:-1]) + f"<{kind}>" if "." in name else name
    return Row(function, change["from"]["toolkit"], change["to"]["toolkit"], distance["numbers"], distance["differing"],
               ulps, sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains))


def markdown(results: dict[str, Any], rows: list[Row]) -> str:
    files = results["cells"][0]["run"]["outputs"]["files"]
    surveyed = [Path(name).stem for name in files if name.startswith("out/") and not name.startswith("out/input.")]
    varying = ", ".join(f"`{name}`" for name in surveyed if files[f"out/{name}.npy"].get("varies"))
    gpu, toolkits = results["gpus"][0], ", ".join(cell["toolkit"] for cell in results["cells"])
    lines = [
        f"| {it.old} → {it.new} | `{it.function}` | {100 * it.differing / it.inputs:.2f}% | {it.ulps} | "
        + (f"{it.closer} | {it.further} |" if it.closer + it.further else "| |")
        for it in rows
    ]
    return f"""# Which toolkit changed which math function

Written by `benches/math_table.py` from a run of [`matrices/math.toml`](../../../matrices/math.toml) on an {gpu['name']}
with driver {gpu['driver']}: {len(surveyed)} functions, distributions and sums, built by CUDA {toolkits}.

| Step | Function | Share of inputs | Most ULPs | Closer to the exact value | Further |
|---|---|---|---|---|---|
{chr(10).join(lines)}

All others gave the same numbers with every toolkit, but for {varying},
which vary from run to run.

A function has 16,384 [inputs](../../../kernels/math/functions.cu), edge values and some outside its domain among them; a
sum has 256 lengths. Exact values are mpmath's, and a random number has none. A `sincos` function is measured by the sum of
its two results, in ULPs of the larger. A quarter of cuRAND's draws are from each of Philox, XORWOW, MRG32k3a and Sobol.
"""


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    results = json.loads((folder / "results.json").read_text())
    cells = {cell["id"]: cell for cell in results["cells"]}
    rows = [row(folder, cells, change) for change in results["changes"] if change["kind"] == "results"]
    (ROOT / "reports/gpu/math").mkdir(exist_ok=True)
    (ROOT / "reports/gpu/math/README.md").write_text(markdown(results, rows))
    with (ROOT / "src/probe/math/measured.csv").open("w", newline="") as file:
        span = Row("", results["cells"][0]["toolkit"], results["cells"][-1]["toolkit"], 0, 0, 0, 0, 0)
        csv.writer(file, lineterminator="\n").writerows([("function", "from", "to", *Row._fields[3:]), span, *rows])


if __name__ == "__main__":
    main()
