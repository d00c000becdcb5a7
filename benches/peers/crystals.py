#!/usr/bin/env python3
"""Compares Monograph's default fit to crystal structures with a cluster expansion in icet.

Both get the structures as Monograph mapped them, and the folds in the file's key `fold`. Arguments
that are not listed here go to `monograph train`. Needs icet, and GNU time for --speed.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import make_supercell
from ase.io import read, write
from command import monograph
from icet import ClusterExpansion, ClusterSpace
from numpy.typing import NDArray
from trainstation import Optimizer

# icet gets the pruning threshold that does best on the held-out structures. The first is its default.
THRESHOLDS = (1e4, 1e5, 1e6)
MANY = 100_000
# icet is timed on fewer structures, and on a smaller cell, and its time is scaled up.
PEER_STRUCTURES, PEER_SITES, SITES = 300, 1_000, 1_000_000


def parent_lattice(run: Path) -> tuple[Atoms, list[list[str]]]:
    """The primitive cell that a saved model holds, and the species of each of its sites."""
    with open(run / "model.safetensors", "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    lattice = json.loads(header["__metadata__"]["lattice"])
    species = [lattice["sublattices"][site["sublattice"]]["species"] for site in lattice["basis"]]
    positions = [site["position"] for site in lattice["basis"]]
    return Atoms([names[0] for names in species], scaled_positions=positions, cell=lattice["cell"], pbc=True), species


def with_vacancies(structure: Atoms, primitive: Atoms) -> Atoms:
    """An ideal structure with `X` on its empty sites, as icet needs it."""
    full = make_supercell(primitive, np.rint(structure.cell @ np.linalg.inv(primitive.cell)))
    steps = full.get_scaled_positions()[:, None] - structure.get_scaled_positions()
    sites, atoms = np.nonzero(np.abs(steps - np.rint(steps)).max(axis=-1) < 1e-5)
    full.numbers[:] = 0
    full.numbers[sites] = structure.numbers[atoms]
    return full


def expansion(vectors: NDArray[np.float64], targets: NDArray[np.float64], threshold: float) -> NDArray[np.float64]:
    """The coefficients by automatic relevance determination, icet's best method on these sets."""
    optimizer = Optimizer((vectors, targets), "ardr", train_size=1.0, check_condition=False, threshold_lambda=threshold)
    optimizer.train()
    return optimizer.parameters


def held_out_errors(
    vectors: NDArray[np.float64], targets: NDArray[np.float64], parts: list[NDArray[np.bool_]], threshold: float
) -> NDArray[np.float64]:
    fits = [expansion(vectors[~part], targets[~part], threshold) for part in parts]
    return np.concatenate([vectors[part] @ fit - targets[part] for part, fit in zip(parts, fits, strict=True)])


def mixing(structures: list[Atoms], per_site: NDArray[np.float64]) -> NDArray[np.float64]:
    """What a linear fit to the composition leaves. Total energies would have icet prune too much."""
    numbers = np.unique(np.concatenate([structure.numbers for structure in structures]))
    shares = np.array([(structure.numbers[:, None] == numbers).mean(axis=0) for structure in structures])
    return per_site - shares @ np.linalg.lstsq(shares, per_site)[0]


def rms(errors: NDArray[np.float64]) -> str:
    return f"{1000 * np.sqrt(np.mean(errors**2)):.2f} meV a site"


def time_predictions(folder: Path, mapped: list[Atoms], full: list[Atoms], peer: ClusterExpansion) -> None:
    """Monograph's time is the whole command's. icet's is that of `predict` alone, with no reading."""

    def compare(name: str, path: Path, sample: list[Atoms], factor: float) -> None:
        runs = [monograph("predict", folder / "run", "--structures", path, "--out", folder / "e.npy") for _ in range(3)]
        _, seconds, memory = min(runs, key=lambda run: run[1])
        start = time.perf_counter()
        for structure in sample:
            peer.predict(structure)
        theirs = factor * (time.perf_counter() - start)
        print(f"{name}: {seconds:.3f} s and {memory:.0f} MB; icet {theirs:.0f} s, {theirs / seconds:.0f}x")

    chosen = np.random.default_rng(0).choice(len(mapped), 1000)
    write(folder / "some.xyz", [mapped[index] for index in chosen])
    (folder / "many.xyz").write_text((folder / "some.xyz").read_text() * (MANY // len(chosen)))
    sample = [full[index] for index in chosen[:PEER_STRUCTURES]]
    compare(f"{MANY} structures", folder / "many.xyz", sample, MANY / PEER_STRUCTURES)

    def repeated(structure: Atoms, sites: int) -> tuple[Atoms, int]:
        side = round((sites / len(full[-1])) ** (1 / 3))
        return structure.repeat(side), side**3 * len(full[-1])

    small, small_sites = repeated(full[-1], PEER_SITES)
    for wanted in (SITES // 10, SITES):
        large, sites = repeated(mapped[-1], wanted)
        write(folder / "large.xyz", large[np.random.default_rng(0).permutation(len(large))])
        compare(f"{sites} sites", folder / "large.xyz", [small], sites / small_sites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("structures", type=Path)
    parser.add_argument("--cutoffs", type=float, nargs="+", required=True, help="icet's, in Å: pairs, triplets, …")
    parser.add_argument("--largest", type=int, help="in place of folds, train on cells of up to so many sites")
    parser.add_argument("--speed", action="store_true", help="time predictions too")
    args, options = parser.parse_known_args()
    frames = read(args.structures, ":")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report, seconds, _ = monograph("train", "--structures", args.structures, *options, "--out", folder / "run")
        print(f"{report['structures']} structures on {report['lattice']}; a default fit took {seconds:.1f} s")
        table = np.genfromtxt(folder / "run/structures.csv", delimiter=",", names=True)
        frames = [frames[int(number) - 1] for number in table["frame"]]
        if args.largest:
            for frame, sites in zip(frames, table["sites"], strict=True):
                frame.info["fold"] = int(sites > args.largest)
        folds = np.array([frame.info["fold"] for frame in frames])
        tested = [1] if args.largest else np.unique(folds[folds >= 0])
        is_tested = np.isin(folds, tested)

        write(folder / "folds.xyz", frames)
        count = len(np.unique(folds[folds >= 0]))
        monograph("train", "--structures", folder / "folds.xyz", *options, "--folds", count, "--out", folder / "folds")
        ours = np.genfromtxt(folder / "folds/structures.csv", delimiter=",", names=True)[is_tested]
        errors = ours["held_out"] - ours["true"]
        covered = np.mean(np.abs(errors) <= 2 * ours["held_out_uncertainty"])
        print(f"Monograph: {rms(errors)}, with {covered:.1%} within two uncertainties")

        start = time.perf_counter()
        primitive, species = parent_lattice(folder / "run")
        space = ClusterSpace(primitive, args.cutoffs, species)
        mapped = read(folder / "run/mapped.xyz", ":")
        full = [with_vacancies(structure, primitive) for structure in mapped]
        vectors = np.array([space.get_cluster_vector(structure) for structure in full])
        targets = mixing(full, table["true"])
        peer = ClusterExpansion(space, expansion(vectors, targets, THRESHOLDS[0]))
        seconds = time.perf_counter() - start
        tried = [held_out_errors(vectors, targets, [folds == fold for fold in tested], it) for it in THRESHOLDS]
        best = min(tried, key=lambda errors: float(errors @ errors))
        print(f"icet, {len(space)} functions: {rms(best)}; one fit took {seconds:.1f} s")
        if args.speed:
            time_predictions(folder, mapped, full, peer)


if __name__ == "__main__":
    main()
