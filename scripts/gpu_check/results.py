"""The benchmarks' file of results, as tests/harness/src/bench/record.rs defines it."""

import json
from pathlib import Path
from typing import Any

from .archive import replace

Record = dict[str, Any]


def add(path: Path, record: Record) -> None:
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def end_open_turn(path: Path, failure: str | None) -> None:
    """Settles the turn in which a benchmark's process ended, if there is one.

    With a failure, a resumed benchmark goes on after that turn. With none, it takes the turn again.
    """
    # A killed writer may leave a part of a line.
    lines = [line for line in path.read_text().splitlines(keepends=True) if line.endswith("\n")]
    if lines and (last := json.loads(lines[-1])).pop("is_running", False):
        lines[-1] = json.dumps(last | {"outcome": {"Err": failure}}) + "\n" if failure else ""
    replace(path, "".join(lines).encode())
