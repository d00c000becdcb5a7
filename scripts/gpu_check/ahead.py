"""Compiles, on a machine with no GPU, the kernels that gpu-check will load on an H100.

The benchmark lists its own sources. A test's are those that its twins load in the emulator.
"""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import backend_tests, process
from .process import Limits, Stop


class Compiler:
    def __init__(self, binaries: Path, cache: Path, has_cuda: bool) -> None:
        self.binaries, self.cache, self.has_cuda = binaries, cache, has_cuda

    def fill(self, seconds: float) -> None:
        """The experiment and the workloads in full, and then the rest for at most so many seconds."""
        self.cache.mkdir()
        self.benchmark(["Experiment", "Workloads"], Limits(float("inf")))
        self.announce("the experiment and the workloads", True)
        limits = Limits(time.monotonic() + seconds)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            twins = backend_tests.twins(self.binaries / "backends").values()
            self.announce("the tests", all(list(pool.map(lambda tests: self.test(tests, limits), twins))))
        self.announce("tuning", self.benchmark(["Tuning"], limits))
        self.announce("the sweeps", self.benchmark(["Sweep"], limits))

    def announce(self, what: str, is_whole: bool) -> None:
        state = "done" if is_whole else "out of time"
        print(f"Kernels of {what}: {state}, with {len(list(self.cache.glob('[!.]*')))} in the cache", flush=True)

    def benchmark(self, tables: list[str], limits: Limits) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            command: list[str | Path] = [self.binaries / "gpu", "--sources", folder, *tables]
            return self.call(command, limits) and self.compile(Path(folder), tables[0], limits)

    def test(self, twins: list[str], limits: Limits) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            command = backend_tests.in_emulator(self.binaries / "backends", twins)
            has_run = self.call(command, limits, MONOGRAPH_SOURCE_DIR=folder)
            return has_run and self.compile(Path(folder), "test", limits)

    def compile(self, folder: Path, group: str, limits: Limits) -> bool:
        sources = sorted(folder.iterdir())
        if self.has_cuda and sources:
            command: list[str | Path] = [self.binaries / "gpu", "--compile", *sources]
            return self.call(command, limits, MONOGRAPH_CACHE_DIR=str(self.cache))
        # A pack without CUDA is for a rehearsal, in which the sources stand in for cubins.
        for source in sources:
            shutil.copyfile(source, self.cache / f"{group}-{source.name}")
        return True

    @staticmethod
    def call(command: list[str | Path], limits: Limits, **variables: str) -> bool:
        """Gives whether it had the time. A failure here would be one on the GPU too, so it ends the packing."""
        if limits.is_over():
            return False
        with tempfile.NamedTemporaryFile() as log:
            ending = process.run(command, Path(log.name), limits, variables)
            if ending not in (0, Stop.OUT_OF_TIME):
                limits.deadline = 0
                raise SystemExit(f"error: {' '.join(map(str, command[:5]))} failed:\n{log.read().decode()}")
        return ending == 0
