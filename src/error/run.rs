//! What keeps a run from starting in a folder, or from going on.

use std::fmt;

use super::setting::Change;

/// The jobs that save into a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunKind {
    /// Training one model.
    Training,
    /// Training several, each in a folder of its own.
    Comparison,
    /// A Monte Carlo walk.
    Walk,
    /// A simulation by Metropolis sampling.
    Simulation,
}

/// What a folder holds that keeps a run out of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holds {
    /// A run that another process, or another handle, is still writing.
    ActiveRun,
    /// A run that could be resumed or overwritten.
    EarlierRun,
    /// This file of results, with nothing to resume from.
    Results(&'static str),
    /// A run of another kind.
    OtherKind(RunKind),
    /// No run, where one was to be resumed.
    NoRun,
}

/// How a run differs from the saved one that it was to go on from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mismatch {
    /// In these settings.
    Settings(Vec<Change>),
    /// In its graph, samples, targets or split.
    Data,
    /// In a sampler's graph, model, sign or composition.
    System,
}

impl fmt::Display for RunKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Training => "a training run",
            Self::Comparison => "a comparison of models",
            Self::Walk => "a Monte Carlo walk",
            Self::Simulation => "a simulation",
        })
    }
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ActiveRun => f.write_str("another run is writing into this folder"),
            Self::EarlierRun => f.write_str("it holds an earlier run"),
            Self::Results(name) => write!(f, "it holds {name} but no checkpoint"),
            Self::OtherKind(kind) => write!(f, "it holds the results of {kind}"),
            Self::NoRun => f.write_str("it holds no run to resume"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(changes) => {
                let changes = Vec::from_iter(changes.iter().map(Change::to_string));
                write!(f, "it was started with {}", changes.join(", and with "))
            }
            Self::Data => {
                f.write_str("it was started with another graph, other data or another split")
            }
            Self::System => f.write_str("it is a run on another graph, model, sign or composition"),
        }
    }
}
