#!/usr/bin/env python3
"""Times a step of W1, W2 and W3 in PyTorch on a GPU, and adds the results to a file for the report.

Each formulation runs eagerly and compiled, in float32, in TF32, and under autocast to float16 with
gradient scaling. It is checked against its own float32 gradients on the CPU, captured whole in a
CUDA graph, and timed with events.

Contenders take their turns one at a time, because cuDNN and torch.compile choose kernels by timing
them. Nothing else should use the GPU meanwhile.
"""

import argparse
import importlib.util
import json
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import cases
import graphs
import torch
from torch import Tensor, nn
from torch_peers import Workload, formulations, median_seconds, prepare

TABLE = "Workloads, step"
# With 11 significant bits, the ReLUs that rounding flips put W1's first gradient off by 2 to 3% on a CPU.
TOLERANCES = {"float32": 1e-3, "tf32": 6e-2, "float16": 6e-2}
# The default of 2¹⁶ overflows here, and the steps that it takes to come down would be skipped.
FIRST_SCALE = 2.0**12
# A sample lasts about this long, as Monograph's runs do, so that its first launch is negligible.
SAMPLE_SECONDS = 5e-3
Step = Callable[[], None]
Record = dict[str, Any]


@dataclass(frozen=True)
class Contender:
    case: str
    precision: str
    mode: str
    form: str

    def key(self) -> tuple[str, str, str]:
        return self.case, self.precision, f"PyTorch {self.mode}, {self.form}"


def workload(case: str, device: str) -> Workload:
    work = cases.TRAINING[case]
    return work if device == "cuda" else replace(work, batch=2, graph="torus:8x8")


def build(work: Workload, form: str, device: str, is_half: bool = False) -> tuple[nn.Module, Step]:
    """The same weights and data on any device. A step leaves its unscaled gradients in the model."""
    torch.manual_seed(0)
    model = formulations(work, device, is_half)[form]().to(device)
    x = (torch.rand(work.batch, graphs.adjacency(work.graph).shape[0], 1) * 2 - 1).to(device)
    y = (torch.rand(work.batch, 1, 1) + 1).to(device)
    # A fused optimizer unscales, and skips a step, on the device. So the scaler never waits, and can be captured.
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-8, fused=True, capturable=device == "cuda")
    scaler = torch.amp.GradScaler(device, init_scale=FIRST_SCALE, enabled=is_half)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16, enabled=is_half, cache_enabled=False):
            loss = nn.functional.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return model, step


def gradients(model: nn.Module, step: Step) -> list[Tensor]:
    step()
    return [parameter.grad.cpu().clone() for parameter in model.parameters()]


@cache
def expected_gradients(work: Workload, form: str) -> list[Tensor]:
    return gradients(*build(work, form, "cpu"))


def captured(step: Step) -> tuple[Step, str]:
    """A replay of the step, or the step itself and why."""
    torch.cuda.synchronize()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    try:
        with torch.cuda.graph(graph, stream=stream):
            step()
    except RuntimeError as error:
        return step, f"no CUDA graph: {str(error).splitlines()[0]}"
    return graph.replay, ""


def event_seconds(step: Step, repeats: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        step()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / repeats


def gpu_seconds(step: Step) -> float:
    repeats = max(5, round(SAMPLE_SECONDS / event_seconds(step, 1)))
    return statistics.median(event_seconds(step, repeats) for _ in range(7))


def measure(contender: Contender, device: str) -> Record:
    work, precision = workload(contender.case, device), contender.precision
    expected = expected_gradients(work, contender.form)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "float32"
    torch.compiler.reset()
    model, step = build(work, contender.form, device, precision == "float16")
    if contender.mode == "compiled":
        model.compile(dynamic=False)
    # The first steps compile, choose cuDNN's algorithms and make Adam's state.
    for _ in range(3):
        step()
    step, note = captured(step) if device == "cuda" else (step, "")
    for found, right in zip(gradients(model, step), expected, strict=True):
        error = float((found - right).norm() / right.norm())
        if not error <= TOLERANCES[precision]:
            raise ValueError(f"wrong: a gradient is off by {error:.1e}")
    return {"warm": gpu_seconds(step) if device == "cuda" else median_seconds(step, 1), "past_l2": None, "note": note}


def write(out: Path, record: Record) -> None:
    with out.open("a") as file:
        file.write(json.dumps(record) + "\n")


def read(out: Path, first_line: int) -> dict[tuple[str, str, str], Record]:
    """The last record of each contender."""
    records = map(json.loads, out.read_text().splitlines()[first_line:])
    return {(each["case"], each["precision"], each["contender"]): each for each in records if each["table"] == TABLE}


def take_turns(contenders: list[Contender], device: str, out: Path) -> None:
    """Stops after a failure, which may have spoiled the process's CUDA context."""
    prepare()
    torch.backends.cudnn.benchmark = True
    if device == "cuda":
        # The default stream cannot be captured, and a backward pass stays on its forward pass's.
        torch.cuda.set_stream(torch.cuda.Stream())
    for contender in contenders:
        record: Record = {
            "machine": torch.cuda.get_device_name() if device == "cuda" else "CPU",
            "is_rehearsal": device == "cpu",
            "table": TABLE,
            **dict(zip(("case", "precision", "contender"), contender.key(), strict=True)),
            "role": "Baseline",
        }
        write(out, record | {"is_running": True, "outcome": {"Err": "it crashed, or ran out of time"}})
        outcome: Record
        try:
            outcome = {"Ok": measure(contender, device)}
        except Exception as error:
            outcome = {"Err": f"{type(error).__name__}: {error}"[:300]}
        write(out, record | {"outcome": outcome})
        print(*contender.key(), outcome, flush=True)
        if "Err" in outcome:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a .jsonl file to add to")
    parser.add_argument("--cases", nargs="+", choices=["W1", "W2", "W3"], default=["W2", "W1", "W3"])
    parser.add_argument("--modes", nargs="+", choices=["eager", "compiled"], default=["eager", "compiled"])
    parser.add_argument("--precisions", nargs="+", choices=list(TOLERANCES), default=list(TOLERANCES))
    parser.add_argument("--resume", action="store_true", help="leave out the contenders that the file holds")
    parser.add_argument("--rehearse", action="store_true", help="run tiny cases on the CPU, and compile only one")
    args = parser.parse_args()
    device = "cpu" if args.rehearse else "cuda"
    contenders = [
        Contender(case, precision, mode, form)
        for mode in args.modes
        for case in args.cases
        for precision in args.precisions
        for form in formulations(workload(case, device), device)
        # The compiler takes no sparse tensors.
        if (mode, form) != ("compiled", "csr")
        if form != "pyg" or importlib.util.find_spec("torch_geometric")
    ]
    if args.rehearse:
        compiled = [each for each in contenders if each.mode == "compiled"]
        # On a CPU, PyTorch has no sparse product in float16.
        sparse_halves = [each for each in contenders if (each.form, each.precision) == ("csr", "float16")]
        contenders = [each for each in contenders if each not in compiled[:-1] + sparse_halves]

    args.out.touch()
    first_line = 0 if args.resume else len(args.out.read_text().splitlines())
    done = read(args.out, first_line)
    while waiting := [each for each in contenders if each.key() not in done]:
        # This process never touches CUDA, so a fork of it starts clean, and need not import PyTorch again.
        worker = multiprocessing.get_context("fork").Process(target=take_turns, args=(waiting, device, args.out))
        worker.start()
        worker.join()
        done = read(args.out, first_line)
        if waiting[0].key() not in done:
            sys.exit("error: PyTorch cannot start on the device")
        for record in (done.get(each.key(), {}) for each in waiting):
            if record.pop("is_running", False):
                write(args.out, record | {"outcome": {"Err": f"its process ended with status {worker.exitcode}"}})
    failures = sum("Err" in done[each.key()]["outcome"] for each in contenders)
    # A peer's failure is a result like any other, but a rehearsal is there to show ours in setting it up.
    if failures == len(contenders) or (failures and args.rehearse):
        sys.exit(f"error: {failures} of {len(contenders)} contenders failed")


if __name__ == "__main__":
    main()
