//! Checkpoints, and what a folder lets a run do.

use std::ops::ControlFlow;
use std::path::Path;

use monograph::data::{DataOptions, Dataset};
use monograph::error::{Holds, Mismatch};
use monograph::store::{Earlier, RunFolder};
use monograph::train::{self, Outcome, Settings, Training};
use monograph::{Error, Result};

use crate::support::*;

/// Resumes the run in a folder, and stops it after so many reports of progress.
pub fn resume(data: &Dataset, settings: &Settings, path: &Path, reports: usize) -> Result<Outcome> {
    let (folder, mut seen) = (RunFolder::open(path, Earlier::Resume)?, 0);
    Training::new(&*CPU, data, settings, Some(&folder))?.run(|_| {
        seen += 1;
        if seen < reports { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
}

#[test]
fn a_run_that_is_stopped_again_and_again_ends_as_one_that_is_not() {
    let (workspace, data) = (Workspace::new(), rings(|energy| energy, &DataOptions::default()));
    let model = "gcn:8,dropout:0.2,mean,dense:1";
    let settings = Settings { weight_decay: Some(0.01), seed: 3, ..settings(model, 6) };
    let straight = train::fit(&*CPU, &data, &settings).unwrap();

    // A session's first report comes after one step, so these stop inside epochs and between them.
    let mut sessions = [1, 1, 2, 3].into_iter().cycle();
    let resumed = sessions.find_map(|reports| {
        match resume(&data, &settings, &workspace.path("run"), reports) {
            Err(Error::Interrupted) => None,
            other => Some(other.unwrap()),
        }
    });
    let resumed = resumed.unwrap();
    assert_eq!(resumed.model.parameters(), straight.model.parameters());
    assert_eq!((resumed.history, resumed.scores), (straight.history, straight.scores));
}

#[test]
fn other_data_or_settings_are_refused_and_those_left_out_are_the_checkpoints() {
    let (workspace, usual) = (Workspace::new(), DataOptions::default());
    let (data, started) = (rings(|energy| energy, &usual), settings("gcn:4,mean,dense:1", 3));
    let attempt = |data, settings| resume(data, &settings, &workspace.path("run"), usize::MAX);
    assert_refused(resume(&data, &started, &workspace.path("run"), 1), "interrupted");

    let other_split = DataOptions { test_fraction: Some(0.3), ..DataOptions::default() };
    let others = [rings(|energy| energy + 1e-9, &usual), rings(|energy| energy, &other_split)];
    for other in &others {
        let refusal = attempt(other, started.clone());
        assert!(matches!(refusal, Err(Error::CannotResume { mismatch: Mismatch::Data, .. })));
    }
    assert_refused(attempt(&data, settings("gcn:4,mean,dense:1", 4)), "`epochs` 3, not 4");
    assert_refused(attempt(&data, settings("gcn:5,mean,dense:1", 3)), "started with `model`");
    assert_refused(attempt(&data, Settings { seed: 1, ..started.clone() }), "`seed` 0, not 1");
    assert_eq!(attempt(&data, Settings::default()).unwrap().history.len(), 3);
}

#[test]
fn two_runs_cannot_share_a_folder() {
    let workspace = Workspace::new();
    let first = RunFolder::open(workspace.path("run"), Earlier::Keep).unwrap();
    let second = RunFolder::open(first.path(), Earlier::Overwrite);
    assert!(matches!(second, Err(Error::Folder { holds: Holds::ActiveRun, .. })));
}

#[test]
fn options_of_the_data_that_are_left_out_are_the_checkpoints() {
    let workspace = Workspace::new();
    let train = |options: &str| {
        workspace.run(&format!("train --graph torus:12 --data rings.npz --out run {options}"))
    };
    train("--epochs 2 --model gcn:4,sum,dense:1 --species --scaling intensive --test-fraction 0.3")
        .unwrap();
    let model = workspace.bytes("run/model.safetensors");
    train("--resume").unwrap();
    assert!(model == workspace.bytes("run/model.safetensors"));
    assert_refused(
        train("--resume --scaling extensive"),
        "with --scaling intensive, not extensive",
    );
}

#[test]
fn a_folder_never_mixes_two_runs() {
    let workspace = Workspace::new();
    let data = "--graph torus:12 --data rings.npz --epochs 1";
    workspace
        .run(&format!("compare {data} --model gcn --model sage --model resgcn --out all"))
        .unwrap();
    workspace.run(&format!("compare {data} --model sage --out all --overwrite")).unwrap();
    assert!(workspace.path("all/model-1").exists() && !workspace.path("all/model-2").exists());
    for (command, cause) in [
        (format!("train {data} --out all --overwrite"), "results of `compare`"),
        (format!("compare {data} --out all/model-1 --resume"), "results of `train`"),
        ("ising thermo --model all/model-1 --out all/model-1 --overwrite".to_owned(), "of `train`"),
    ] {
        assert_refused(workspace.run(&command), cause);
    }
}
