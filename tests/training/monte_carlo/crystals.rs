use monograph::crystal::{CrystalModel, Structure};
use monograph::monte_carlo::simulation::Quantity;
use monograph::monte_carlo::{BOLTZMANN_EV, System};
use monograph_harness::alloys::combine;
use monograph_monte_carlo::observables::StructureFactor;
use monograph_monte_carlo::{Sublattices, Torus};

use super::*;

const TEMPERATURES: [f64; 4] = [20.0, 100.0, 500.0, 3000.0];

fn count(structure: &Structure, name: &str) -> f64 {
    structure.species.iter().filter(|it| it.name() == name).count() as f64
}

/// Each structure of a supercell that has only some species, and passes a test.
fn structures(
    model: &CrystalModel,
    repeats: [usize; 3],
    names: &[&str],
    passes: impl Fn(&Structure) -> bool,
) -> Vec<Structure> {
    let torus = Torus::new(model.lattice(), repeats).unwrap();
    let of_cell = Vec::from_iter(torus.basis().iter().map(|site| {
        let species = model.lattice().species_on(site.basis).iter().zip(0..);
        Vec::from_iter(
            species.filter(|(it, _)| names.contains(&it.name())).map(|(_, number)| number),
        )
    }));
    let choices = Vec::from_iter(of_cell.iter().map(Vec::as_slice).cycle().take(torus.sites()));
    configurations(&choices).iter().map(|it| torus.structure(it)).filter(passes).collect()
}

/// The bonds from one species to another that have a length.
fn bonds(structure: &Structure, [one, other]: [&str; 2], length: f64) -> f64 {
    let atoms = |name| {
        structure.species.iter().zip(&structure.positions).filter(move |it| it.0.name() == name)
    };
    let shifts =
        Vec::from_iter((0..27).map(|it| {
            combine(structure.cell, [it % 3, it / 3 % 3, it / 9].map(|n| f64::from(n - 1)))
        }));
    let is_bond = |a: &[f64; 3], b: &[f64; 3], shift: &[f64; 3]| {
        ((0..3).map(|i| (b[i] + shift[i] - a[i]).powi(2)).sum::<f64>().sqrt() - length).abs() < 0.01
    };
    let pairs = atoms(one).flat_map(|a| atoms(other).map(move |b| (a.1, b.1)));
    pairs.map(|(a, b)| shifts.iter().filter(|shift| is_bond(a, b, shift)).count() as f64).sum()
}

/// Checks both samplers, given the species with a chemical potential and the sites that it can be on.
fn check(
    (model, repeats): (&CrystalModel, [usize; 3]),
    contents: &Contents,
    all: &[Structure],
    (species, potential, its_sites): (&str, f64, f64),
) -> (Outcome, Vec<Ensemble>) {
    let system = || System::of_crystal(model, &*CPU, repeats, contents).unwrap();
    let energies = Vec::from_iter(model.predict(&*CPU, all).unwrap().iter().map(|it| it.value));
    let grand =
        Vec::from_iter(energies.iter().zip(all).map(|(e, it)| e - potential * count(it, species)));
    let (outcome, results) = (
        simulate(system(), &TEMPERATURES, BOLTZMANN_EV),
        walk(system(), &TEMPERATURES, BOLTZMANN_EV),
    );
    let (sites, ensembles) =
        (outcome.sites as f64, TEMPERATURES.map(|it| Ensemble::new(&grand, BOLTZMANN_EV * it)));
    for (at, (exact, row)) in ensembles.iter().zip(&results.observables).enumerate() {
        let sampled = |quantity| outcome.values(&quantity)[at].map(|it| it.estimate);
        for energy in [sampled(Quantity::Energy), row.energy] {
            assert_agrees(
                energy,
                exact.mean(energies.clone()) / sites,
                1e-3 + 0.003 * potential.abs(),
            );
        }
        for capacity in [sampled(Quantity::HeatCapacity), row.heat_capacity] {
            assert_agrees(capacity, exact.heat_capacity / sites, 0.03);
        }
        assert_agrees(row.entropy, exact.entropy / sites, 0.01);
        let share = exact.mean(all.iter().map(|it| count(it, species) / its_sites));
        assert_agrees(sampled(Quantity::Share(species.to_owned())), share, 0.01);
        if let Some(column) = results.species.iter().position(|it| it == species) {
            assert_agrees(
                row.composition[column].map(|it| Estimate { error: it.error + 1e-6, ..it }),
                share,
                0.01,
            );
        }
        assert!(outcome.points[at].is_converged);
    }
    assert_eq!(results.species.is_empty(), potential == 0.0);
    (outcome, ensembles.into())
}

#[test]
fn swaps_match_enumeration_with_their_short_range_order() {
    let all = structures(&FCC, [2, 2, 3], &["Cu", "Au"], |it| count(it, "Au") == 4.0);
    let (outcome, exact) =
        check((&FCC, [2, 2, 3]), &contents("Cu=2,Au=1", ""), &all, ("Au", 0.0, 12.0));
    for (shell, (length, neighbours)) in [(8f64.sqrt(), 12.0), (4.0, 6.0)].into_iter().enumerate() {
        let pair = ["Au", "Cu"];
        let alphas = Vec::from_iter(
            all.iter().map(|it| 1.0 - bonds(it, pair, length) / (4.0 * neighbours * 2.0 / 3.0)),
        );
        let found =
            outcome.values(&Quantity::ShortRangeOrder { pair: pair.map(str::to_owned), shell });
        for (found, exact) in found.iter().zip(&exact) {
            assert_agrees(found.map(|it| it.estimate), exact.mean(alphas.clone()), 0.02);
        }
    }
}

#[test]
fn flips_match_enumeration() {
    let all = structures(&FCC, [2, 2, 3], &["Cu", "Au"], |_| true);
    let ends = FCC.predict(&*CPU, &[&all[0], &all[all.len() - 1]]).unwrap();
    let potential =
        (ends[0].value - ends[1].value) / (count(&all[0], "Au") - count(&all[all.len() - 1], "Au"));
    check(
        (&FCC, [2, 2, 3]),
        &contents("", &format!("Cu=0,Au={potential}")),
        &all,
        ("Au", potential, 12.0),
    );
}

#[test]
fn one_sublattice_swaps_while_another_is_open() {
    let all =
        structures(&PEROVSKITE, [1, 1, 3], &["Sr", "Ba", "O", "X"], |it| count(it, "Ba") == 1.0);
    check((&PEROVSKITE, [1, 1, 3]), &contents("Sr=2,Ba=1", "O=-5"), &all, ("O", -5.0, 9.0));
}

#[test]
fn the_order_parameter_knows_the_ordered_phases_of_fcc() {
    let torus = Torus::new(FCC.lattice(), [4, 6, 2]).unwrap();
    let (factor, sublattices) = (StructureFactor::of_crystal(&torus), Sublattices::spins(48));
    let peak = |is_up: &dyn Fn([usize; 3]) -> bool| {
        let occupants =
            Vec::from_iter((0..48).map(|it| u8::from(is_up([it % 4, it / 4 % 6, it / 24]))));
        let up = occupants.iter().copied().map(f64::from).sum::<f64>() / 48.0;
        factor.peak(&sublattices, &occupants, &[1.0 - up, up])
    };
    assert!((peak(&|[x, y, _]| (x + y) % 2 == 0) - 1.0).abs() < 1e-5);
    assert!(
        (peak(&|point| point.iter().all(|it| it % 2 == point[0] % 2)) - 3f64.sqrt().recip()).abs()
            < 1e-5
    );
    assert!((peak(&|point| point == [1, 2, 1]) - 47f64.sqrt().recip()).abs() < 1e-5);
}

/// Cells that are cut into regions sample what whole ones do.
#[test]
fn a_large_cell_has_the_energy_of_a_small_one() {
    let energy = |repeats, sweeps| {
        let defaults = simulation::Settings::at(&[1000.0], BOLTZMANN_EV);
        let settings = simulation::Settings { sweeps: Some(sweeps), band: false, ..defaults };
        let system = System::of_crystal(&FCC, &*CPU, repeats, &contents("", "")).unwrap();
        let mut simulation = Simulation::new(system, &settings).unwrap();
        while simulation.advance().unwrap() {}
        simulation.outcome().unwrap().values(&Quantity::Energy)[0].unwrap().estimate
    };
    let (whole, cut) = (energy([12; 3], 600), energy([24; 3], 100));
    assert_agrees(Some(Estimate { error: cut.error.hypot(whole.error), ..cut }), whole.mean, 1e-4);
}
