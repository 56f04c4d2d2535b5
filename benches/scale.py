#!/usr/bin/env python3
"""Large inputs: 10,000 cells, their history over 1,000 nights, and 2,000 changed kernels.

    benches/scale.py MATRIX_BINARY [cells|history|kernels]...
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from fill import ARCHS, COMPILERS, TOOLKITS, axes, call, timed, write_matrix


def measure(label: str, *command: str | Path) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{label}: {time.perf_counter() - start:.1f} s, at most {usage.ru_maxrss * 1024 / 1e6:.0f} MB", flush=True)


def write_big_results(matrix: Path) -> None:
    """10,000 cells: a real run's 16, repeated under 625 target names."""
    write_matrix()
    call(matrix, "run", "m.toml", "--engine", "local", "--out", "out")
    results = json.loads(Path("out/results.json").read_text())
    cells = json.dumps(results["cells"])[1:-1]
    repeated = ",".join(cells.replace('"var/', f'"t{n}/').replace('"var"', f'"t{n}"') for n in range(625))
    Path("big.json").write_text(json.dumps(results | {"cells": "CELLS", "changes": []}).replace('"CELLS"', f"[{repeated}]"))


def cells(matrix: Path) -> None:
    write_big_results(matrix)
    targets = "".join(f"[[target]]\nname = 't{n}'\nsources = ['var.cu']\n" for n in range(625))
    Path("big.toml").write_text(axes(TOOLKITS, COMPILERS, ARCHS) + targets)
    seconds = timed(lambda: call(matrix, "plan", "big.toml", "--engine", "local", "--format", "json"), 5)
    print(f"plan of 10,000 cells: {seconds:.2f} s")
    measure("report of 10,000 cells", matrix, "report", "big.json", "--out", "big")


def history(matrix: Path) -> None:
    """Each night has a verdict and a made-up time for every cell."""
    write_big_results(matrix)
    call(matrix, "report", "big.json", "--out", "big", "--history", "history")
    record = json.loads(next(Path("history").iterdir()).read_text())
    record["timings"] = [
        {"benchmark": lane, "built_with": "gcc-13, sm_90", "toolkit": toolkit, "nvcc": f"{toolkit}.1", "gpu": "GPU-1",
         "device": "H100, driver 580", "series": "NIGHT", "median_ms": 1.0}
        for lane, toolkits in record["working"].items() for toolkit in toolkits]
    text = json.dumps(record | {"started": "NIGHTT02:00:00Z"}, separators=(",", ":"))
    for night in range(1000):
        Path(f"history/{night}.json").write_text(text.replace("NIGHT", str(date(2020, 1, 1) + timedelta(night))))
    measure("the same with 1,000 nights of history", matrix, "report", "big.json", "--out", "big", "--history", "history")


def kernels(matrix: Path) -> None:
    """Each kernel holds the toolkit's number. The time is that of comparing them, without the builds or replays."""
    body = "p[threadIdx.x] *= {}.5f + __CUDACC_VER_MAJOR__ + " + f"{time.time() % 100}f;"
    Path("many.cu").write_text("".join(f"__global__ void k{n}(float *p) {{ {body.format(n)} }}\n" for n in range(2000)))
    Path("many.toml").write_text(axes(TOOLKITS, ["gcc-13"], ["90"]) + "[[target]]\nname = 'k'\nsources = ['many.cu']\nlink = false\n")
    call("sh", "-c", f"{matrix} run many.toml --engine local --no-explain --out many 2>log")
    changes = json.loads(Path("many/results.json").read_text())["changes"]
    print(sum("diff" in change for change in changes), "kernels have a diff;", Path("log").read_text().splitlines()[-1])


def main() -> None:
    matrix = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in (cells, history, kernels):
            if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
                part(matrix)


if __name__ == "__main__":
    main()
