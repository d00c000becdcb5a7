//! A model refuses what its training could not determine.

use monograph::data::{DataOptions, Scaling};
use monograph::trained::TrainedModel;
use monograph::{Csr, Error, Graph, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::*;

fn attempt(model: &TrainedModel, samples: &[f32]) -> Result<()> {
    model.predictor(&*CPU)?.predict(samples).map(drop)
}

/// One epoch on 60 samples. The model goes through its file.
fn trained(graph: Graph, x: &[f32], layers: &str, species: bool) -> TrainedModel {
    let options = DataOptions { species, scaling: Some(Scaling::Intensive), ..Default::default() };
    let (y, workspace) = (ring_energies(x, graph.nodes()), Workspace::new());
    let model = fit(&dataset(graph, x, &y, &options), layers, 1).model;
    model.save(workspace.path("model.safetensors")).unwrap();
    TrainedModel::load(workspace.path("")).unwrap()
}

fn shuffled(sites: impl Fn(usize) -> Vec<f32>) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut samples: Vec<_> = (0..60).map(sites).collect();
    samples.iter_mut().for_each(|sample| sample.shuffle(&mut rng));
    samples.concat()
}

#[test]
fn a_graph_with_other_degrees_or_couplings_is_refused() {
    let square = graph("torus:6x6");
    let weighted = |factor: f64| {
        let entries = square.adjacency().entries().map(|(i, j, weight)| (i, j, factor * weight));
        Graph::new(Csr::from_entries(36, 36, entries).unwrap()).unwrap()
    };
    for layers in ["resgcn:4,mean,dense:1", "sage:4,mean,dense:1"] {
        let model = trained(square.clone(), &spins(60 * 36), layers, false);
        let on = |graph: Graph| model.clone().on_graph(graph, None).unwrap();
        for like in [graph("torus:8x3"), graph("torus:2x2"), weighted(1.0)] {
            attempt(&on(like.clone()), &vec![1.0; like.nodes()]).unwrap();
        }
        for (unlike, cause) in [
            (graph("triangular:6x6"), "degree is 6.00, and training had only 4.00"),
            (graph("grid:6x6"), "node 0 (from 0), its weighted degree is 2.00"),
            (weighted(0.001), "degree is 0.00400"),
            (weighted(-1.0), "signed degree is -4.00"),
        ] {
            let refusal = attempt(&on(unlike.clone()), &[1.0; 36]);
            assert!(matches!(refusal, Err(Error::OutsideDomain(_))));
            assert_refused(refusal, cause);
            attempt(&on(unlike).extrapolating(), &[1.0; 36]).unwrap();
        }
    }
}

#[test]
fn each_shell_must_keep_its_degree() {
    let model =
        trained(ring_with_shells(12, &[1, 2]), &spins(60 * 12), "shells:4,mean,dense:1", false);
    let mut types = ring_with_shells(12, &[1, 2]).edge_types().to_vec();
    types[1].adjacency = ring_with_shells(12, &[2, 3]).adjacency().clone();
    let moved = model.on_graph(Graph::with_edge_types(types).unwrap(), None).unwrap();
    assert_refused(attempt(&moved, &[1.0; 12]), "edges of type 2");
}

#[test]
fn a_composition_that_training_did_not_vary_is_refused() {
    let on_ring =
        |x: &[f32], species| trained(graph("torus:16"), x, "sage:4,mean,dense:1", species);
    let (quarter, half) = ([0.0, 0.0, 0.0, 1.0].repeat(4), [0.0, 1.0].repeat(8));
    for (species, cause) in
        [(true, "0.500 of 0, and training had only 0.750"), (false, "of spins up")]
    {
        let model = on_ring(&shuffled(|_| quarter.clone()), species);
        assert_refused(attempt(&model, &[&quarter[..], &half].concat()), "sample 1 (from 0)");
        assert_refused(attempt(&model, &half), cause);
        attempt(
            &model.clone().on_graph(graph("torus:17"), None).unwrap(),
            &[&quarter[..], &[0.0]].concat(),
        )
        .unwrap();
        attempt(&model.extrapolating(), &half).unwrap();
    }

    // Species 1 and 2 always come in equal numbers.
    let pairs = |count: usize| [[1.0, 2.0].repeat(count), vec![0.0; 16 - 2 * count]].concat();
    let model = on_ring(&shuffled(|sample| pairs(1 + sample % 6)), true);
    attempt(&model, &pairs(7)).unwrap();
    assert_refused(attempt(&model, &[0.0, 1.0, 0.0, 2.0, 0.0, 1.0, 0.0, 1.0].repeat(2)), "a ratio");
}

#[test]
fn values_in_another_unit_are_refused() {
    let kelvin = draw(60 * 12, &[280.0, 290.0, 310.0], 1);
    let model = trained(graph("torus:12"), &kelvin, "gcn:4,mean,dense:1", false);
    attempt(&model, &[325.0; 12]).unwrap();
    let mixed = [&kelvin[..40 * 12 + 5], &[20.0; 7]].concat();
    let cause = "sample 40 (from 0) has 20.0 in channel 0 of node 5, and training had 280 to 310";
    assert_refused(attempt(&model, &mixed), cause);
}

#[test]
fn the_commands_keep_to_training_unless_told_to_extrapolate() {
    let workspace = Workspace::new();
    let x = shuffled(|_| [29.0, 29.0, 29.0, 79.0].repeat(3));
    let model = trained(graph("torus:12"), &x, "sage:4,mean,dense:1", true);
    model.save(workspace.path("alloy.safetensors")).unwrap();
    workspace.write_npz("half.npz", &[("x", &[1, 12], &[29.0, 79.0].repeat(6))]);
    let thermo = "ising thermo --model alloy.safetensors --steps 2e4 --runs 2";
    for command in [
        "predict alloy.safetensors --x half.npz --out y.npy",
        &format!("{thermo} --composition 29=1,79=1"),
    ] {
        assert_refused(workspace.run(command), "add --extrapolate");
        workspace.run(&format!("{command} --extrapolate")).unwrap();
    }
    let log = String::from_utf8(workspace.command(thermo).output().unwrap().stderr).unwrap();
    assert!(log.contains("Composition: 29=9,79=3"), "{log}");
}
