//! The settings of each step: the learning rate's rise and fall, and the key of dropout.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::backend::{Optimizer, Step};

/// How the learning rate falls after its peak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// To zero, along half a cosine.
    Cosine,
    /// Not at all.
    None,
}

/// A run's whole random state is its seed and its count of steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub steps: u64,
    pub peak_rate: f64,
    /// The share of the steps over which the rate rises.
    pub warm_up: f64,
    pub decay: Decay,
    pub weight_decay: f64,
    pub seed: u64,
}

impl Schedule {
    /// The learning rate after `taken` steps.
    pub fn rate(&self, taken: u64) -> f64 {
        let (taken, total) = (taken as f64, self.steps as f64);
        let rising = (self.warm_up * total).floor();
        let share = match self.decay {
            _ if taken < rising => (taken + 1.0) / rising,
            Decay::Cosine => 0.5 + 0.5 * (PI * (taken - rising) / (total - rising)).cos(),
            Decay::None => 1.0,
        };
        self.peak_rate * share
    }

    /// The step that follows `taken` others.
    pub fn step(&self, optimizer: Optimizer, taken: u64) -> Step {
        let step = optimizer.step(taken, self.rate(taken));
        let dropout_key = step.dropout_key.wrapping_add((spread(self.seed) >> 32) as u32);
        Step { weight_decay: self.weight_decay as f32, dropout_key, ..step }
    }

    /// The seed of an epoch's order of samples.
    pub fn shuffle_seed(&self, epoch: usize) -> u64 {
        spread(self.seed).wrapping_add(epoch as u64)
    }
}

/// Sends neighbouring seeds far apart, by multiplying with 2⁶⁴ over the golden ratio.
fn spread(seed: u64) -> u64 {
    seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
