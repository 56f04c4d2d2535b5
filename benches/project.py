#!/usr/bin/env python3
"""A CMake project of 24 CUDA files on two toolkits: `matrix` against `cmake --build -j`, and again after edits.

    benches/project.py MATRIX_BINARY

Run it on an otherwise idle machine. Toolchains are installed before anything is timed.
"""
import os
import shutil
import sys
import tempfile
from pathlib import Path

from fill import CORES, TOOLKITS, axes, call, timed

FILES = 24
LISTS = """cmake_minimum_required(VERSION 3.20)
project(sums CUDA CXX)
file(GLOB sources src/*.cu)
add_executable(sums main.cpp ${sources})
"""
SOURCE = """#include <cub/cub.cuh>

__global__ void sum{n}(const float *in, float *out) {{
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  float total = Reduce(storage).Sum(in[blockIdx.x * 256 + threadIdx.x] * {n}.5f);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}}
"""


def main() -> None:
    matrix = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["MATRIX_BUILDS_DIR"] = f"{scratch}/builds"
        Path("p/src").mkdir(parents=True)
        Path("p/CMakeLists.txt").write_text(LISTS)
        Path("p/main.cpp").write_text("int main() {}\n")
        for n in range(FILES):
            Path(f"p/src/sum{n}.cu").write_text(SOURCE.format(n=n))
        target = "[[target]]\nname = 'sums'\ncmake = 'p'\n"
        bare = "[[target]]\nname = 'bare'\nsources = ['p/main.cpp']\npackages = ['cmake', 'make']\n"
        Path("m.toml").write_text(axes(TOOLKITS, ["gcc-13"], ["80"]) + target + bare)

        def in_cell(toolkit: str, command: str) -> str:
            return call(matrix, "shell", "m.toml", f"bare/{toolkit}/gcc-13/sm_80", "--engine", "local", "-c", command)

        def by_hand() -> None:
            for toolkit in TOOLKITS:
                in_cell(toolkit, f"cd {scratch} && CUDAHOSTCXX=$CXX CUDAARCHS=80-real cmake -S p -B build"
                                 f" -DCMAKE_BUILD_TYPE=Release && cmake --build build -j {CORES}")
                shutil.rmtree("build")

        def run(label: str) -> float:
            log = Path("log")
            line = f"{matrix} run m.toml --target sums --engine local --out out 2>{log}"
            seconds = timed(lambda: call("sh", "-c", line))
            print(f"{label}: {seconds:.1f} s; {log.read_text().splitlines()[-1]}", flush=True)
            return seconds

        for toolkit in TOOLKITS:
            in_cell(toolkit, "true")
        cold, peer = run("cold"), timed(by_hand)
        print(f"cmake --build -j {CORES}: {peer:.1f} s, so matrix is {peer / cold:.2f}x", flush=True)
        Path("p/src/sum3.cu").write_text(SOURCE.format(n=3).replace("3.5f", "4.25f"))
        print(f"{cold / run('after a one-line edit'):.1f}x the cold run")
        Path("p/README").write_text("Sums.\n")
        run("after an edit to the README")


if __name__ == "__main__":
    main()
