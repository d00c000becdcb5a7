//! Training on a small graph and predicting on a large one.

use monograph::Error;
use monograph::data::{DataOptions, Scaling};

use crate::support::*;

/// Eight rings of 12 sites, and each repeated to fill a ring of 60.
fn small_and_tiled(choices: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let small = draw(8 * 12, choices, 9);
    let tiled = small.chunks(12).flat_map(|ring| ring.repeat(5)).collect();
    (small, tiled)
}

#[test]
fn a_tiled_sample_has_a_multiple_of_an_extensive_target_and_the_same_intensive_one() {
    let (small, tiled) = small_and_tiled(&[-1.0, 1.0]);
    for species in [false, true] {
        let data =
            rings(|energy| 50.0 + 0.3 * energy, &DataOptions { species, ..Default::default() });
        for layers in ["gcn:4,mean,dense:1", "gcn:4,sum,dense:8,dense:1", "gcn:4,dense:1,sum"] {
            let model = fit(&data, layers, 2).model;
            for (scaling, factor) in [(Scaling::Extensive, 5.0), (Scaling::Intensive, 1.0)] {
                let large = model.clone().on_graph(graph("torus:60"), Some(scaling)).unwrap();
                let expected: Vec<_> = predict(&model, &small).iter().map(|y| y * factor).collect();
                assert_within(&predict(&large, &tiled), &expected, 1e-4);
            }
        }
    }
}

#[test]
fn ising_energies_scale_without_being_told() {
    let model = fit(&rings(|energy| energy, &DataOptions::default()), "resgcn", 100);
    let (large, x) = (model.model.on_graph(graph("torus:200"), None).unwrap(), spins(20 * 200));
    assert_within(&predict(&large, &x), &ring_energies(&x, 200), 0.01 * 200.0);
}

#[test]
fn an_unknown_scaling_is_asked_for_and_flatten_is_refused() {
    let data = rings(|energy| 0.3 * energy, &DataOptions::default());
    let moved = |layers, lattice| fit(&data, layers, 1).model.on_graph(graph(lattice), None);
    assert!(matches!(moved("gcn:4,mean,dense:1", "torus:60"), Err(Error::UnknownScaling(_))));
    assert_refused(moved("gcn:4,flatten,dense:1", "grid:12"), "runs only on the graph");
    assert_eq!(moved("gcn:4,mean,dense:1", "grid:12").unwrap().targets().scaling, None);
    assert!(matches!(moved("gcn:4,sum,dense:1", "torus:60"), Err(Error::UnknownScaling(_))));
}

#[test]
fn edge_types_are_matched_by_name() {
    let x = spins(100 * 12);
    let options = DataOptions { scaling: Some(Scaling::Intensive), ..DataOptions::default() };
    let data = dataset(ring_with_shells(12, &[1, 2]), &x, &ring_energies(&x, 12), &options);
    let model = fit(&data, "shells:4,mean,dense:1", 2).model;

    let (small, tiled) = small_and_tiled(&[-1.0, 1.0]);
    let large = model.clone().on_graph(ring_with_shells(60, &[2, 1]), None).unwrap();
    assert_within(&predict(&large, &tiled), &predict(&model, &small), 1e-5);
    for other in
        [ring_with_shells(60, &[1, 3]), ring_with_shells(60, &[1, 2, 3]), graph("torus:60")]
    {
        assert_refused(model.clone().on_graph(other, None), "trained on the edge types");
    }
}
