use monograph::ising::{Hamiltonian, Sign};
use monograph::monte_carlo::simulation::{Outcome, Quantity, Settings, Simulation};
use monograph::monte_carlo::{Contents, Sites, System};

use crate::thermo::{batched, enumerate, glass, hamiltonian, with_fields};

fn settings(temperatures: &[f64], sweeps: u64) -> Settings {
    Settings { sweeps: Some(sweeps), ..Settings::at(temperatures, 1.0) }
}

fn finish(mut simulation: Simulation) -> Outcome {
    while simulation.advance().unwrap() {}
    Outcome { seconds: 0.0, ..simulation.outcome().unwrap() }
}

/// By how many of their errors the energy, the heat capacity and any magnetisation miss the exact ones.
fn misses(outcome: &Outcome, states: &[(f64, f64)]) -> Vec<f64> {
    let (lowest, mut misses) =
        (states.iter().map(|state| state.0).fold(f64::MAX, f64::min), Vec::new());
    for (at, point) in outcome.points.iter().enumerate() {
        let weights =
            Vec::from_iter(states.iter().map(|(e, _)| ((lowest - e) / point.temperature).exp()));
        let mean = |f: &dyn Fn(f64, f64) -> f64| {
            states.iter().zip(&weights).map(|(&(e, m), it)| it * f(e, m)).sum::<f64>()
                / weights.iter().sum::<f64>()
        };
        let energy = mean(&|e, _| e);
        let capacity = mean(&|e, _| ((e - energy) / point.temperature).powi(2));
        for (quantity, exact) in [
            (Quantity::Energy, energy),
            (Quantity::HeatCapacity, capacity),
            (Quantity::Magnetisation, mean(&|_, m| m)),
        ] {
            let found = outcome.values(&quantity)[at].map(|it| it.estimate);
            assert!(found.is_none_or(|it| it.error < 0.15), "{found:?}");
            misses.extend(found.map(|it| (it.mean - exact / outcome.sites as f64) / it.error));
        }
    }
    misses
}

#[test]
fn errors_are_honest_in_a_glass_and_in_weak_and_strong_fields() {
    let mut all = Vec::new();
    for graph in [glass(), with_fields(16, 0.001), with_fields(1, 1000.0)] {
        let (hamiltonian, states) =
            (Hamiltonian::new(&graph, Sign::Minus).unwrap(), enumerate(&graph));
        for seed in 0..8 {
            let settings = Settings { seed, ..settings(&[0.1, 1.0, 2.5, 6.0], 10_000) };
            all.extend(misses(
                &finish(Simulation::new(System::exact(&hamiltonian), &settings).unwrap()),
                &states,
            ));
        }
    }
    let within =
        |errors: f64| all.iter().filter(|it| it.abs() <= errors).count() as f64 / all.len() as f64;
    assert!(within(3.0) >= 0.97 && within(6.0) == 1.0 && within(0.5) < 0.7, "{all:?}");
}

#[test]
fn swaps_match_enumeration_by_either_route() {
    let hamiltonian = Hamiltonian::new(&glass(), Sign::Minus).unwrap();
    let contents = Contents {
        composition: vec![("-1".into(), 1.0), ("1".into(), 2.0)],
        ..Contents::default()
    };
    let states = Vec::from_iter(enumerate(&glass()).into_iter().filter(|state| state.1 == 4.0));
    for system in [
        System::of_spins(&hamiltonian, &contents).unwrap(),
        batched(Sites::Alloy(vec![(-1.0, 4), (1.0, 8)]), &hamiltonian),
    ] {
        let outcome = finish(Simulation::new(system, &settings(&[0.5, 2.0], 10_000)).unwrap());
        let misses = misses(&outcome, &states);
        assert!(misses.len() == 4 && misses.iter().all(|it| it.abs() < 4.5), "{misses:?}");
    }
}

#[test]
fn the_heat_capacity_of_a_torus_peaks_where_it_should() {
    let hamiltonian = hamiltonian("torus:8x8");
    let outcome = finish(
        Simulation::new(System::exact(&hamiltonian), &settings(&[1.5, 3.5], 50_000)).unwrap(),
    );
    // By Kaufman's closed form.
    let found = outcome.transitions[0].unwrap().estimate;
    assert!((found.mean - 2.362).abs() < 0.05 && found.error < 0.05, "{found:?}");
}

/// Both phases have weight, and no flip of one spin leads from one to the other.
#[test]
fn a_large_cell_near_coexistence_is_never_sure_of_one_phase() {
    let hamiltonian = hamiltonian("torus:16x16");
    let contents =
        Contents { chemical_potentials: vec![("1".into(), vec![0.002])], ..Contents::default() };
    for (seed, extra_temperatures) in [(0, true), (1, true), (2, false), (3, false)] {
        let settings = Settings { seed, extra_temperatures, ..settings(&[0.5], 5000) };
        let system = System::of_spins(&hamiltonian, &contents).unwrap();
        let outcome = finish(Simulation::new(system, &settings).unwrap());
        let found = outcome.values(&Quantity::Share("1".into()))[0].unwrap().estimate;
        let exact = (1.0 + (-0.002 * 256.0 / 0.5f64).exp()).recip();
        assert!((found.mean - exact).abs() < 4.0 * found.error, "{found:?} for {exact}");
        assert!(extra_temperatures || !outcome.points[0].is_converged);
    }
}

#[test]
fn a_run_that_is_too_short_says_so() {
    let hamiltonian = hamiltonian("torus:128x128");
    let outcome =
        finish(Simulation::new(System::exact(&hamiltonian), &settings(&[2.2, 6.0], 200)).unwrap());
    assert_eq!([0, 1].map(|at| outcome.points[at].is_converged), [false, true]);
}

#[test]
fn a_resumed_simulation_ends_as_an_unbroken_one_does() {
    let (hamiltonian, file) =
        (Hamiltonian::new(&glass(), Sign::Minus).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let start =
        || Simulation::new(System::exact(&hamiltonian), &settings(&[0.5, 2.0], 300_000)).unwrap();
    let (mut unbroken, mut resumed) = (start(), start());
    while unbroken.advance().unwrap() {
        resumed.advance().unwrap();
        resumed.save(file.path()).unwrap();
        resumed = start();
        resumed.resume(file.path()).unwrap();
    }
    assert!((0.1..1.0).contains(&resumed.progress()));
    assert_eq!(finish(resumed), finish(unbroken));
}
