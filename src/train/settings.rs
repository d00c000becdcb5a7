//! What a user asks of a run, and the recipe that this comes to.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::backend::{Optimizer, Step};
use crate::error::{Setting, Value};
use crate::{Error, Result};

const SGD: Optimizer = Optimizer::Sgd { momentum: 0.9 };
/// SGD's usual peak rate, as a multiple of Adam's.
const SGD_RATE_FACTOR: f64 = 5.0;
/// Early stopping waits for half of the epochs, and at least for this many.
const LEAST_PATIENCE: usize = 50;
const MAX_EPOCHS: usize = 10_000_000;

/// How to train. What is left out is chosen to suit the data.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A list of layers, or a preset, whose last layers are then fitted to the targets.
    pub model: Option<String>,
    /// The most passes over the training set.
    pub epochs: Option<usize>,
    /// Samples in a step.
    pub batch_size: Option<usize>,
    /// The peak learning rate.
    pub learning_rate: Option<f64>,
    /// The update rule; Adam unless given.
    pub optimizer: Option<Method>,
    /// The share of the steps over which the rate rises to its peak.
    pub warm_up: Option<f64>,
    /// How the rate falls after the warm-up; along a cosine unless given.
    pub decay: Option<Decay>,
    /// The strength of the L2 penalty on the weights.
    pub weight_decay: Option<f64>,
    /// Stop after this many epochs without a lower validation loss.
    pub patience: Option<usize>,
    /// The seed of the first weights, the order of the samples, and dropout.
    pub seed: u64,
}

/// An update rule with its usual constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Adam.
    Adam,
    /// Stochastic gradient descent with a momentum of 0.9.
    Sgd,
}

/// How the learning rate falls after its peak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// To zero, along half a cosine.
    Cosine,
    /// Not at all.
    None,
}

/// [`Settings`] with nothing left out. With the data, it fixes every bit of a run on a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The list of layers.
    pub model: String,
    /// The most passes over the training set.
    pub epochs: usize,
    /// Samples in a step.
    pub batch_size: usize,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// The update rule.
    pub optimizer: Optimizer,
    /// The share of the steps over which the rate rises.
    pub warm_up: f64,
    /// How the rate falls.
    pub decay: Decay,
    /// The strength of the L2 penalty.
    pub weight_decay: f64,
    /// The epochs without a lower validation loss after which the run stops.
    pub patience: usize,
    /// The seed.
    pub seed: u64,
}

impl Settings {
    /// Checks that each number is in its range.
    pub fn check(&self) -> Result<()> {
        let require = |is_met: bool, setting, rule: &str| match is_met {
            true => Ok(()),
            false => Err(Error::setting(setting, rule)),
        };
        let within = |value: Option<f64>, most| value.is_none_or(|it| (0.0..=most).contains(&it));
        let epochs = self.epochs.is_none_or(|epochs| (1..=MAX_EPOCHS).contains(&epochs));
        require(epochs, Setting::Epochs, &format!("must be from 1 to {MAX_EPOCHS}"))?;
        require(self.batch_size != Some(0), Setting::BatchSize, "must be at least 1")?;
        require(self.patience != Some(0), Setting::Patience, "must be at least 1")?;
        let rate = within(self.learning_rate, f64::MAX) && self.learning_rate != Some(0.0);
        require(rate, Setting::LearningRate, "must be a positive number")?;
        require(within(self.warm_up, 1.0), Setting::WarmUp, "must be from 0 to 1")?;
        require(within(self.weight_decay, f64::MAX), Setting::WeightDecay, "must be 0 or more")
    }

    /// Takes what is left out from `usual`, whose model is already the one to train.
    pub(super) fn or(&self, usual: Recipe, training_samples: usize) -> Recipe {
        let (optimizer, rate_factor) = match (self.optimizer, usual.optimizer) {
            (Some(Method::Sgd), Optimizer::Adam { .. }) => (SGD, SGD_RATE_FACTOR),
            (Some(Method::Adam), Optimizer::Sgd { .. }) => (Optimizer::ADAM, 1.0 / SGD_RATE_FACTOR),
            (_, optimizer) => (optimizer, 1.0),
        };
        let epochs = self.epochs.unwrap_or(usual.epochs);
        let patience = if epochs == usual.epochs { usual.patience } else { patience(epochs) };
        Recipe {
            model: usual.model,
            epochs,
            batch_size: self.batch_size.unwrap_or(usual.batch_size).min(training_samples),
            learning_rate: self.learning_rate.unwrap_or(usual.learning_rate * rate_factor),
            optimizer,
            warm_up: self.warm_up.unwrap_or(usual.warm_up),
            decay: self.decay.unwrap_or(usual.decay),
            weight_decay: self.weight_decay.unwrap_or(usual.weight_decay),
            patience: self.patience.unwrap_or(patience),
            seed: self.seed,
        }
    }
}

/// The validation loss is noisy while the rate is high, so a short wait would stop before the decay.
pub(super) fn patience(epochs: usize) -> usize {
    (epochs / 2).max(LEAST_PATIENCE)
}

impl Recipe {
    /// Every field, with those first that the defaults of others follow from.
    pub(super) fn values(&self) -> [(Setting, Value); 10] {
        let Self {
            ref model,
            epochs,
            batch_size,
            learning_rate,
            optimizer,
            warm_up,
            decay,
            weight_decay,
            patience,
            seed,
        } = *self;
        let method = if optimizer == SGD { Method::Sgd } else { Method::Adam };
        [
            (Setting::Model, model.as_str().into()),
            (Setting::BatchSize, batch_size.into()),
            (Setting::Epochs, epochs.into()),
            (Setting::Optimizer, Value::word(method)),
            (Setting::LearningRate, Value::Number(learning_rate)),
            (Setting::WarmUp, Value::Number(warm_up)),
            (Setting::Decay, Value::word(decay)),
            (Setting::WeightDecay, Value::Number(weight_decay)),
            (Setting::Patience, patience.into()),
            (Setting::Seed, Value::Whole(seed)),
        ]
    }

    /// The learning rate after `taken` of `total` steps.
    pub(super) fn rate(&self, taken: u64, total: u64) -> f64 {
        let (taken, rising) = (taken as f64, (self.warm_up * total as f64).floor());
        let share = match self.decay {
            _ if taken < rising => (taken + 1.0) / rising,
            Decay::Cosine => 0.5 + 0.5 * (PI * (taken - rising) / (total as f64 - rising)).cos(),
            Decay::None => 1.0,
        };
        self.learning_rate * share
    }

    /// The step that follows `taken` of `total` others.
    pub(super) fn step(&self, taken: u64, total: u64) -> Step {
        let step = self.optimizer.step(taken, self.rate(taken, total));
        let dropout_key = step.dropout_key.wrapping_add((spread(self.seed) >> 32) as u32);
        Step { weight_decay: self.weight_decay as f32, dropout_key, ..step }
    }

    /// The seed of an epoch's order of samples. So a run's whole random state is its seed and its
    /// count of steps.
    pub(super) fn shuffle_seed(&self, epoch: usize) -> u64 {
        spread(self.seed).wrapping_add(epoch as u64)
    }
}

/// Sends neighbouring seeds far apart, by multiplying with 2⁶⁴ over the golden ratio.
fn spread(seed: u64) -> u64 {
    seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { batch_size, learning_rate, weight_decay, .. } = self;
        let epochs = crate::text::counted(self.epochs, "epoch");
        let method = if self.optimizer == SGD { "SGD" } else { "Adam" };
        write!(f, "{epochs}, batches of {batch_size}, {method} at a peak rate of {learning_rate}")?;
        if *weight_decay > 0.0 {
            write!(f, ", weight decay {weight_decay}")?;
        }
        Ok(())
    }
}
