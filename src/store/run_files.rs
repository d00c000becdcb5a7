//! The files that each kind of run keeps in its folder.

use std::path::{Path, PathBuf};

use crate::error::RunKind;

/// The file in a run's folder that holds the model.
pub const MODEL_FILE: &str = "model.safetensors";
/// The state of a Monte Carlo walk.
pub const WALK_FILE: &str = "walk.json";
/// The state of a simulation.
pub const SIMULATION_FILE: &str = "simulation.json";
pub(crate) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
pub(crate) const METRICS_FILE: &str = "metrics.csv";
pub(crate) const LOSS_PLOT: &str = "loss.svg";
pub(crate) const PREDICTIONS_PLOT: &str = "predictions.svg";
pub(crate) const HULL_PLOT: &str = "hull.svg";
pub(crate) const STRUCTURES_FILE: &str = "structures.csv";
pub(crate) const MAPPED_FILE: &str = "mapped.xyz";
/// The checkpoint comes first, so that it is found first and removed last.
pub(super) const TRAINING_FILES: [&str; 8] = [
    CHECKPOINT_FILE,
    MODEL_FILE,
    METRICS_FILE,
    LOSS_PLOT,
    PREDICTIONS_PLOT,
    HULL_PLOT,
    STRUCTURES_FILE,
    MAPPED_FILE,
];

/// A model's file, given that or its run's folder.
pub(crate) fn model_file(path: &Path) -> PathBuf {
    if path.is_file() { path.to_owned() } else { path.join(MODEL_FILE) }
}

/// The folder of one model in a comparison, counted from 1.
pub(crate) fn child_name(number: usize) -> String {
    format!("model-{number}")
}

/// The kinds of run that have saved into a folder.
pub(super) fn kinds_in(folder: &Path) -> Vec<RunKind> {
    let has = |name| folder.join(name).exists();
    let kinds = [
        (RunKind::Training, has(CHECKPOINT_FILE) || has(MODEL_FILE)),
        (RunKind::Comparison, folder.join(child_name(1)).join(CHECKPOINT_FILE).exists()),
        (RunKind::Walk, has(WALK_FILE)),
        (RunKind::Simulation, has(SIMULATION_FILE)),
    ];
    kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect()
}
