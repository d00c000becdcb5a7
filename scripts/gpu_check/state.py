"""What the calls so far have done, and on what."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from .archive import replace

Status = Literal["passed", "failed", "out of time", "skipped", "not started"]
# The machine of a rehearsal.
NO_GPU = "No GPU"


class Refusal(Exception):
    """A call that cannot start, for a reason that the user can mend."""


@dataclass
class Outcome:
    status: Status = "not started"
    # Of all calls together.
    seconds: float = 0.0
    # The end of the output, and the cause of a failure.
    output: str = ""

    def is_final(self) -> bool:
        return self.status in ("passed", "failed")


@dataclass
class State:
    # Results are comparable only if these two are equal.
    build: str
    machine: str
    # A row of the report for each call.
    calls: list[list[str]] = field(default_factory=list)
    # By stage, and then by job.
    stages: dict[str, dict[str, Outcome]] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "State":
        state = State(**(saved := json.loads(path.read_text())))
        for stage, jobs in saved["stages"].items():
            state.stages[stage] = {name: Outcome(**outcome) for name, outcome in jobs.items()}
        return state

    def save(self, path: Path) -> None:
        replace(path, json.dumps(asdict(self), indent=1).encode())

    def check_same(self, now: "State", folder: Path) -> None:
        for what, earlier, current in (("build", self.build, now.build), ("machine", self.machine, now.machine)):
            if earlier != current:
                raise Refusal(
                    f"{folder} holds results of the {what} {earlier}, and this is {current}; start in a new folder"
                )

    def status(self, stage: str) -> Status:
        """That of the job that most needs attention."""
        statuses = {outcome.status for outcome in self.stages.get(stage, {}).values()}
        if "failed" in statuses:
            return "failed"
        if statuses <= {"not started"}:
            return "not started"
        if statuses & {"out of time", "not started"}:
            return "out of time"
        return "passed" if "passed" in statuses else "skipped"

    def has_work_left(self, stage: str) -> bool:
        jobs = self.stages.get(stage, {"": Outcome()})
        return any(outcome.status in ("out of time", "not started") for outcome in jobs.values())
