//! The scale and the range of a system's energies, found before any walk.

use super::wang_landau::Levels;

/// What a walk must know of its system.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Survey {
    pub nodes: usize,
    /// The logarithm of the number of configurations.
    pub ln_states: f64,
    /// The mean energy of all configurations, where ln g peaks.
    pub mean_energy: f64,
    /// The root-mean-square change of energy by a move.
    pub typical_change: f64,
    /// Levels that span every energy.
    pub levels: Levels,
    /// Energies above this share one weight, which spares the walk the negative temperatures.
    pub ceiling: Option<f64>,
    pub magnetisation: Magnetisation,
    /// The energies of some fixed configurations, which tell this system from another.
    pub fingerprint: Vec<f64>,
    /// Whether energies cost so much that walkers cross their range only a few times.
    pub is_costly: bool,
    pub default_steps: u64,
    /// The steps of each run between two reports of progress.
    pub block_steps: u64,
}

/// Which sum of the spins is averaged.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Magnetisation {
    /// Without fields the sum averages to zero, even in the ordered phase.
    Absolute,
    Signed,
    /// The composition fixes it.
    Conserved,
}
