#!/usr/bin/env python3
"""Runs each command at a size and at ten times that size, and prints how time and peak memory grow.

Prints a Markdown table, and fails if anything grows more than twelvefold. Needs GNU time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import graphs
import numpy as np
import scipy.io
from scipy import sparse

ROOT = Path(__file__).resolve().parents[2]
MONOGRAPH = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release/monograph"
MOST_GROWTH = 12
TRAIN = "train --device cpu --model resgcn --epochs 1 --overwrite --out run"


@dataclass(frozen=True)
class Case:
    command: str
    what: str
    size: int
    arguments: Callable[[int], str]


@cache
def spins(samples: int, nodes: int, suffix: str = "npy") -> str:
    name = f"spins-{samples}-{nodes}.{suffix}"
    values = 2 * np.random.default_rng(0).integers(2, size=(samples, nodes), dtype=np.int8) - 1
    if suffix == "csv":
        np.savetxt(name, values, fmt="%d", delimiter=",")
    else:
        np.save(name, values)
    return name


def data(samples: int, nodes: int) -> str:
    np.save(f"targets-{samples}.npy", np.random.default_rng(0).normal(size=samples))
    return f"--x {spins(samples, nodes)} --y targets-{samples}.npy"


@cache
def band(nodes: int, edges: int, suffix: str = "npz") -> str:
    """A symmetric, diagonally dominant matrix. Each node has edges to those at a few random distances."""
    rng, name = np.random.default_rng(0), f"band-{nodes}-{edges}.{suffix}"
    distances = 1 + rng.choice(1000, edges // nodes, replace=False)
    first = np.tile(np.arange(nodes), len(distances))
    second = (first + np.repeat(distances, nodes)) % nodes
    half = sparse.coo_array((-rng.random(len(first)), (first, second)), shape=(nodes, nodes))
    matrix = half + half.T + 2 * len(distances) * graphs.identity(half)
    if suffix == "npz":
        sparse.save_npz(name, matrix, compressed=False)
    else:
        scipy.io.mmwrite(name, matrix, symmetry="symmetric")
    return name


def edge_list(edges: int) -> str:
    lines = Path(band(edges // 2, edges, "mtx")).read_bytes().split(b"\n", 3)[3]
    Path(f"edges-{edges}.txt").write_bytes(b"i j weight\n" + lines)
    return f"edges-{edges}.txt"


def torus(nodes: int) -> str:
    return f"--graph torus:{nodes // 100}x100"


@cache
def model() -> str:
    measure(f"{TRAIN}-model --graph torus:8x8 --scaling intensive {data(100, 64)}")
    return "predict run-model --device cpu --out out.npy"


def spmm(graph: str, samples: str) -> str:
    return f"spmm --device cpu --normalize gcn {graph} --x {samples} --out out.npy"


def solve(rows: int, systems: int) -> str:
    options = "--device cpu --method chebyshev --iterations 50 --out out.npy"
    return f"solve --matrix {band(rows, 3 * rows)} --rhs {spins(systems, rows)} {options}"


def energy(graph: str, samples: str) -> str:
    return f"ising energy {graph} --x {samples} --out out.npy"


SMALL = "--graph torus:8x8"
CASES = [
    Case("train", "samples", 20_000, lambda n: f"{TRAIN} {SMALL} {data(n, 64)}"),
    Case("train", "nodes", 20_000, lambda n: f"{TRAIN} {torus(n)} {data(40, n)}"),
    Case("train", "edges", 100_000, lambda n: f"{TRAIN} --graph {band(20_000, n)} {data(40, 20_000)}"),
    Case("train", "samples in a batch", 8, lambda n: f"{TRAIN} {torus(100_000)} {data(112, 100_000)} --batch-size {n}"),
    Case("predict", "samples", 50_000, lambda n: f"{model()} --x {spins(n, 64)}"),
    Case("predict", "nodes", 100_000, lambda n: f"{model()} {torus(n)} --x {spins(16, n)}"),
    Case("spmm", "samples", 50_000, lambda n: spmm(SMALL, spins(n, 64))),
    Case("spmm", "nodes", 100_000, lambda n: spmm(torus(n), spins(16, n))),
    Case("spmm", "edges", 400_000, lambda n: spmm(f"--graph {band(100_000, n)}", spins(16, 100_000))),
    Case("info", "nodes of a lattice", 1_000_000, lambda n: f"info torus:{n // 100}x100"),
    Case("info", "edges in Matrix Market", 200_000, lambda n: f"info {band(n // 2, n, 'mtx')}"),
    Case("info", "edges in a list", 200_000, lambda n: f"info {edge_list(n)}"),
    Case("solve", "rows", 50_000, lambda n: solve(n, 8)),
    Case("solve", "systems", 32, lambda n: solve(10_000, n)),
    Case("ising energy", "samples in CSV", 20_000, lambda n: energy(SMALL, spins(n, 64, "csv"))),
    Case("ising energy", "nodes", 100_000, lambda n: energy(torus(n), spins(16, n))),
    Case("ising generate", "samples", 20_000, lambda n: f"ising generate --samples {n} --out out.npz"),
    Case("ising generate", "nodes", 1000, lambda n: f"ising generate {torus(n)} --samples 100 --out out.npz"),
]


def measure(arguments: str) -> tuple[float, float]:
    """Seconds and peak megabytes. A child of this process would inherit its peak, so `time` starts the command."""
    start = time.perf_counter()
    run = subprocess.run(["time", "-f", "%M", MONOGRAPH, *arguments.split()], capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"monograph {arguments}\n{run.stderr}")
    return time.perf_counter() - start, int(run.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="commands to run; default: all")
    parser.add_argument("--no-build", action="store_true", help="take the binary as it is")
    args = parser.parse_args()
    if not args.no_build:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)

    print("| Command | Ten times the | From | Seconds | Growth | Peak MB | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case in (case for case in CASES if case.command in args.commands or not args.commands):
            both = [case.arguments(size) for size in (case.size, 10 * case.size)]
            (short, small), (long, large) = (min(measure(arguments) for _ in range(3)) for arguments in both)
            worst = max(worst, long / short, large / small)
            seconds = f"{short:.3f} → {long:.2f} | {long / short:.1f}×"
            memory = f"{small:.0f} → {large:.0f} | {large / small:.1f}×"
            print(f"| `{case.command}` | {case.what} | {case.size:,} | {seconds} | {memory} |", flush=True)
    if worst > MOST_GROWTH:
        sys.exit(f"The worst growth is {worst:.1f}×, which is past {MOST_GROWTH}×.")


if __name__ == "__main__":
    main()
