"""Tests and measures Monograph on a GPU, and writes FOLDER/report.md. See docs/gpu-benchmarks.md.

A call ends within its time limit. The next one on the same FOLDER, or with --from, goes on where it
stopped. The exit status is 0 if the stages are done, 1 if anything has failed, 2 if the call is
refused, and 3 if work is left. PYTHON names a Python with PyTorch.
"""

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from . import jobs, layout, report, results
from .archive import Archive, extract, replace
from .process import Limits
from .stages import STAGES, UNTIMED, Setting
from .state import NO_GPU, Outcome, Refusal, State

# Of the time limit, for packing the caches and writing the report after the last job.
CLOSING_SECONDS = 15
# The emulator is silent for much longer than a GPU.
PATIENCE, REHEARSAL_PATIENCE = 120, 900
# Each test's process takes some hundred MB of the GPU.
MOST_SIDE_BY_SIDE = 16


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the results go")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"only these, of: {' '.join(STAGES)}")
    parser.add_argument("--seconds", type=float, default=540, metavar="N", help="the time limit (default: 540)")
    parser.add_argument("--from", dest="earlier", type=Path, metavar="EARLIER", help="go on from a copy of this folder")
    parser.add_argument("--rehearse", action="store_true", help="put the CPU and the emulator in the GPU's place")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.stages if name not in STAGES]:
        parser.error(f"there is no stage {unknown[0]}, only: {' '.join(STAGES)}")
    if not args.seconds > 0:
        parser.error("--seconds must be positive")
    return args


def main() -> int:
    start, args, pack = time.monotonic(), parse(), Path(__file__).resolve().parents[1]
    limits = Limits(start + args.seconds - min(CLOSING_SECONDS, args.seconds / 10))
    limits.end_on_signals()
    try:
        if not (pack / layout.BUILD).exists():
            raise Refusal("run scripts/gpu-pack FOLDER, and then the gpu-check in that folder")
        build = (pack / layout.BUILD).read_text().strip()
        with work_folder(build) as work:
            return Call(args, pack, build, work, limits, start).run(args.stages or list(STAGES))
    except (Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


@contextlib.contextmanager
def work_folder(build: str) -> Iterator[Path]:
    """It has the same path in each call, because Triton's cache holds absolute paths."""
    name = hashlib.sha256(f"{os.getuid()} {build}".encode()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir(), f"gpu-check-{name}")
    folder.mkdir(mode=0o700, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    if os.fstat(lock).st_uid != os.getuid():
        raise Refusal(f"{folder} belongs to another user")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal("another gpu-check of this build is running, and the two would share the GPU") from None
    # A call that was killed has left its files.
    shutil.rmtree(folder / "work", ignore_errors=True)
    try:
        yield folder / "work"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def prepare_environment(work: Path, python: str, is_rehearsal: bool) -> None:
    # The libraries may exist only inside Python's nvidia packages.
    script = "import glob, nvidia\nfor root in nvidia.__path__: print(*glob.glob(root + '/*/lib'), sep='\\n')"
    found = (
        subprocess.run([python, "-c", script], capture_output=True, text=True).stdout if shutil.which(python) else ""
    )
    libraries = [os.environ.get("LD_LIBRARY_PATH"), *found.splitlines(), "/usr/local/cuda/lib64"]
    os.environ.update(
        LD_LIBRARY_PATH=":".join(filter(None, libraries)),
        PATH=os.environ["PATH"] + ":/usr/local/cuda/bin",
        MONOGRAPH_REQUIRE_GPU="1",
        MONOGRAPH_CACHE_DIR=str(work / "kernels"),
        TORCHINDUCTOR_CACHE_DIR=str(work / "torch"),
        TRITON_CACHE_DIR=str(work / "torch/triton"),
        CRITERION_HOME=str(work / "criterion"),
    )
    if is_rehearsal:
        # The emulator's sources stand in for cubins.
        os.environ["MONOGRAPH_SOURCE_DIR"] = str(work / "kernels")


def machine_name(monograph: Path, is_rehearsal: bool) -> str:
    listing = subprocess.run([monograph, "devices", "--json"], capture_output=True, text=True)
    if listing.returncode:
        raise Refusal(f"monograph does not start: {listing.stderr.strip()}")
    if is_rehearsal:
        return NO_GPU
    (gpu,) = (device for device in json.loads(listing.stdout)["devices"] if device["device"] == "cuda")
    if not gpu["available"]:
        raise Refusal(f"there is no GPU to use: {gpu['description']}")
    # The precision follows the name.
    return str(gpu["description"].split(", ")[0])


def take_up(folder: Path, earlier: Path | None, fresh: State) -> State:
    """Fills the folder from the earlier one, if that is given, and gives the state to go on from."""
    source, is_used = earlier or folder, (folder / layout.RESULTS).exists()
    if is_used and not source.samefile(folder):
        raise Refusal(f"{folder} holds results of its own; leave out --from, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not (earlier or is_used):
        return fresh
    if not (source / layout.STATE).exists():
        raise Refusal(f"{source} has no {layout.STATE} to go on from")
    state = State.load(source / layout.STATE)
    state.check_same(fresh, source)
    for name in (layout.RESULTS, layout.LOG, layout.KERNELS, layout.TORCH_CACHE):
        if not source.samefile(folder) and (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    return state


class Call:
    def __init__(
        self, args: argparse.Namespace, pack: Path, build: str, work: Path, limits: Limits, start: float
    ) -> None:
        self.folder, self.limits, self.start = args.folder.resolve(), limits, start
        python, path = os.environ.get("PYTHON", "python3"), self.folder / layout.RESULTS
        extract(pack / layout.BINARIES, work / "bin")
        prepare_environment(work, python, args.rehearse)
        machine = machine_name(work / "bin/monograph", args.rehearse)
        self.state = take_up(self.folder, args.earlier, State(build, machine))
        call = len(self.state.calls) + 1
        self.state.calls.append([str(call), time.strftime("%F %R UTC", time.gmtime())])
        self.state.save(self.folder / layout.STATE)
        self.setting = Setting(pack, work, path, python, machine, args.rehearse, call)
        path.touch()
        results.end_open_turn(path, None)

        kernels = Archive(self.folder / layout.KERNELS, work / "kernels", layout.KERNELS_BYTES)
        torch = Archive(self.folder / layout.TORCH_CACHE, work / "torch", layout.TORCH_CACHE_BYTES)
        extract(pack / layout.KERNELS, kernels.folder)
        kernels.restore()
        torch.restore()
        self.caches = [kernels, torch]
        limits.patience = REHEARSAL_PATIENCE if args.rehearse else PATIENCE
        limits.watched = [path, kernels.folder, torch.folder, torch.folder / "triton"]

    def run(self, stages: list[str]) -> int:
        for stage in stages:
            if self.limits.is_over():
                break
            self.run_stage(stage)
            print("|", " | ".join(report.stage_row(self.state, stage)), "|", flush=True)
            self.save()
        has_tables = self.save()
        print(f"{report.targets(self.folder)}\nThe report is {self.folder / 'report.md'}")
        if left := [stage for stage in stages if self.state.has_work_left(stage)]:
            print(f"Call again to go on with: {' '.join(left)}")
        if not has_tables or any(self.state.status(stage) == "failed" for stage in self.state.stages):
            return 1
        return 3 if left else 0

    def run_stage(self, stage: str) -> None:
        try:
            listed = STAGES[stage](self.setting)
        except (LookupError, subprocess.CalledProcessError) as error:
            self.state.stages[stage] = {"its list of jobs": Outcome("failed", 0.0, str(error))}
            return
        # An earlier call's own job, as in the stage `machine`, cannot be taken up again.
        outcomes = {name: job for name, job in self.state.stages.get(stage, {}).items() if job.is_final()}
        outcomes |= {job.name: self.state.stages.get(stage, {}).get(job.name, Outcome()) for job in listed}
        self.state.stages[stage] = outcomes
        workers = min(len(os.sched_getaffinity(0)), MOST_SIDE_BY_SIDE) if stage in UNTIMED else 1
        with ThreadPoolExecutor(workers) as pool:
            running = {}
            for index, job in enumerate(job for job in listed if not outcomes[job.name].is_final()):
                log = self.setting.work / f"{stage}-{index}.log"
                running[pool.submit(jobs.run, job, log, self.limits, outcomes[job.name])] = job.name, log
            for future in as_completed(running):
                name, log = running[future]
                outcomes[name] = future.result()
                self.state.save(self.folder / layout.STATE)
                if log.exists():
                    self.add_to_log(f"==== call {self.setting.call}, {stage}, {name}\n".encode() + log.read_bytes())

    def add_to_log(self, text: bytes) -> None:
        path = self.folder / layout.LOG
        replace(path, ((path.read_bytes() if path.exists() else b"") + text)[-layout.LOG_BYTES :])

    def save(self) -> bool:
        for cache in self.caches:
            cache.save()
        left_out = sum(cache.left_out for cache in self.caches)
        self.state.calls[-1][2:] = [f"{time.monotonic() - self.start:.0f}", str(left_out)]
        self.state.save(self.folder / layout.STATE)
        return report.write(self.folder, self.state, self.setting)
