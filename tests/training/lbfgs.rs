//! Full-batch L-BFGS in the training loop.

use monograph::Error;
use monograph::data::DataOptions;
use monograph::error::Setting;
use monograph::train::{self, Method, Settings};

use crate::resuming::resume;
use crate::support::*;

fn lbfgs(model: &str, epochs: usize) -> Settings {
    Settings { optimizer: Some(Method::Lbfgs), ..settings(model, epochs) }
}

#[test]
fn it_lowers_the_loss_in_every_epoch_and_far_below_adams() {
    let (data, model) = (rings(|energy| energy, &DataOptions::default()), "shells:8,mean,dense:1");
    let outcome = train::fit(&*CPU, &data, &lbfgs(model, 100)).unwrap();
    assert!(outcome.history.is_sorted_by(|a, b| a.train_loss > b.train_loss));
    let adam = Settings { batch_size: Some(1000), ..settings(model, 100) };
    let [found, adams] = [outcome, train::fit(&*CPU, &data, &adam).unwrap()]
        .map(|it| it.scores.test.unwrap().rmse.unwrap());
    assert!(found < 0.01 && found < 0.1 * adams, "{found} and {adams}");
}

/// With one weight w on the mean m, the least of mean((w m − t)²) + ½ λ w² is known.
#[test]
fn it_finds_the_ridge_solution_and_then_stops() {
    let x = [1.0, 1.0, -1.0, -1.0];
    let all = DataOptions {
        test_fraction: Some(0.0),
        validation_fraction: Some(0.0),
        ..DataOptions::default()
    };
    let data = dataset(graph("torus:2"), &x, &[3.0, -3.0], &all);
    let settings = Settings { weight_decay: Some(2.0), ..lbfgs("mean,dense:1", 500) };
    let outcome = train::fit(&*CPU, &data, &settings).unwrap();
    assert_within(&predict(&outcome.model, &x), &[1.5, -1.5], 1e-3);
    assert!(outcome.stopped_early && outcome.history.len() < 20);
}

#[test]
fn a_run_that_is_stopped_again_and_again_ends_as_one_that_is_not() {
    let (workspace, data) = (Workspace::new(), rings(|energy| energy, &DataOptions::default()));
    let started =
        Settings { weight_decay: Some(1e-4), ..lbfgs("gcn:8,dropout:0.2,mean,dense:1", 60) };
    let straight = train::fit(&*CPU, &data, &started).unwrap();
    assert_refused(resume(&data, &started, &workspace.path("run"), 1), "interrupted");
    let adam = Settings { optimizer: Some(Method::Adam), ..Settings::default() };
    assert_refused(resume(&data, &adam, &workspace.path("run"), 1), "`optimizer` lbfgs, not adam");
    let resumed =
        (0..).find_map(|_| match resume(&data, &Settings::default(), &workspace.path("run"), 27) {
            Err(Error::Interrupted) => None,
            other => Some(other.unwrap()),
        });
    let resumed = resumed.unwrap();
    assert_eq!(resumed.model.parameters(), straight.model.parameters());
    assert_eq!(resumed.history, straight.history);
}

#[test]
fn the_settings_of_batches_are_refused() {
    let refusal = Settings { learning_rate: Some(0.1), ..lbfgs("gcn:1", 1) }.check();
    assert!(matches!(refusal, Err(Error::Setting { setting: Setting::LearningRate, .. })));
    let workspace = Workspace::new();
    let train = "train --graph torus:12 --data rings.npz --optimizer lbfgs --epochs 3";
    assert_refused(
        workspace.run(&format!("{train} --batch-size 8")),
        "--batch-size does not apply",
    );
    assert_eq!(workspace.json(train)["settings"]["optimizer"]["lbfgs"]["history"], 50);
}
