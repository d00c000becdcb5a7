use monograph::error::{Error, Mismatch, Setting, Value};
use monograph::ising::{Hamiltonian, Sign};
use monograph::monte_carlo::{Results, Settings, Sites, System, Walk};
use monograph::{Csr, Graph, Result};

const TEMPERATURES: [f64; 4] = [1.0, 1.5, 2.5, 4.0];

fn settings(steps: u64) -> Settings {
    Settings { steps: Some(steps), ..Settings::default() }
}

fn finish(mut walk: Walk) -> Result<Results> {
    while walk.advance()? {}
    walk.results(Some(&TEMPERATURES), 1.0)
}

pub fn hamiltonian(lattice: &str) -> Hamiltonian {
    Hamiltonian::new(&lattice.parse().unwrap(), Sign::Minus).unwrap()
}

/// A 3×4 torus with irregular couplings and fields.
pub fn glass() -> Graph {
    let torus: Graph = "torus:3x4".parse().unwrap();
    let value = |i: u32, j: u32| 1.5 * f64::from(i * j + 7 * (i + j)).sin();
    let places = torus.adjacency().entries().map(|(i, j, _)| (i, j)).chain((0..12).map(|i| (i, i)));
    let entries: Vec<_> = places.map(|(i, j)| (i, j, value(i, j))).collect();
    Graph::new(Csr::new(12, 12, &entries).unwrap()).unwrap()
}

/// A 4×4 torus with fields on its first sites.
pub fn with_fields(sites: u32, field: f64) -> Graph {
    let torus: Graph = "torus:4x4".parse().unwrap();
    let entries =
        Vec::from_iter(torus.adjacency().entries().chain((0..sites).map(|i| (i, i, field))));
    Graph::new(Csr::new(16, 16, &entries).unwrap()).unwrap()
}

/// The energy and the sum of the spins of every configuration.
pub fn enumerate(graph: &Graph) -> Vec<(f64, f64)> {
    let state = |bits: u32| {
        let spin = |site: u32| f64::from(bits >> site & 1) * 2.0 - 1.0;
        let terms = graph.adjacency().entries();
        let terms = terms
            .map(|(i, j, weight)| -weight * spin(i) * if i == j { 1.0 } else { 0.5 * spin(j) });
        (terms.sum(), (0..graph.nodes() as u32).map(spin).sum())
    };
    (0..1 << graph.nodes()).map(state).collect()
}

/// Checks the first `quantities` at each temperature against sums over all states.
#[track_caller]
fn assert_close(
    results: &Results,
    states: &[(f64, f64)],
    nodes: f64,
    quantities: usize,
    tolerance: f64,
) {
    for row in &results.observables {
        let beta = row.temperature.recip();
        let lowest = states.iter().map(|state| state.0).fold(f64::MAX, f64::min);
        let sum = |f: &dyn Fn(f64, f64) -> f64| {
            states.iter().map(|&(e, m)| f(e, m) * (beta * (lowest - e)).exp()).sum::<f64>()
        };
        let partition = sum(&|_, _| 1.0);
        let (energy, magnetisation) = (sum(&|e, _| e) / partition, sum(&|_, m| m) / partition);
        let exact = [
            energy,
            beta * beta * sum(&|e, _| (e - energy).powi(2)) / partition,
            partition.ln() + beta * (energy - lowest),
            magnetisation,
            beta * sum(&|_, m| (m - magnetisation).powi(2)) / partition,
        ];
        for (found, exact) in row.quantities().into_iter().zip(exact).take(quantities) {
            let (found, exact) = (found.unwrap(), exact / nodes);
            let miss = (found.mean - exact).abs();
            assert!(
                miss <= tolerance * exact.abs().max(0.2),
                "{found:?} is not {exact} at T = {}",
                row.temperature
            );
            assert!(
                miss <= 6.0 * found.error + 1e-12,
                "{found:?} claims too small an error for {exact}"
            );
        }
    }
}

fn without_signs(states: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    states.into_iter().map(|(energy, sum)| (energy, sum.abs())).collect()
}

#[test]
fn the_4x4_torus_matches_enumeration() {
    let hamiltonian = hamiltonian("torus:4x4");
    let results =
        finish(Walk::new(System::exact(&hamiltonian), &settings(3_000_000)).unwrap()).unwrap();
    let states = without_signs(enumerate(&"torus:4x4".parse().unwrap()));
    assert_close(&results, &states, 16.0, 5, 0.015);
    assert_eq!(results.density.len(), 15);
    for level in &results.density {
        let count = states.iter().filter(|state| state.0 == level.energy).count() as f64;
        assert!((level.ln_g.mean - count.ln()).abs() < 0.02, "{level:?} is not {count}");
    }
}

#[test]
fn real_couplings_and_fields_match_enumeration() {
    let hamiltonian = Hamiltonian::new(&glass(), Sign::Minus).unwrap();
    let results =
        finish(Walk::new(System::exact(&hamiltonian), &settings(2_000_000)).unwrap()).unwrap();
    assert_close(&results, &enumerate(&glass()), 12.0, 5, 0.03);
}

#[test]
fn a_weak_field_and_a_pinned_spin_match_enumeration() {
    for (graph, temperatures) in
        [(with_fields(16, 0.001), [0.1, 2.0]), (with_fields(1, 1000.0), [1.0, 900.0])]
    {
        let hamiltonian = Hamiltonian::new(&graph, Sign::Minus).unwrap();
        let mut walk = Walk::new(System::exact(&hamiltonian), &settings(2_000_000)).unwrap();
        while walk.advance().unwrap() {}
        assert_close(
            &walk.results(Some(&temperatures), 1.0).unwrap(),
            &enumerate(&graph),
            16.0,
            4,
            0.1,
        );
    }
}

/// However short a walk is, what it gives has a free energy below every energy that it saw.
#[test]
fn a_short_walk_gives_only_what_it_covered() {
    let (hamiltonian, mut is_partial) = (hamiltonian("torus:14x14"), false);
    for steps in [20_000, 60_000, 200_000, 600_000] {
        let mut walk = Walk::new(System::exact(&hamiltonian), &settings(steps)).unwrap();
        while walk.advance().unwrap() {}
        let Ok(results) = walk.results(Some(&[0.8, 1.5, 2.0, 3.0, 9.0]), 1.0) else { continue };
        for row in &results.observables {
            let free = row.energy.zip(row.entropy).map(|(e, s)| e.mean - row.temperature * s.mean);
            assert!(free.is_none_or(|it| it <= (results.lowest_energy + 1.0) / 196.0), "{row:?}");
        }
        let covered = results.observables.iter().filter(|row| row.energy.is_some()).count();
        is_partial |= (1..5).contains(&covered);
    }
    assert!(is_partial);
}

pub fn batched(sites: Sites, hamiltonian: &Hamiltonian) -> System<'_> {
    let energies = |samples: &[f32], energies: &mut [f64]| {
        let samples = samples.chunks(hamiltonian.nodes());
        energies
            .iter_mut()
            .zip(samples)
            .for_each(|(energy, spins)| *energy = hamiltonian.energy(spins));
        Ok(())
    };
    System::batched(sites, energies).unwrap()
}

#[test]
fn batched_flips_match_enumeration() {
    let hamiltonian = hamiltonian("torus:3x4");
    let results =
        finish(Walk::new(batched(Sites::Spins(12), &hamiltonian), &settings(400_000)).unwrap());
    assert_close(
        &results.unwrap(),
        &without_signs(enumerate(&"torus:3x4".parse().unwrap())),
        12.0,
        5,
        0.04,
    );
}

#[test]
fn swaps_sample_one_composition() {
    let hamiltonian = Hamiltonian::new(&glass(), Sign::Minus).unwrap();
    let system = batched(Sites::Alloy(vec![(-1.0, 4), (1.0, 8)]), &hamiltonian);
    let results = finish(Walk::new(system, &settings(300_000)).unwrap()).unwrap();
    let states: Vec<_> = enumerate(&glass()).into_iter().filter(|state| state.1 == 4.0).collect();
    assert_close(&results, &states, 12.0, 3, 0.03);
    assert_eq!(results.observables[0].susceptibility, None);
}

#[test]
fn an_alloy_stays_at_or_above_its_default_temperatures() {
    let hamiltonian = Hamiltonian::new(&glass(), Sign::Minus).unwrap();
    let system = batched(Sites::Alloy(vec![(-1.0, 4), (1.0, 8)]), &hamiltonian);
    let mut walk = Walk::new(system, &settings(100_000)).unwrap();
    while walk.advance().unwrap() {}
    let rows = walk.results(None, 1.0).unwrap().observables;
    let step = rows[1].temperature - rows[0].temperature;
    assert!(rows[0].temperature > 5.0 * step, "{:?}", rows[0]);
    assert_eq!(rows.iter().filter(|row| row.heat_capacity.is_some()).count(), 50);
}

#[test]
fn a_long_ring_is_covered_down_to_the_coldest_temperature() {
    // A ring's heat capacity is (β / cosh β)² on each site, but for terms of order tanh(β)^200.
    let ring = |samples: &[f32], energies: &mut [f64]| {
        for (energy, spins) in energies.iter_mut().zip(samples.chunks(200)) {
            let bonds: f32 = (1..200).map(|site| spins[site - 1] * spins[site]).sum();
            *energy = -f64::from(bonds + spins[199] * spins[0]);
        }
        Ok(())
    };
    let settings = Settings { coldest: Some(TEMPERATURES[0]), ..settings(1_000_000) };
    let walk = Walk::new(System::batched(Sites::Spins(200), ring).unwrap(), &settings).unwrap();
    for row in finish(walk).unwrap().observables {
        let (beta, found) = (row.temperature.recip(), row.heat_capacity.unwrap());
        let exact = (beta / beta.cosh()).powi(2);
        assert!((found.mean / exact - 1.0).abs() < 0.1, "{found:?} is not {exact}");
    }
}

#[test]
fn a_window_gives_only_what_it_covers() {
    let hamiltonian = hamiltonian("torus:4x4");
    let walk = |window| {
        Walk::new(
            System::exact(&hamiltonian),
            &Settings { window: Some(window), ..settings(500_000) },
        )
    };
    let mut results = finish(walk([-32.0, -8.0]).unwrap()).unwrap();
    assert_eq!(results.density.last().unwrap().energy, -8.0);
    assert_eq!((results.observables[0].entropy, results.observables[3].energy), (None, None));
    results.observables.truncate(1);
    assert_close(&results, &enumerate(&"torus:4x4".parse().unwrap()), 16.0, 2, 0.03);

    assert_eq!(finish(walk([0.0, 32.0]).unwrap()).unwrap().density[0].energy, 0.0);
    for (window, closest) in [([-90.0, -40.0], "was -32"), ([-27.0, -25.0], "was -24")] {
        let message = walk(window).err().unwrap().to_string();
        assert!(message.contains("no walker reached") && message.ends_with(closest), "{message}");
    }
}

#[test]
fn a_resumed_walk_ends_as_an_unbroken_one_does() {
    let (exact, other) =
        (Hamiltonian::new(&glass(), Sign::Minus).unwrap(), hamiltonian("torus:3x4"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let systems: [(&dyn Fn() -> _, _); 2] =
        [(&|| System::exact(&exact), 1_100_000), (&|| batched(Sites::Spins(12), &exact), 100_000)];
    for (system, steps) in systems {
        let start = || Walk::new(system(), &Settings { runs: 2, ..settings(steps) }).unwrap();
        let (mut unbroken, mut resumed) = (start(), start());
        assert!(unbroken.advance().unwrap());
        unbroken.save(file.path()).unwrap();
        resumed.resume(file.path()).unwrap();
        assert_eq!(resumed.progress(), unbroken.progress());
        assert_eq!(finish(resumed).unwrap(), finish(unbroken).unwrap());
    }
    let mismatch = |system| match Walk::new(system, &settings(9)).unwrap().resume(file.path()) {
        Err(Error::CannotResume { mismatch, .. }) => mismatch,
        other => panic!("{other:?}"),
    };
    assert_eq!(mismatch(batched(Sites::Spins(12), &other)), Mismatch::System);
    let Mismatch::Settings(changes) = mismatch(batched(Sites::Spins(12), &exact)) else { panic!() };
    assert_eq!((changes[0].setting, &changes[0].was), (Setting::Runs, &Value::Whole(2)));
}
