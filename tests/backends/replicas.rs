//! Monte Carlo sweeps keep the energies that a model predicts for the whole cell, and a GPU makes the
//! CPU's moves.

use std::sync::LazyLock;

use monograph::backend::Backend;
use monograph::backend::cpu::Cpu;
use monograph::backend::cuda::codegen::Target;
use monograph::backend::cuda::{Blueprint, Cuda, Driver, Options};
use monograph::crystal::{self, CrystalModel, Settings};
use monograph::plan::{Nonlinearity, Smooth};
use monograph::{Csr, Error};
use monograph_harness::alloys::Alloy;
use monograph_harness::bench::{alloy_model, random};
use monograph_monte_carlo::network::{Cache, Dense, Head, LocalNetwork, Member};
use monograph_monte_carlo::{Filling, Replica, Sublattice, Sublattices, Torus, streams};

use crate::emulator::{Emulator, Order};
use crate::tape::Tape;

on_every_device!(small_cells_keep_their_energies);
on_every_driver!(
    whole_cells_make_the_cpus_moves,
    regions_make_the_cpus_moves,
    global_memory_makes_the_cpus_moves,
    the_default_model_makes_the_cpus_moves,
    graphs_make_the_cpus_moves,
    what_cannot_move_stays,
);

/// A network, and what may sit on its sites.
pub type System = (LocalNetwork, Sublattices);

/// Sums of squares with triplets, on one sublattice and on two, and a deeper network.
pub static MODELS: LazyLock<[CrystalModel; 3]> = LazyLock::new(|| {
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

pub static DEFAULT_MODEL: LazyLock<CrystalModel> =
    LazyLock::new(|| alloy_model(&Cpu::new(Some(1)).unwrap(), 40, 5).unwrap());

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

pub fn on_crystal(model: &CrystalModel, repeats: [usize; 3], is_open: bool) -> System {
    let torus = Torus::new(model.lattice(), repeats).unwrap();
    (model.local_network(&torus, 0..model.members()).unwrap(), sublattices(&torus, is_open))
}

/// Members with random layers of these widths, on a weighted ring of 70 nodes with a hub. Each node
/// has one of three occupants.
pub fn on_graph(members: usize, layers: &[(usize, Nonlinearity)], filling: Filling) -> System {
    const NODES: usize = 70;
    let ring =
        (1..NODES as u32).map(|it| (it, it % (NODES as u32 - 1) + 1, 1.0 + f64::from(it % 3)));
    let edges = ring.chain((1..NODES as u32).map(|it| (0, it, 0.1)));
    let entries = Vec::from_iter(edges.flat_map(|(a, b, weight)| [(a, b, weight), (b, a, weight)]));
    let member = |index: usize| {
        let mut inputs = 2 * 3;
        let layers = layers.iter().map(|&(width, nonlinearity)| {
            let (count, size) = ((inputs + 1) * width, 2.0 / (inputs as f32).sqrt());
            let mut weights =
                random(members * count, -size..size)[index * count..][..count].to_vec();
            let bias = weights.split_off(inputs * width);
            inputs = width;
            Dense { weights, bias, nonlinearity }
        });
        Member { layers: layers.collect(), scale: 1.0 / members as f64 }
    };
    let network = LocalNetwork::on_graph(
        &[&Csr::new(NODES, NODES, &entries).unwrap()],
        (&Vec::from_iter((0..members).map(member)), &[0.0, 0.1, -0.2]),
        activate,
    );
    let all = vec![Sublattice { occupants: vec![0, 1, 2], filling }];
    (network, Sublattices { sites: NODES, species: 3, pattern: vec![0], all })
}

/// From the functions' definitions.
fn activate(nonlinearity: Nonlinearity, values: &mut [f32]) {
    let of = |x: f64| match nonlinearity {
        Nonlinearity::Identity => x,
        Nonlinearity::Relu => x.max(0.0),
        Nonlinearity::Smooth(Smooth::Relu2) => x.max(0.0).powi(2),
        Nonlinearity::Smooth(Smooth::Silu) => x / (1.0 + (-x).exp()),
        Nonlinearity::Smooth(Smooth::Gelu) => {
            let mut tape = Tape::default();
            let leaf = tape.leaf(x);
            x * tape.normal_distribution(leaf).value
        }
        Nonlinearity::Smooth(Smooth::Tanh) => x.tanh(),
    };
    values.iter_mut().for_each(|value| *value = of(f64::from(*value)) as f32);
}

/// A replica at each β, with a seed of its own.
fn replicas(sublattices: &Sublattices, betas: &[f64]) -> Vec<Replica> {
    let replica = |((mut random, &beta), seed)| Replica {
        occupants: sublattices.random(&mut random),
        energy: f64::NAN,
        beta,
        seed,
    };
    streams(0).zip(betas).zip(0..).map(replica).collect()
}

/// Loads and sweeps three replicas, and returns whether the cell was cut into regions.
fn check(backend: &dyn Backend, model: &CrystalModel, repeats: [usize; 3], is_open: bool) -> bool {
    let torus = Torus::new(model.lattice(), repeats).unwrap();
    let (sublattices, cpu) = (sublattices(&torus, is_open), Cpu::new(Some(1)).unwrap());
    let network = model.local_network(&torus, 0..model.members()).unwrap();
    let mut device = backend.replicas(&network, &sublattices).unwrap();
    let mut replicas = replicas(&sublattices, &[0.0, 3.0, 1e4]);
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

#[test]
fn a_large_cell_keeps_its_energy_through_regions() {
    for (model, is_open) in MODELS.iter().zip([false, true, false]) {
        assert!(check(&Cpu::new(Some(2)).unwrap(), model, [2, 29, 95], is_open));
    }
}

/// Sweeps twice on a device, and on the CPU with the device's tables. The second time, the replicas
/// have changed their temperatures round. Returns whether the cell was cut, and whether it was on chip.
fn follow_the_cpu(
    cuda: &Cuda<impl Driver>,
    (network, sublattices): &System,
    betas: &[f64],
    moves: u64,
) -> [bool; 2] {
    let mut device = cuda.replicas(network, sublattices).unwrap();
    let (tables, mut found) = (device.tables().clone(), replicas(sublattices, betas));
    let mut caches = Vec::from_iter(found.iter().map(|it| Cache::new(&tables, &it.occupants)));
    // Whole numbers leave only the rounding of float64.
    let each = if let Head::Squares(_) = tables.head { 1e-12 } else { 1e-6 };
    let assert_close = |found: f64, expected: f64| {
        assert!(
            (found - expected).abs() < each * sublattices.sites as f64,
            "{found} for {expected}"
        );
    };
    device.load(&mut found).unwrap();
    found
        .iter()
        .zip(&caches)
        .for_each(|(it, cache)| assert_close(it.energy, cache.energy(&tables)));
    let first = found.clone();
    for round in 0..2 {
        for (index, replica) in found.iter_mut().enumerate() {
            (replica.beta, replica.seed) = (betas[(index + round) % betas.len()], replica.seed + 9);
        }
        let mut expected = found.clone();
        let tried =
            caches.iter_mut().zip(&mut expected).map(|(it, on)| it.sweep(&tables, on, moves));
        assert_eq!(device.sweep(&mut found, moves).unwrap(), tried.sum::<u64>());
        for (found, expected) in found.iter().zip(&expected) {
            assert!(found.occupants == expected.occupants, "round {round}, β = {}", found.beta);
            assert_close(found.energy, expected.energy);
        }
    }
    assert!(found.iter().zip(first).all(|(now, first)| now.occupants != first.occupants));
    let (target, most_bytes) = (cuda.driver().properties().target, cuda.options.region_bytes);
    let blueprint = Blueprint::new(network, sublattices, target, most_bytes as usize).unwrap();
    [!tables.tiling.is_whole(), blueprint.is_on_chip]
}

fn whole_cells_make_the_cpus_moves(cuda: &mut Cuda<impl Driver>) {
    for model in &*MODELS {
        for (repeats, is_open) in [([1, 2, 5], false), ([4, 3, 3], false), ([2, 3, 2], true)] {
            let system = on_crystal(model, repeats, is_open);
            assert_eq!(follow_the_cpu(cuda, &system, &[0.0, 20.0, 200.0], 70), [false, true]);
        }
    }
}

/// The sides are no multiples of a tile's, and there are several passes.
fn regions_make_the_cpus_moves(cuda: &mut Cuda<impl Driver>) {
    cuda.options.region_bytes = 12_000;
    for (model, repeats, is_open) in
        [(0, [17, 13, 2], false), (1, [1, 9, 13], false), (2, [13, 1, 19], true)]
    {
        let system = on_crystal(&MODELS[model], repeats, is_open);
        assert_eq!(follow_the_cpu(cuda, &system, &[20.0, 200.0], 350), [true, true]);
    }
}

fn global_memory_makes_the_cpus_moves(cuda: &mut Cuda<impl Driver>) {
    cuda.options.region_bytes = 0;
    for model in &*MODELS {
        let system = on_crystal(model, [4, 3, 3], false);
        assert_eq!(follow_the_cpu(cuda, &system, &[0.0, 5.0, 20.0, 200.0], 40), [false, false]);
    }
    let system = on_crystal(&MODELS[0], [1, 1, 801], false);
    assert_eq!(follow_the_cpu(cuda, &system, &[100.0, 200.0], 1), [true, false]);
}

/// In one round of a large block, and in several of a small one.
fn the_default_model_makes_the_cpus_moves(cuda: &mut Cuda<impl Driver>) {
    for side in [12, 8] {
        let system = on_crystal(&DEFAULT_MODEL, [side; 3], false);
        assert_eq!(follow_the_cpu(cuda, &system, &[15.0, 400.0], 40), [false, true]);
    }
    // With 6 quads a site, a thread has another quad in each round.
    let torus = Torus::new(DEFAULT_MODEL.lattice(), [8; 3]).unwrap();
    let system = (DEFAULT_MODEL.local_network(&torus, 0..6).unwrap(), sublattices(&torus, true));
    assert_eq!(follow_the_cpu(cuda, &system, &[15.0], 40), [false, true]);
}

/// One with no hidden layer, one with all activations, and one whose last layer has one.
pub fn graphs() -> [System; 3] {
    use Nonlinearity::{Identity, Relu};
    let [relu2, silu, gelu, tanh] =
        [Smooth::Relu2, Smooth::Silu, Smooth::Gelu, Smooth::Tanh].map(Nonlinearity::Smooth);
    let deep = [(7, gelu), (18, Relu), (5, silu), (4, Identity), (3, relu2), (1, Identity)];
    [
        on_graph(5, &[(9, Relu), (1, Identity)], Filling::Fixed(vec![1, 29, 40])),
        on_graph(3, &deep, Filling::Open(vec![0.0, 0.2, -0.1])),
        on_graph(1, &[(6, silu), (1, tanh)], Filling::Fixed(vec![20, 20, 30])),
    ]
}

fn graphs_make_the_cpus_moves(cuda: &mut Cuda<impl Driver>) {
    for (system, is_on_chip) in graphs().iter().zip([true, true, false]) {
        cuda.options.region_bytes = if is_on_chip { u32::MAX } else { 1000 };
        assert_eq!(follow_the_cpu(cuda, system, &[0.0, 10.0], 30), [false, is_on_chip]);
    }
}

/// A sublattice of one kind of atom beside an open one, and then beside a fixed one.
fn what_cannot_move_stays(cuda: &mut Cuda<impl Driver>) {
    for is_open in [true, false] {
        let (network, mut sublattices) = on_crystal(&MODELS[1], [4, 3, 3], is_open);
        let filling = Filling::Fixed(vec![sublattices.size(0)]);
        sublattices.all[0] = Sublattice { occupants: vec![1], filling };
        assert_eq!(follow_the_cpu(cuda, &(network, sublattices), &[0.0, 20.0], 40), [false, true]);
    }
}

#[test]
fn a_sweep_waits_twice_however_many_passes_it_has() {
    let options = Options { region_bytes: 12_000, ..Options::default() };
    let cuda = Cuda::new(Emulator::new(Order::Forward), options).unwrap();
    let (network, sublattices) = on_crystal(&MODELS[0], [17, 13, 2], false);
    let mut device = cuda.replicas(&network, &sublattices).unwrap();
    let mut replicas = replicas(&sublattices, &[200.0]);
    device.load(&mut replicas).unwrap();
    assert!(device.width() == 1 && device.tables().passes(600) > 2);
    cuda.driver().waits.take();
    device.sweep(&mut replicas, 600).unwrap();
    // For the temperatures and the seeds, and for the results.
    assert_eq!(cuda.driver().waits.take(), 2);
}

#[test]
fn the_default_model_fits_an_h100_whole_or_by_regions() {
    for (side, tile) in [(12, 12), (100, 12)] {
        let (network, sublattices) = on_crystal(&DEFAULT_MODEL, [side; 3], false);
        let Blueprint { tables, is_on_chip, .. } =
            Blueprint::new(&network, &sublattices, Target::SM_90, usize::MAX).unwrap();
        assert!(is_on_chip && matches!(tables.head, Head::Squares(_)));
        assert_eq!(
            (tables.tiling.tile, tables.head.lanes(), tables.links.len()),
            ([tile; 3], 64, 321)
        );
    }
}

#[test]
fn a_gpu_refuses_what_it_cannot_run() {
    let (network, sublattices) = on_crystal(&MODELS[0], [4, 3, 3], false);
    let open = |emulator| Cuda::new(emulator, Options::default()).unwrap();
    let mut emulator = Emulator::new(Order::Forward);
    let mut device = open(emulator.clone()).replicas(&network, &sublattices).unwrap();
    for occupants in [vec![0; 35], vec![3; 36]] {
        let replica = Replica { occupants, energy: 0.0, beta: 1.0, seed: 0 };
        assert!(matches!(device.load(&mut [replica]), Err(Error::Invalid(_))));
    }
    let (_, more) = on_crystal(&MODELS[0], [4, 4, 4], false);
    assert!(matches!(open(emulator.clone()).replicas(&network, &more), Err(Error::Invalid(_))));
    emulator.properties.missing_compiler = Some("it is missing".to_owned());
    assert!(matches!(open(emulator).replicas(&network, &sublattices), Err(Error::NoCompiler(_))));
}

#[test]
fn training_rounds_a_sum_of_squares_to_sixteen_bits() {
    let is_rounded = MODELS.each_ref().map(|model| {
        let torus = Torus::new(model.lattice(), [2; 3]).unwrap();
        matches!(model.local_network(&torus, 0..model.members()).unwrap().head(), Head::Squares(_))
    });
    assert_eq!(is_rounded, [true, true, false]);
}
