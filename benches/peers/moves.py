#!/usr/bin/env python3
"""Times swaps in `simulate` beside those of CASM, on equal shares of Cu, Ag and Au at 800 K.

Monograph is trained on the structures. CASM's cost does not depend on its coefficients, so those are
random. Needs casm-bset, libcasm-clexmonte and g++.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import casm.bset
import libcasm.casmglobal
import numpy as np
from command import monograph
from libcasm import clexmonte, configuration, xtal
from libcasm.xtal import lattices

SPECIES, SIDE, KELVIN, REPEATS = ["Ag", "Au", "Cu"], 12, 800.0, 3
SMALL = "--ensemble 1 --model shells:16:relu2,dense:1,sum --reach 5 --triplet-reach 0"
# Monograph's options, its sweeps for a few seconds of work, and CASM's cutoffs in Å.
CASES = {"default": ("", 500, [10.4, 6.4, 4.92]), "small": (SMALL, 4000, [5.0, 4.1])}
LARGE_SIDE, LARGE_SWEEPS = 100, 3


def swaps_a_second(model: Path, side: int, sweeps: int, threads: int) -> float:
    flags = f"--composition Cu=1,Ag=1,Au=1 --temperatures {KELVIN} --band no --extra-temperatures no --overwrite"
    size = ["--supercell", f"{side}x{side}x{side}", "--sweeps", sweeps, "--threads", threads, "--device", "cpu"]
    report, _, _ = monograph("simulate", model, *flags.split(), *size, "--out", model / "simulated")
    return report["moves"] / report["seconds"]


def expansion(cutoffs: list[float], folder: Path) -> tuple[clexmonte.System, int]:
    """A compiled cluster expansion, and its number of functions. One that is in the folder is reused."""
    prim = configuration.Prim(xtal.Prim(lattices.FCC(a=4.0), np.zeros((3, 1)), occ_dof=[SPECIES], title="alloy"))
    if not (folder / "basis.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = {"dofs": ["occ"], "max_length": [0, 0, *cutoffs], "occ_site_basis_functions_specs": "occupation"}
        casm.bset.write_clexulator(prim, casm.bset.make_clex_basis_specs(prim, **options), folder, verbose=False)
    basis = json.loads((folder / "basis.json").read_text())
    functions = [function for orbit in basis["orbits"] for function in orbit["cluster_functions"]]
    for function, value in zip(functions, np.random.default_rng(0).normal(0, 0.002, len(functions)), strict=True):
        function["eci"] = value
    (folder / "fitted.json").write_text(json.dumps(basis))
    ends = dict(zip(["origin", "a", "b"], np.eye(3).tolist(), strict=True))
    system = {
        "prim": prim.to_dict(),
        "composition_axes": {"components": SPECIES, "independent_compositions": 2} | ends,
        "basis_sets": {"all": {"source": str(next(folder.glob("*.cc")))}},
        "clex": {"formation_energy": {"basis_set": "all", "coefficients": str(folder / "fitted.json")}},
    }
    return clexmonte.System.from_dict(system), len(functions)


def casm_swaps_a_second(system: clexmonte.System) -> float:
    cell = system.make_default_configuration(SIDE * np.eye(3, dtype=int))
    cell.set_occupation(np.random.default_rng(0).permutation(SIDE**3) % 3)
    state = clexmonte.MonteCarloState(cell, conditions={"temperature": KELVIN, "mol_composition": [1 / 3] * 3})
    calculator = clexmonte.MonteCalculator("canonical", system)

    def seconds(sweeps: int) -> float:
        plan = {
            "sampling": {"sample_by": "pass", "period": sweeps + 1, "quantities": []},
            "completion_check": {"cutoff": {"count": {"min": sweeps, "max": sweeps}}},
        }
        fixture, start = calculator.make_sampling_fixture_params_from_dict(plan, "swaps"), time.perf_counter()
        calculator.run_fixture(state, fixture)
        return time.perf_counter() - start

    # The first call builds the neighbour lists, and a call of no sweeps shows what starting costs.
    seconds(1)
    sweeps = round(20 / seconds(10))
    return sweeps * SIDE**3 / (statistics.median(seconds(sweeps) for _ in range(REPEATS)) - seconds(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("structures", type=Path, help="Cu-Ag-Au on fcc, as extended XYZ")
    parser.add_argument("--cache", type=Path, help="a folder that keeps CASM's builds")
    args = parser.parse_args()
    os.environ |= {
        "CASM_PREFIX": str(Path(libcasm.casmglobal.__file__).parents[1]),
        "CASM_CXXFLAGS": "-O3 -DNDEBUG -march=native -ffast-math -fPIC -std=c++17",
        "CASM_SOFLAGS": "-shared -Wl,--no-as-needed",
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (options, sweeps, cutoffs) in CASES.items():
            model = Path(scratch) / name
            report, _, _ = monograph("train", "--structures", args.structures, *options.split(), "--out", model)
            system, functions = expansion(cutoffs, (args.cache or Path(scratch)).resolve() / f"casm-{name}")
            ours = statistics.median(swaps_a_second(model, SIDE, sweeps, 1) for _ in range(REPEATS))
            peer = casm_swaps_a_second(system)
            print(f"{name}, test RMSE {1000 * report['test']['rmse']:.2f} meV: {ours:,.0f} swaps a second")
            print(f"  CASM with {functions} functions: {peer:,.0f}, which is {ours / peer:.1f} times slower")
            one, two = (swaps_a_second(model, LARGE_SIDE, LARGE_SWEEPS, threads) for threads in (1, 2))
            print(f"  {LARGE_SIDE**3:,} sites: {one:,.0f} on one core, and {two:,.0f} on two", flush=True)


if __name__ == "__main__":
    main()
