//! What training learns and reports.

use monograph::backend::cpu::Cpu;
use monograph::data::{Chosen, DataOptions, Dataset};
use monograph::io::{Array, Storage};
use monograph::train::{self, Decay, Method, Settings};

use crate::support::*;

const MODEL: &str = "shells:16,shells:16,mean,dense:1";

#[test]
fn small_differences_on_a_large_offset_are_learned() {
    // In float32, all these targets are one number.
    let data = rings(|energy| -1e6 + 1e-3 * energy, &DataOptions::default());
    let test = fit(&data, MODEL, 60).scores.test.unwrap();
    assert!(test.rmse.unwrap() < 1e-4, "{test:?}");
}

#[test]
fn scores_are_those_of_the_best_epochs_model() {
    // Targets of pure noise are soon overfitted.
    let (x, y) = (spins(300 * 12), draw(300, &[-0.7, 0.2, 0.9], 2));
    let y: Vec<_> = y.into_iter().map(f64::from).collect();
    let data = dataset(graph("torus:12"), &x, &y, &DataOptions::default());
    let patient = Settings { patience: Some(7), ..settings("flatten,dense:64,dense:1", 100) };
    let outcome = train::fit(&*CPU, &data, &patient).unwrap();

    let best = outcome.best_epoch.unwrap();
    assert!(outcome.stopped_early && outcome.history.len() == best + 7);
    let predicted = predict(&outcome.model, &x);
    for (part, (_, score)) in data.split().parts().into_iter().zip(outcome.scores.named()) {
        let errors = part.samples.iter().map(|&i| predicted[i as usize] - y[i as usize]);
        let mean = |of: fn(f64) -> f64| errors.clone().map(of).sum::<f64>() / part.len() as f64;
        let expected = [mean(f64::abs), mean(|error| error * error).sqrt()];
        assert_within(&[score.mae.unwrap(), score.rmse.unwrap()], &expected, 1e-9);
    }
    let errors = outcome.history.iter().map(|epoch| epoch.validation_rmse.unwrap());
    assert_eq!(outcome.scores.validation.unwrap().rmse, errors.reduce(f64::min));
}

#[test]
fn several_targets_on_each_node_are_learned_from_badly_scaled_channels() {
    let (a, b) = (draw(100 * 6, &[300.0, 301.0, 303.0], 1), draw(100 * 6, &[0.0, 1e-4, 3e-4], 2));
    let x = a.iter().zip(&b).flat_map(|(&a, &b)| [a, b]).collect();
    let around = |i: usize| f64::from(b[i / 6 * 6 + (i + 1) % 6] + b[i / 6 * 6 + (i + 5) % 6]);
    let y = (0..600).flat_map(|i| [1e3 * f64::from(a[i]), around(i)]).collect();
    let (x, y) = (Array::new(&[100, 6, 2], x), Array::new(&[100, 6, 2], y));
    let data = Dataset::new(graph("torus:6"), x, y, &DataOptions::default()).unwrap();

    let errors = fit(&data, "shells:2", 300).scores.test.unwrap().by_target;
    assert!(errors[0].rmse.unwrap() < 10.0 && errors[1].rmse.unwrap() < 2e-6, "{errors:?}");
}

/// A ring in three arcs, with every fourth node to train on. `others` labels the nodes in no part.
fn arcs(others: f64) -> Dataset {
    let x = (0..48 * 3).map(|i| f32::from(i / 3 / 16 == i % 3)).collect();
    let y = (0..48).map(|node| if node % 4 == 3 { others } else { f64::from(1 + node / 16) });
    let parts = [0, 1, 2].map(|first| Some((first..48).step_by(4).collect()));
    let options = DataOptions { chosen: Chosen { of_nodes: true, parts }, ..Default::default() };
    let (x, y) = (Array::new(&[48, 3], x), Array::new(&[48], y.collect()));
    Dataset::new(graph("torus:48"), x, Array { storage: Storage::Integers, ..y }, &options).unwrap()
}

#[test]
fn nodes_are_classified_and_masked_labels_have_no_effect() {
    let [first, second] = [-1.0, f64::NAN]
        .map(|others| train::fit(&*CPU, &arcs(others), &Settings::default()).unwrap());
    assert_eq!(first.scores.test.unwrap().accuracy, Some(1.0));
    assert_eq!(first.model.parameters(), second.model.parameters());
    assert_eq!(predict(&first.model, &[0.0, 0.0, 1.0].repeat(48)), [3.0; 48]);
}

#[test]
fn with_species_the_network_fits_what_the_composition_leaves() {
    let x = draw(300 * 12, &[29.0, 47.0, 79.0], 3);
    let energy = |sites: &[f32]| -> f64 {
        let like = |distance| (0..12).filter(|i| sites[*i] == sites[(i + distance) % 12]).count();
        f64::from(sites.iter().sum::<f32>()) + 0.02 * like(1) as f64 - 0.01 * like(2) as f64
    };
    let y: Vec<_> = x.chunks(12).map(energy).collect();
    let options = DataOptions { species: true, ..DataOptions::default() };
    let data = dataset(ring_with_shells(12, &[1, 2]), &x, &y, &options);

    // The targets spread over 70, and the pairs' part of them over 0.04.
    let outcome = train::fit(&*CPU, &data, &Settings { epochs: Some(150), ..Default::default() });
    let (outcome, linear) = (outcome.unwrap(), train::linear_baseline(&data).unwrap().unwrap());
    assert!(
        outcome.scores.test.as_ref().unwrap().rmse.unwrap() < 0.01,
        "{:?}",
        outcome.scores.test
    );
    assert!(linear.test.unwrap().rmse.unwrap() < 1e-9);
    let unknown = outcome.model.predictor(&*CPU).unwrap().predict(&[28.0; 12]).map(drop);
    assert_refused(unknown, "is 28, but it must be one of the species 29, 47, 79");
}

#[test]
fn spins_mean_the_same_in_either_convention() {
    let x = spins(300 * 12);
    let (y, bits) = (ring_energies(&x, 12), as_bits(&x));
    let [first, second] = [&x, &bits]
        .map(|x| fit(&dataset(graph("torus:12"), x, &y, &DataOptions::default()), MODEL, 2).model);
    assert_eq!(predict(&first, &bits), predict(&second, &x));
    let mixed = first.predictor(&*CPU).unwrap().predict(&[1.0, 0.0, -1.0].repeat(4)).map(drop);
    assert_refused(mixed, "node 2 (from 0) is -1, but it must be a spin");
}

#[test]
fn a_channel_among_several_refuses_the_other_convention() {
    let x = spins(40 * 6 * 2);
    for (trained, other) in [(x.clone(), as_bits(&x)), (as_bits(&x), x.clone())] {
        let (x, y) = (Array::new(&[40, 6, 2], trained), Array::new(&[40], vec![0.5; 40]));
        let data = Dataset::new(graph("torus:6"), x, y, &DataOptions::default()).unwrap();
        let model = fit(&data, MODEL, 1).model;
        assert_refused(model.predictor(&*CPU).unwrap().predict(&other), "as in training");
    }
}

#[test]
fn a_seed_gives_the_same_weights_on_any_number_of_threads() {
    let data = rings(|energy| energy, &DataOptions::default());
    let weights = |threads, seed| {
        let model = "resgcn:32,dropout:0.1,resgcn:32,mean,dense:1";
        let settings = Settings { seed, batch_size: Some(128), ..settings(model, 3) };
        let outcome = train::fit(&Cpu::new(Some(threads)).unwrap(), &data, &settings).unwrap();
        outcome.model.parameters().to_vec()
    };
    assert!(weights(1, 5) == weights(2, 5) && weights(1, 5) == weights(3, 5));
    assert_ne!(weights(1, 5), weights(1, 6));
}

#[test]
fn the_rate_rises_then_falls_and_sgd_learns() {
    let data = rings(|energy| energy, &DataOptions::default());
    let one_step = Settings { batch_size: Some(1000), warm_up: Some(0.4), ..settings(MODEL, 5) };
    let rates = |decay| -> Vec<f64> {
        let settings = Settings { decay, learning_rate: Some(0.04), ..one_step.clone() };
        let history = train::fit(&*CPU, &data, &settings).unwrap().history;
        history.iter().map(|epoch| epoch.learning_rate).collect()
    };
    assert_within(&rates(None), &[0.02, 0.04, 0.04, 0.03, 0.01], 1e-12);
    assert_within(&rates(Some(Decay::None)), &[0.02, 0.04, 0.04, 0.04, 0.04], 1e-12);

    let sgd = Settings { optimizer: Some(Method::Sgd), ..settings(MODEL, 60) };
    let test = train::fit(&*CPU, &data, &sgd).unwrap().scores.test.unwrap();
    assert!(test.rmse.unwrap() < 0.3, "{test:?}");
}

#[test]
fn a_run_that_diverges_says_so() {
    let data = rings(|energy| energy, &DataOptions::default());
    // Adam's steps are bounded, so its loss stays finite. A single step ends with no loss seen.
    for (method, rate, batch_size, epochs) in
        [(Method::Sgd, 1e3, 16, 5), (Method::Adam, 1e3, 16, 5), (Method::Adam, 10.0, 1000, 1)]
    {
        let settings = Settings {
            optimizer: Some(method),
            learning_rate: Some(rate),
            batch_size: Some(batch_size),
            ..settings(MODEL, epochs)
        };
        assert_refused(train::fit(&*CPU, &data, &settings), "training diverged in epoch 1");
    }
}

#[test]
fn a_model_must_give_what_the_targets_need() {
    let data = rings(|energy| energy, &DataOptions::default());
    let attempt = |model| train::fit(&*CPU, &data, &settings(model, 1));
    assert_refused(
        attempt("gcn:1"),
        "gives 1 value for each node, but the targets are 1 extensive",
    );
    assert_refused(attempt("mean,dense:2"), "end in a width of 1");
    assert_eq!(fit(&arcs(0.0), "resgcn", 1).recipe.model, "resgcn:32,resgcn:32,resgcn:32,dense:3");
}

#[test]
fn a_target_that_is_constant_in_training_leaves_the_validation_loss_of_order_one() {
    let x = spins(50 * 12);
    let energies = ring_energies(&x, 12).into_iter().enumerate();
    let y = energies.flat_map(|(sample, energy)| [energy, if sample == 45 { 0.3 } else { 0.1 }]);
    let chosen = Chosen {
        of_nodes: false,
        parts: [Some((0..40).collect()), Some((40..50).collect()), None],
    };
    let (x, y) = (Array::new(&[50, 12], x), Array::new(&[50, 2], y.collect()));
    let data = Dataset::new(graph("torus:12"), x, y, &DataOptions { chosen, ..Default::default() });
    let history = fit(&data.unwrap(), "gcn:4,mean,dense:2", 2).history;
    assert!(history[1].validation_loss.unwrap() < 10.0, "{history:?}");
}

#[test]
fn the_linear_fit_is_exact_on_products_across_edges() {
    let (samples, nodes) = (101, 7);
    let x = draw(samples * nodes * 2, &[-1.5, 0.25, 1.0, 2.0], 1);
    let of_node = |sample: &[f32], node: usize| {
        let at = |step: usize, channel| f64::from(sample[(node + step) % nodes * 2 + channel]);
        at(0, 0) * (at(2, 1) + at(nodes - 2, 1)) - 3.0 * (at(1, 0) + at(nodes - 1, 0)) + at(0, 1)
    };
    let per_node: Vec<_> =
        x.chunks(2 * nodes).flat_map(|x| (0..nodes).map(move |node| of_node(x, node))).collect();
    let per_sample = per_node.chunks(nodes).map(|sample| sample.iter().sum()).collect();
    for y in [Array::new(&[samples], per_sample), Array::new(&[samples, nodes], per_node)] {
        let (graph, x) =
            (ring_with_shells(7, &[1, 2]), Array::new(&[samples, nodes, 2], x.clone()));
        let data = Dataset::new(graph, x, y, &DataOptions::default()).unwrap();
        let linear = train::linear_baseline(&data).unwrap().unwrap();
        assert!(linear.test.as_ref().unwrap().rmse.unwrap() < 1e-6, "{:?}", linear.test);
    }
}
