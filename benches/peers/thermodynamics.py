#!/usr/bin/env python3
"""Checks `simulate` and `ising thermo` against sums over all configurations, and against Kaufman's closed form.

Each case runs with many seeds. A line gives the mean miss in standard errors, which
shows a bias, and the share of values past three of them. The model is one of Cu-Ag-Au on fcc.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.io import read, write
from ase.neighborlist import neighbor_list
from command import monograph
from numpy.typing import NDArray

Values: TypeAlias = NDArray[np.float64]

BOLTZMANN = 8.617333262e-5
KELVIN = [20, 50, 100, 200, 400, 800, 1500, 3000]
SPIN_TEMPERATURES = [0.1, 0.5, 1, 1.5, 2.3, 4, 10]
KAUFMAN_TEMPERATURES = [1.8, 2.0, 2.1, 2.2, 2.25, 2.3, 2.35, 2.45, 2.6, 3.0]


@dataclass
class Case:
    """A system, with every configuration's energy, its Σ μ n, and one more quantity by its JSON keys."""

    name: str
    model: Path | None
    flags: list[object]
    sites: int
    energies: Values
    work: Values | float = 0.0
    extra: tuple[list[str], Values] | None = None

    def exact(self, kt: float) -> dict[tuple[str, ...], float]:
        excess = (self.energies - self.work - np.min(self.energies - self.work)) / kt
        weights = np.exp(-excess) / np.exp(-excess).sum()
        mean = weights @ excess
        totals = {
            ("energy",): weights @ self.energies,
            ("heat_capacity",): weights @ (excess - mean) ** 2,
            ("entropy",): np.log(np.exp(-excess).sum()) + mean,
        } | ({tuple(self.extra[0]): weights @ self.extra[1]} if self.extra else {})
        return {keys: total / self.sites for keys, total in totals.items()}


def predicted(model: Path, cell: Atoms, symbols: list[tuple[str, ...]], folder: Path) -> Values:
    """The energies of a cell with each list of symbols."""
    head = f'{len(cell)}\nLattice="{" ".join(map(str, cell.cell.array.ravel()))}" Properties=species:S:1:pos:R:3\n'
    frame = head + "".join(f"%s {x} {y} {z}\n" for x, y, z in cell.positions)
    (folder / "all.xyz").write_text("".join(frame % row for row in symbols))
    monograph("predict", model, "--structures", folder / "all.xyz", "--out", folder / "all.npy", "--extrapolate")
    return np.load(folder / "all.npy")


def supercell(model: Path, repeats: str, folder: Path) -> Atoms:
    flags = ["--supercell", repeats, "--temperatures", 1000, "--sweeps", 1, "--out", folder / "cell", "--overwrite"]
    monograph("simulate", model, *flags)
    return read(folder / "cell/last.xyz")


def alloys(model: Path, folder: Path) -> Iterator[Case]:
    halves = [row for row in itertools.product(["Cu", "Au"], repeat=18) if row.count("Au") == 9]
    energies = predicted(model, supercell(model, "3x3x2", folder), halves, folder)
    yield Case("CuAu, 18 sites", model, ["--supercell", "3x3x2", "--composition", "Cu=1,Au=1"], 18, energies)
    # Cu and Ag do not mix, so where both pure metals cost the same there is a first-order transition.
    for other, tilt, name in [("Au", 0.05, "Cu-Au, semi-grand"), ("Ag", 0.0002, "Cu-Ag, first order")]:
        rows = list(itertools.product(["Cu", other], repeat=16))
        energies = predicted(model, supercell(model, "2x2x4", folder), rows, folder)
        potential = (energies[-1] - energies[0]) / 16 + tilt
        atoms = np.array([row.count(other) for row in rows], float)
        flags: list[object] = ["--supercell", "2x2x4", "--chemical-potentials", f"Cu=0,{other}={potential}"]
        yield Case(name, model, flags, 16, energies, potential * atoms, (["composition", other], atoms))


def rock_salt(folder: Path) -> Iterator[Case]:
    """A model of made-up screened charges: Li or Mn on one sublattice, and O or F on the other."""
    random, charges, frames = np.random.default_rng(0), {"Li": 1, "Mn": 3, "O": -2, "F": -1}, []
    for _ in range(200):
        cell = bulk("LiO", "rocksalt", a=4.2).repeat(random.integers(1, 4, 3))
        cell.symbols = [random.choice(["Li", "Mn"] if it == "Li" else ["O", "F"]) for it in cell.symbols]
        i, j, distances = neighbor_list("ijd", cell, 4.5)
        charge = np.array([charges[it] for it in cell.symbols])
        cell.info["energy"] = 0.2 * np.sum(charge[i] * charge[j] * np.exp(-distances / 2) / distances)
        frames.append(cell)
    write(folder / "salt.xyz", frames)
    monograph("train", "--structures", folder / "salt.xyz", "--ensemble", 2, "--out", folder / "salt")
    cell = supercell(folder / "salt", "2x2x3", folder)
    is_cation = np.isin(cell.symbols, ["Li", "Mn"])

    def orders(names: list[str], count: int) -> list[tuple[str, ...]]:
        return [row for row in itertools.product(names, repeat=12) if row.count(names[1]) == count]

    order = np.argsort(np.argsort(~is_cation, kind="stable"))
    rows = [tuple(np.array(a + b)[order]) for a in orders(["Li", "Mn"], 4) for b in orders(["O", "F"], 3)]
    flags: list[object] = ["--supercell", "2x2x3", "--composition", "Li=2,Mn=1,O=3,F=1"]
    yield Case("Two sublattices, 24 sites", folder / "salt", flags, 24, predicted(folder / "salt", cell, rows, folder))


def magnets(folder: Path) -> Iterator[Case]:
    spins = np.array(list(itertools.product([-1.0, 1.0], repeat=16)))
    bonds = [(i, j) for i in range(16) for j in (i // 4 * 4 + (i + 1) % 4, (i + 4) % 16)]
    for name, fields in [("weak", [0.001] * 16), ("strong", [1000.0] + [0.0] * 15)]:
        entries = [f"{max(i, j) + 1} {min(i, j) + 1} 1" for i, j in bonds]
        entries += [f"{i} {i} {field}" for i, field in enumerate(fields, 1) if field]
        head = ["%%MatrixMarket matrix coordinate real symmetric", f"16 16 {len(entries)}"]
        (folder / f"{name}.mtx").write_text("\n".join(head + entries) + "\n")
        energies = -sum(spins[:, i] * spins[:, j] for i, j in bonds) - spins @ fields
        flags: list[object] = ["--graph", folder / f"{name}.mtx"]
        yield Case(f"4 × 4 in a {name} field", None, flags, 16, energies, 0.0, (["magnetisation"], spins.sum(axis=1)))


def misses(case: Case, command: list[object], seeds: int, folder: Path) -> tuple[Values, int, float]:
    """Each value's miss in its standard errors, the values that were left out or flagged, and a run's seconds."""
    temperatures, unit = (KELVIN, BOLTZMANN) if case.model else (SPIN_TEMPERATURES, 1.0)
    exact, found, missing, seconds = [case.exact(unit * it) for it in temperatures], [], 0, 0.0
    for seed in range(seeds):
        flags = ["--temperatures", ",".join(map(str, temperatures)), "--seed", seed, "--out", folder / str(command[0])]
        report, wall, _ = monograph(*command, *case.flags, *flags, "--overwrite")
        seconds += wall / seeds
        missing += report.get("converged", []).count(False)
        for first, *rest in (keys for keys in exact[0] if keys[0] in report):
            means, errors = (report[key][rest[0]] if rest else report[key] for key in (first, f"{first}_error"))
            missing += means.count(None)
            rows = zip(means, errors, exact, strict=True)
            # Sums of float64 differ in their last digits.
            found += [(mean - it[first, *rest]) / (error + 1e-12) for mean, error, it in rows if mean is not None]
    return np.array(found), missing, seconds


def kaufman(side: int, beta: float) -> float:
    """ln Z of the Ising model on a square torus."""
    angles = np.pi * np.arange(2 * side) / side
    gamma = np.arccosh(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(angles))
    gamma[0] = 2 * beta + np.log(np.tanh(beta))
    half, top = side * gamma / 2, side * np.abs(gamma[1::2]).sum() / 2
    scale = np.exp(top / side)
    products = [np.prod(2 * function(half[first::2]) / scale) for first in (0, 1) for function in (np.cosh, np.sinh)]
    return side**2 / 2 * np.log(2 * np.sinh(2 * beta)) + np.log(sum(products) / 2) + top


def check_kaufman(folder: Path, seed: int) -> None:
    flags = ["--temperatures", ",".join(map(str, KAUFMAN_TEMPERATURES)), "--seed", seed, "--out", folder / "torus"]
    report, seconds, _ = monograph("simulate", "--graph", "torus:32x32", *flags)
    step, betas = 1e-4, 1 / np.array(KAUFMAN_TEMPERATURES)
    second = [(kaufman(32, it + step) - 2 * kaufman(32, it) + kaufman(32, it - step)) / step**2 for it in betas]
    exact, errors = betas**2 * second / 1024, np.array(report["heat_capacity_error"])
    worst = np.max(np.abs(report["heat_capacity"] - exact) / errors)
    print(f"32 × 32: errors up to {np.max(errors / exact):.1%}, misses up to {worst:.1f} of them, {seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder of a model of Cu-Ag-Au")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--sweeps", help="for `simulate`, in place of its default")
    parser.add_argument("--steps", help="the same for `ising thermo`")
    parser.add_argument("--only", default="", help="run the lines that hold this text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case in itertools.chain(alloys(args.model, folder), rock_salt(folder), magnets(folder)):
            models: list[object] = [case.model] if case.model else []
            commands: list[list[object]] = [
                ["simulate", *models, "--band", "no", *(["--sweeps", args.sweeps] if args.sweeps else [])],
                [
                    "ising",
                    "thermo",
                    *(["--model", *models] if models else []),
                    *(["--steps", args.steps] if args.steps else []),
                ],
            ]
            for command in (it for it in commands if args.only in f"{case.name}, {it[0]}"):
                found, missing, seconds = misses(case, command, args.seeds, folder)
                print(
                    f"{case.name}, {command[0]}: {len(found)} values miss by {found.mean():+.2f} on average, and "
                    f"{np.mean(~(np.abs(found) <= 3)):.1%} by over 3 (at most {np.abs(found).max():.1f}); "
                    f"{missing} left out or flagged; {seconds:.1f} s a run",
                    flush=True,
                )
        if args.only in "32 × 32":
            check_kaufman(folder, args.seeds)


if __name__ == "__main__":
    main()
