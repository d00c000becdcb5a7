"""Runs the release build of the command."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

MONOGRAPH = Path(__file__).parents[2] / "target/release/monograph"


def monograph(*arguments: object) -> tuple[dict[str, Any], float, float]:
    """A command's report, its seconds, and its peak memory in MB."""
    command = ["/usr/bin/time", "-f", "%M", *map(str, [MONOGRAPH, *arguments]), "--json"]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024
