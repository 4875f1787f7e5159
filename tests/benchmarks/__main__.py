"""Run the benchmarks whose names contain one of the arguments, or all of them."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness import BENCHMARKS, HEADER, Skip
from treelib_fp.kernels import expect

if __name__ == "__main__":
    expect(float("inf"))  # every figure is of a warm process, with its kernels compiled
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            import_module(f"tests.benchmarks.{module.name}")
    for name, benchmark in BENCHMARKS.items():
        if any(wanted in name for wanted in sys.argv[1:] or [""]):
            print(f"\n{name}\n\n{HEADER}", flush=True)
            try:
                for result in benchmark():
                    print(result, flush=True)
            except (Skip, ModuleNotFoundError) as reason:
                print(f"skipped: {reason}")
