//! Both samplers on trained models, against sums over all configurations of what `predict` gives.

mod arrays;
mod commands;
mod contents;
mod crystals;

use std::sync::LazyLock;

use monograph::crystal::{self, CrystalModel};
use monograph::monte_carlo::simulation::{self, Outcome, Simulation};
use monograph::monte_carlo::{self, Contents, Estimate, Results, System, Walk};
use monograph_harness::alloys::Alloy;

use crate::support::CPU;

static FCC: LazyLock<CrystalModel> = LazyLock::new(|| fit(&Alloy::fcc()));
static PEROVSKITE: LazyLock<CrystalModel> = LazyLock::new(|| fit(&Alloy::perovskite()));

fn fit(alloy: &Alloy) -> CrystalModel {
    let settings = crystal::Settings {
        model: Some("shells:8:relu2,dense:1,sum".parse().unwrap()),
        reach: Some(4.1),
        triplet_reach: Some(2.9),
        weight_decay: Some(1e-4),
        epochs: Some(30),
        ensemble: Some(2),
        test_fraction: Some(0.0),
        ..crystal::Settings::default()
    };
    crystal::fit(&*CPU, &alloy.data(60, 4), &settings, &|_| ()).unwrap().model.extrapolating()
}

/// From text such as `Cu=1,Au=1` for the composition, and the same for the chemical potentials.
fn contents(composition: &str, potentials: &str) -> Contents {
    let pairs = |text: &str| {
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        Vec::from_iter(pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())))
    };
    let chemical_potentials =
        pairs(potentials).into_iter().map(|(name, it)| (name, vec![it])).collect();
    Contents { composition: pairs(composition), chemical_potentials }
}

fn simulate(system: System, temperatures: &[f64], boltzmann: f64) -> Outcome {
    let defaults = simulation::Settings::at(temperatures, boltzmann);
    let settings = simulation::Settings { sweeps: Some(20_000), band: false, ..defaults };
    let mut simulation = Simulation::new(system, &settings).unwrap();
    while simulation.advance().unwrap() {}
    simulation.outcome().unwrap()
}

fn walk(system: System, temperatures: &[f64], boltzmann: f64) -> Results {
    let coldest = Some(temperatures[0] * boltzmann);
    let settings = monte_carlo::Settings { steps: Some(150_000), coldest, ..Default::default() };
    let mut walk = Walk::new(system, &settings).unwrap();
    while walk.advance().unwrap() {}
    walk.results(Some(temperatures), boltzmann).unwrap()
}

/// Every way to give each site one of its choices.
fn configurations(choices: &[&[u8]]) -> Vec<Vec<u8>> {
    choices.iter().fold(vec![vec![]], |all, choices| {
        all.iter()
            .flat_map(|so_far| choices.iter().map(|&it| [&so_far[..], &[it]].concat()))
            .collect()
    })
}

/// The Boltzmann weights of some values of E − Σ μ n, with the heat capacity and the entropy.
struct Ensemble {
    weights: Vec<f64>,
    heat_capacity: f64,
    entropy: f64,
}

impl Ensemble {
    fn new(energies: &[f64], kt: f64) -> Self {
        let lowest = energies.iter().copied().fold(f64::MAX, f64::min);
        let excess = Vec::from_iter(energies.iter().map(|energy| (energy - lowest) / kt));
        let partition: f64 = excess.iter().map(|it| (-it).exp()).sum();
        let weights = excess.iter().map(|it| (-it).exp() / partition).collect();
        let mut ensemble = Self { weights, heat_capacity: 0.0, entropy: 0.0 };
        let mean = ensemble.mean(excess.iter().copied());
        ensemble.heat_capacity = ensemble.mean(excess.iter().map(|it| (it - mean).powi(2)));
        Self { entropy: partition.ln() + mean, ..ensemble }
    }

    fn mean(&self, values: impl IntoIterator<Item = f64>) -> f64 {
        self.weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
    }
}

/// The error must both cover the exact value, and be no larger than `useful`.
#[track_caller]
fn assert_agrees(found: Option<Estimate>, exact: f64, useful: f64) {
    let found = found.unwrap();
    let agrees = (found.mean - exact).abs() <= 4.5 * found.error + 1e-9;
    assert!(agrees && found.error <= useful, "{found:?} for {exact}");
}
