"""report.md: how far each stage has come, the benchmarks' tables, and what failed."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from .archive import replace
from .stages import STAGES, Setting
from .state import NO_GPU, State


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (heading, ["---"] * len(heading), *rows))


def stage_row(state: State, stage: str) -> list[str]:
    jobs, status = state.stages.get(stage, {}).values(), state.status(stage)
    passed, failed = (sum(job.status == wanted for job in jobs) for wanted in ("passed", "failed"))
    result = f"**{status}**" if status in ("failed", "out of time") else status
    if status == "passed" and state.machine == NO_GPU:
        result = "rehearsed"
    return [stage, result, *map(str, (len(jobs) or "–", passed, failed)), f"{sum(job.seconds for job in jobs):.0f}"]


def write(folder: Path, state: State, setting: Setting) -> bool:
    """Gives whether the benchmarks' tables could be made."""
    parts, is_whole = ["# GPU check\n", f"{state.machine}. Build {state.build}.\n"], True
    if setting.is_rehearsal:
        parts.append("**A rehearsal on the CPU and the emulator: no figure here is a GPU figure.**\n")
    rows = (stage_row(state, stage) for stage in STAGES)
    parts.append(table(["Stage", "Result", "Jobs", "Passed", "Failed", "Seconds"], rows))
    parts.append(table(["Call", "Started", "Seconds", "Cached files that did not fit"], state.calls))
    if setting.results.stat().st_size:
        command: list[str | Path] = [setting.binary("report"), setting.results, "--plot", folder / "speed-up.svg"]
        tables = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        parts += ["## Benchmarks\n", tables.stdout, "![Speed-up against graph size](speed-up.svg)\n"]
        is_whole = tables.returncode == 0
    parts.append("## Output\n")
    for stage in STAGES:
        for name, job in state.stages.get(stage, {}).items():
            if job.output:
                parts.append(f"### {stage}, {name}: {job.status}\n\n````\n{job.output}\n````\n")
    replace(folder / "report.md", "\n".join(parts).encode())
    return is_whole


def targets(folder: Path) -> str:
    """The report's table of targets, if it has one."""
    after = (folder / "report.md").read_text().partition("### Targets")[2]
    return after.split("\n\n")[1] if after else ""
