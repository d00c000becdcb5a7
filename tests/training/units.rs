//! Training does not depend on units or offsets.

use monograph::data::{DataOptions, Dataset};
use monograph::io::Array;
use monograph::train::{self, Settings};
use monograph::trained::TrainedModel;
use monograph::{Csr, Graph};

use crate::support::*;

/// A ring of 12 whose bonds have this weight.
fn ring(weight: f64) -> Graph {
    let entries: Vec<_> =
        (0..12).flat_map(|i| [(i, (i + 1) % 12, weight), ((i + 1) % 12, i, weight)]).collect();
    Graph::new(Csr::new(12, 12, &entries).unwrap()).unwrap()
}

/// The test error over the targets' unit, where each map is a factor and an offset.
fn relative_error(model: &str, levels: &[f32], weight: f64, [of_x, of_y]: [[f64; 2]; 2]) -> f64 {
    let x = draw(200 * 12, levels, 1);
    let y = ring_energies(&x, 12).iter().map(|y| of_y[0] * y + of_y[1]).collect();
    let x: Vec<_> = x.iter().map(|&x| of_x[0] * f64::from(x) + of_x[1]).collect();
    let (x, y) = (Array::new(&[200, 12], x), Array::new(&[200], y));
    let data = Dataset::new(ring(weight), x, y, &DataOptions::default()).unwrap();
    fit(&data, model, 30).scores.test.unwrap().rmse.unwrap() / of_y[0]
}

#[test]
fn the_relative_error_is_the_same_in_any_units() {
    const SAME: [f64; 2] = [1.0, 0.0];
    for model in
        ["resgcn:8,resgcn:8,mean,dense:1", "shells:16,mean,dense:1", "gin:8,sage:8,mean,dense:1"]
    {
        for levels in [&[-1.0, 1.0][..], &[-1.0, 0.0, 0.5, 1.25]] {
            let usual = relative_error(model, levels, 1.0, [SAME; 2]);
            for (weight, maps) in [
                (1e-6, [SAME, [1e6, 0.0]]),
                (1e6, [[1e-6, 0.0], [1e-6, 1e3]]),
                (1e-3, [[1.0, 8.0], SAME]),
                (1.0, [[1e6, -1e15], [1.0, 1e9]]),
            ] {
                let ratio = relative_error(model, levels, weight, maps) / usual;
                assert!((0.8..1.25).contains(&ratio), "{model}, {weight}, {maps:?}: {ratio}");
            }
        }
    }
}

#[test]
fn files_keep_the_digits_of_a_large_offset_and_the_model_keeps_the_units() {
    let (workspace, steps) = (Workspace::new(), draw(200 * 12, &[-1.0, 0.25, 1.0], 1));
    let y: Vec<f64> =
        steps.chunks(12).map(|ring| ring.iter().map(|&it| f64::from(it)).sum()).collect();
    let x: Vec<_> = steps.iter().map(|&step| 1e9 + f64::from(step)).collect();
    workspace.write_npz("far.npz", &[("x", &[200, 12], &x), ("y", &[200], &y)]);
    let edges: String = (0..12).map(|i| format!("{i},{},0.001\n", (i + 1) % 12)).collect();
    std::fs::write(workspace.path("ring.csv"), edges).unwrap();
    workspace
        .run("train --graph ring.csv --data far.npz --model gcn:1,mean --epochs 100 --out run")
        .unwrap();
    workspace.run("predict run --x far.npz --out y.npy").unwrap();
    assert_within(&workspace.array("y.npy").values, &y, 0.2);
    let model = TrainedModel::load(workspace.path("run")).unwrap();
    assert_eq!(model.graph(), &ring(0.001));
    assert_within(model.predictor(&*CPU).unwrap().predict(&x).unwrap(), &y, 0.2);
}

#[test]
fn species_are_learned_from_every_seed() {
    let x = draw(200 * 16, &[0.0, 1.0], 2);
    let energy = |sites: &[f32]| {
        (0..16)
            .map(|i| f64::from(sites[i] * (sites[(i + 1) % 16] - 0.3 * sites[(i + 2) % 16])))
            .sum()
    };
    let y: Vec<f64> = x.chunks(16).map(energy).collect();
    let options = DataOptions { species: true, ..DataOptions::default() };
    let data = dataset(ring_with_shells(16, &[1, 2, 3, 4]), &x, &y, &options);
    for seed in 0..10 {
        let outcome =
            train::fit(&*CPU, &data, &Settings { seed, ..settings("shells:8,mean,dense:1", 200) });
        let error = outcome.unwrap().scores.test.unwrap().rmse.unwrap();
        assert!(error < 0.2, "seed {seed}: {error}");
    }
}

#[test]
fn a_run_that_learns_nothing_says_so() {
    let (workspace, x) = (Workspace::new(), spins(400 * 12));
    let (energies, noise) = (ring_energies(&x, 12), draw(400, &[0.0, 0.0, 0.0, 1.0], 2));
    let [x, noise] = [x, noise].map(|values| Vec::from_iter(values.into_iter().map(f64::from)));
    let both: Vec<_> = energies.iter().zip(&noise).flat_map(|(&a, &b)| [a, b]).collect();
    let report = |y: &[f64], options: &str| {
        workspace.write_npz("data.npz", &[("x", &[400, 12], &x), ("y", &[400, y.len() / 400], y)]);
        workspace
            .run(&format!(
                "train --graph torus:12 --data data.npz --model sage --epochs 20 {options}"
            ))
            .unwrap()
    };
    assert!(!report(&energies, "").contains("no better"));
    assert!(report(&noise, "").contains("The model does no better than a constant.\n"));
    assert!(report(&both, "").contains("no better than a constant on target 1.\n"));
    assert!(report(&noise, "--task classification").contains("the commonest class"));
    assert!(report(&both, "--json").contains(r#""no_better_than_constant":[1]"#));
}
