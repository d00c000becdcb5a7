"""Runs a command until it ends, the time is up, or it hangs. None of its processes outlives it."""

import contextlib
import enum
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.05


class Stop(enum.Enum):
    OUT_OF_TIME = enum.auto()
    STALLED = enum.auto()


@dataclass
class Limits:
    # On the clock of time.monotonic.
    deadline: float
    # A command hangs if for this many seconds nothing is written to its log or to these paths.
    patience: float = float("inf")
    watched: Sequence[Path] = ()

    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline

    def end_on_signals(self) -> None:
        """An interrupted run then stops as it would at its time limit, and keeps what it has."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "deadline", 0.0))


def run(
    command: Sequence[str | Path], log: Path, limits: Limits, variables: Mapping[str, str] | None = None
) -> int | Stop:
    """Gives the exit status, or why it was stopped. Both outputs are added to the log."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **(variables or {})},
            start_new_session=True,
        )
    try:
        seen, since = list[int](), time.monotonic()
        while (status := process.poll()) is None:
            changes = [path.stat().st_mtime_ns for path in (log, *limits.watched) if path.exists()]
            if changes != seen:
                seen, since = changes, time.monotonic()
            if limits.is_over():
                return Stop.OUT_OF_TIME
            if time.monotonic() - since > limits.patience:
                return Stop.STALLED
            time.sleep(POLL_SECONDS)
        return status
    finally:
        # A child that stayed would share the GPU with whatever is timed next.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
