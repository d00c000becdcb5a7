"""The tests of tests/backends, as their binary names them."""

from pathlib import Path

from .process import output_of


def twins(binary: Path) -> dict[str, list[str]]:
    """For each module with a `gpu` test, the tests that run the same kernels in the emulator.

    A build without CUDA has no `gpu` tests, so this goes by the emulator's.
    """
    modules: dict[str, list[str]] = {}
    for line in output_of(binary, "--list", "--format", "terse").splitlines():
        name = line.removesuffix(": test")
        module, _, last = name.rpartition("::")
        if last.split("_")[0] == "emulator":
            modules.setdefault(module, []).append(name)
    return modules


def on_gpu(binary: Path, module: str) -> list[str | Path]:
    """With just these arguments, a test takes the process for its own; see tests/backends/devices.rs."""
    return [binary, "--ignored", "--exact", f"{module}::gpu"]


def in_emulator(binary: Path, tests: list[str]) -> list[str | Path]:
    return [binary, "--include-ignored", "--exact", *tests]


def judge(output: str) -> str | None:
    """A name that matches no test would otherwise pass."""
    return None if "test result: ok." in output and "ok. 0 passed" not in output else "no such test has run"
