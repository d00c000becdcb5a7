use monograph::data::{DataOptions, Scaling};
use monograph::monte_carlo::simulation::Quantity;
use monograph::trained::TrainedModel;

use super::*;
use crate::support::{assert_refused, dataset, draw, fit, graph, predict, ring_energies};

const TEMPERATURES: [f64; 2] = [0.5, 50.0];

fn is_odd(site: usize) -> bool {
    (site / 4 + site) % 2 == 1
}

/// Of a 4 × 4 torus with these choices on its even and its odd sites. Rows that are alike cost less.
fn trained(model: &str, [even, odd]: [&[f32]; 2], species: bool) -> TrainedModel {
    let [even, odd] = [draw(16 * 200, even, 0), draw(16 * 200, odd, 1)];
    let x =
        Vec::from_iter((0..16 * 200).map(|at| if is_odd(at % 16) { odd[at] } else { even[at] }));
    let y = Vec::from_iter(x.chunks(16).map(|it| {
        (0..16).map(|at| f64::from(it[at] * (0.3 + it[(at + 1) % 16] + it[(at + 5) % 16]))).sum()
    }));
    let options =
        DataOptions { species, scaling: Some(Scaling::Extensive), ..DataOptions::default() };
    let (model, file) = (
        fit(&dataset(graph("torus:4x4"), &x, &y, &options), model, 20).model,
        tempfile::NamedTempFile::new().unwrap(),
    );
    model.save(file.path()).unwrap();
    TrainedModel::load(file.path()).unwrap().extrapolating()
}

fn check(model: &TrainedModel, contents: &Contents, all: &[Vec<u8>], values: &[f32]) {
    let energies =
        predict(model, &Vec::from_iter(all.iter().flatten().map(|&it| values[usize::from(it)])));
    let system = || System::of_model(model, &*CPU, contents).unwrap();
    let settings =
        simulation::Settings { sweeps: Some(1500), ..simulation::Settings::at(&TEMPERATURES, 1.0) };
    let mut simulation = Simulation::new(system(), &settings).unwrap();
    while simulation.advance().unwrap() {}
    let settings =
        monte_carlo::Settings { steps: Some(20_000), coldest: Some(0.5), ..Default::default() };
    let mut walk = Walk::new(system(), &settings).unwrap();
    while walk.advance().unwrap() {}
    let rows = walk.results(Some(&TEMPERATURES), 1.0).unwrap().observables;
    for (row, sampled) in rows.iter().zip(simulation.outcome().unwrap().values(&Quantity::Energy)) {
        let exact = Ensemble::new(&energies, row.temperature);
        assert_agrees(row.entropy, exact.entropy / 16.0, 0.02);
        for energy in [row.energy, sampled.map(|it| it.estimate)] {
            assert_agrees(energy, exact.mean(energies.clone()) / 16.0, 0.03);
        }
    }
}

#[test]
fn swaps_keep_to_the_sublattices_of_training() {
    let mut all = configurations(&Vec::from_iter(
        (0..16).map(|it| if is_odd(it) { &[2][..] } else { &[0, 1] }),
    ));
    all.retain(|it| it.iter().filter(|&&it| it == 0).count() == 4);
    // The first is local, and the second goes by batches.
    for layers in ["shells:8,dense:4:tanh,sum,dense:1", "sage:4,sage:4,mean,dense:1"] {
        let model = trained(layers, [&[0.0, 1.0], &[2.0]], true);
        check(&model, &contents("", ""), &all, &[0.0, 1.0, 2.0]);

        let atoms = |lattice, composition| {
            let model = model.clone().on_graph(graph(lattice), None)?;
            let atoms = System::of_model(&model, &*CPU, &contents(composition, ""))?.atoms();
            monograph::Result::Ok(Vec::from_iter(atoms.into_iter().map(|it| it.1)))
        };
        assert_eq!(atoms("torus:6x8", "0=1,1=3,2=4").unwrap(), [6, 18, 24]);
        assert_refused(atoms("torus:4x4", "0=1,1=1,2=1"), "16.0 atoms of 0 and 1 for 8 sites");
        assert_refused(atoms("torus:5x4", ""), "do not repeat over this graph");
    }
}

#[test]
fn a_species_on_two_sublattices_is_shared_out_between_them() {
    let model = trained("shells:4,mean,dense:1", [&[0.0, 1.0], &[1.0, 2.0]], true);
    let mut all = configurations(&Vec::from_iter(
        (0..16).map(|it| if is_odd(it) { &[1, 2][..] } else { &[0, 1] }),
    ));
    all.retain(|it| [0, 2].map(|kind| it.iter().filter(|&&it| it == kind).count()) == [2, 7]);
    for composition in ["0=2,1=7,2=7", "0@1=1,1@1=3,1@2=1,2@2=7"] {
        check(&model, &contents(composition, ""), &all, &[0.0, 1.0, 2.0]);
    }
    assert_refused(
        System::of_model(&model, &*CPU, &contents("0=9,1=3,2=4", "")),
        "does not fit the sublattices",
    );
}

#[test]
fn a_rare_species_makes_no_sublattices() {
    let choices = [vec![0.0; 200], vec![1.0; 200], vec![2.0]].concat();
    let model = trained("shells:4,mean,dense:1", [&choices; 2], true);
    let atoms = System::of_model(&model, &*CPU, &contents("0=1,2=15", "")).unwrap().atoms();
    assert_eq!(Vec::from_iter(atoms.iter().map(|it| it.1)), [1, 0, 15]);
}

#[test]
fn a_first_site_that_an_enumeration_fixed_is_no_sublattice() {
    let mut x = draw(16 * 100, &[3.0, 4.0], 0);
    x.iter_mut().step_by(16).for_each(|first| *first = 3.0);
    let options =
        DataOptions { species: true, scaling: Some(Scaling::Extensive), ..DataOptions::default() };
    let data = dataset(graph("torus:16"), &x, &ring_energies(&x, 16), &options);
    let model = fit(&data, "shells:4,mean,dense:1", 1).model;
    let (system, atoms) = System::learned(&model, &*CPU, &[]).unwrap();
    assert_eq!((system.sublattices(), atoms[0].1), (None, 8));
}

#[test]
fn a_local_network_flips_spins() {
    let model = trained("shells:6:gelu,dense:1,mean", [&[-1.0, 1.0]; 2], false);
    check(&model, &contents("", ""), &configurations(&[&[0, 1][..]; 16]), &[-1.0, 1.0]);
}
