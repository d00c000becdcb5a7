//! Monte Carlo sweeps keep the energies that a model predicts for the whole cell.

use std::sync::LazyLock;

use monograph::backend::Backend;
use monograph::backend::cpu::Cpu;
use monograph::crystal::{self, CrystalModel, Settings};
use monograph_harness::alloys::Alloy;
use monograph_monte_carlo::network::Head;
use monograph_monte_carlo::{Filling, Replica, Sublattice, Sublattices, Torus, streams};

on_every_device!(small_cells_keep_their_energies, a_large_cell_keeps_its_energy_through_regions);

/// Sums of squares with triplets, on one sublattice and on two, and a deeper network.
static MODELS: LazyLock<[CrystalModel; 3]> = LazyLock::new(|| {
    [
        (Alloy::fcc(), "shells:6:relu2,dense:1,sum", 3),
        (Alloy::perovskite(), "shells:8:relu2,dense:1,sum", 1),
        (Alloy::fcc(), "shells:5:silu,dense:3:tanh,dense:1,sum", 2),
    ]
    .map(|(alloy, model, members)| {
        let settings = Settings {
            model: Some(model.parse().unwrap()),
            reach: Some(4.1),
            triplet_reach: Some(3.0),
            weight_decay: Some(1e-4),
            epochs: Some(5),
            ensemble: Some(members),
            test_fraction: Some(0.0),
            ..Settings::default()
        };
        let outcome =
            crystal::fit(&Cpu::new(Some(1)).unwrap(), &alloy.data(40, 6), &settings, &|_| ());
        outcome.unwrap().model.extrapolating()
    })
});

/// Nearly equal amounts, or chemical potentials that differ.
fn sublattices(torus: &Torus, is_open: bool) -> Sublattices {
    let variable =
        torus.lattice().sublattices().iter().map(|it| it.species.len()).filter(|&it| it > 1);
    let (sites, species) = (torus.sites(), variable.clone().max().unwrap());
    let mut sublattices = Sublattices { sites, species, pattern: torus.pattern(), all: Vec::new() };
    for (index, count) in variable.enumerate() {
        let size = sublattices.size(index);
        let filling = match is_open {
            true => Filling::Open((0..count).map(|it| -0.3 * it as f64).collect()),
            false => Filling::Fixed((0..count).map(|it| (size + it) / count).collect()),
        };
        sublattices.all.push(Sublattice { occupants: (0..count as u8).collect(), filling });
    }
    sublattices
}

/// Loads and sweeps three replicas, and returns whether the cell was cut into regions.
fn check(backend: &dyn Backend, model: &CrystalModel, repeats: [usize; 3], is_open: bool) -> bool {
    let torus = Torus::new(model.lattice(), repeats).unwrap();
    let (sublattices, cpu) = (sublattices(&torus, is_open), Cpu::new(Some(1)).unwrap());
    let network = model.local_network(&torus, 0..model.members()).unwrap();
    let mut device = backend.replicas(&network, &sublattices).unwrap();
    let mut replicas =
        Vec::from_iter(streams(0).zip([0.0, 3.0, 1e4]).map(|(mut random, beta)| Replica {
            occupants: sublattices.random(&mut random),
            energy: f64::NAN,
            beta,
            seed: beta as u64,
        }));
    let assert_predicted = |replicas: &[Replica]| {
        for Replica { occupants, energy, .. } in replicas {
            let predicted = model.energies(&cpu, &[&torus.configuration(occupants)]).unwrap()[0];
            let expected = predicted - sublattices.chemical_work(occupants);
            assert!(
                (energy - expected).abs() < 1e-6 * torus.sites() as f64,
                "{energy} for {expected}"
            );
            assert!(sublattices.allows(occupants));
        }
    };
    device.load(&mut replicas).unwrap();
    assert_predicted(&replicas);
    let (before, moves) = (replicas.clone(), 100.max(torus.sites() as u64 / 4));
    assert!(device.sweep(&mut replicas, moves).unwrap() >= moves);
    assert_predicted(&replicas);
    assert!(replicas[0].occupants != before[0].occupants && replicas[2].energy < before[2].energy);
    !device.tables().tiling.is_whole()
}

fn small_cells_keep_their_energies(backend: &dyn Backend) {
    for model in &*MODELS {
        // In the first cell, a site is its own neighbour.
        for (repeats, is_open) in [([1, 2, 5], false), ([4, 3, 3], false), ([2, 3, 2], true)] {
            assert!(!check(backend, model, repeats, is_open));
        }
    }
}

fn a_large_cell_keeps_its_energy_through_regions(backend: &dyn Backend) {
    for (model, is_open) in MODELS.iter().zip([false, true, false]) {
        assert!(check(backend, model, [2, 29, 95], is_open));
    }
}

#[test]
fn training_rounds_a_sum_of_squares_to_sixteen_bits() {
    let is_rounded = MODELS.each_ref().map(|model| {
        let torus = Torus::new(model.lattice(), [2; 3]).unwrap();
        matches!(model.local_network(&torus, 0..model.members()).unwrap().head(), Head::Squares(_))
    });
    assert_eq!(is_rounded, [true, true, false]);
}
