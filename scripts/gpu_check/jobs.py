"""A job is one command with a verdict. A call goes on with the jobs that have none yet."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import process, results
from .process import Limits, Stop
from .state import Outcome


@dataclass
class Job:
    name: str
    command: Sequence[str | Path]
    # Takes the output of a command that succeeded, and gives what is wrong with it.
    judge: Callable[[str], str | None] = lambda _: None
    # The file that a benchmark adds to, and from which it resumes.
    results: Path | None = None
    # What the machine lacks for it.
    missing: str | None = None
    # The lines of its output that the report shows when it passes.
    shown_lines: int = 0


FAILURE_LINES = 30


def run(job: Job, log: Path, limits: Limits, earlier: Outcome) -> Outcome:
    if job.missing:
        return Outcome("skipped", 0.0, job.missing)
    if limits.is_over():
        return earlier
    start = time.monotonic()
    ending = (
        run_benchmark(job.command, job.results, log, limits) if job.results else process.run(job.command, log, limits)
    )
    seconds = earlier.seconds + time.monotonic() - start
    if ending is Stop.OUT_OF_TIME:
        return Outcome("out of time", seconds)
    output = log.read_text(errors="replace")
    if failure := cause(ending, limits) or job.judge(output):
        return Outcome("failed", seconds, tail(f"{output}\n{failure}", FAILURE_LINES))
    return Outcome("passed", seconds, tail(output, job.shown_lines))


def run_benchmark(command: Sequence[str | Path], path: Path, log: Path, limits: Limits) -> int | Stop:
    """A fault can end a benchmark's process, so it starts again for as long as that gets it further."""
    while True:
        before = path.read_bytes()
        ending = process.run(command, log, limits)
        results.end_open_turn(path, cause(ending, limits))
        if ending in (0, Stop.OUT_OF_TIME) or path.read_bytes() == before:
            return ending


def cause(ending: int | Stop, limits: Limits) -> str | None:
    if ending is Stop.STALLED:
        return f"it was stopped after {limits.patience:g} s without progress"
    if ending is Stop.OUT_OF_TIME or ending == 0:
        return None
    return f"it was killed by signal {-ending}" if ending < 0 else f"it ended with status {ending}"


def tail(text: str, count: int) -> str:
    """Leaves out the lines that are empty, or only a table's rule."""
    lines = [line for line in text.splitlines() if line.strip("- ")]
    return "\n".join(lines[max(len(lines) - count, 0) :])
