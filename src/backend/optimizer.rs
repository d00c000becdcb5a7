//! The optimizers, as every back end applies them.

use monograph_codegen::arguments::{GROWTH_INTERVAL, SCALE_EXPONENT};
use serde::{Deserialize, Serialize};

/// An update rule. In both, g is the gradient plus [`Step::weight_decay`] times the parameter p,
/// and r is [`Step::rate`], as in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// m ← momentum · m + g, then p ← p − r · m.
    Sgd {
        /// The share of the last update that carries over.
        momentum: f32,
    },
    /// m ← β₁ m + (1 − β₁) g and v ← β₂ v + (1 − β₂) g², then p ← p − r · m / (√(c · v) + ε),
    /// where c is [`Step::variance_correction`].
    Adam {
        /// β₁.
        beta1: f32,
        /// β₂.
        beta2: f32,
        /// ε.
        epsilon: f32,
    },
}

impl Optimizer {
    /// Adam. Its β₂ is below PyTorch's 0.999, at which the large gradients of the first steps
    /// hold back the whole of a short run: the Ising experiment's errors are then twice as large.
    pub const ADAM: Self = Self::Adam { beta1: 0.9, beta2: 0.95, epsilon: 1e-8 };

    /// The settings of the step that follows `steps_taken` others, with no weight decay.
    pub fn step(self, steps_taken: u64, learning_rate: f64) -> Step {
        let correction = |beta: f32| 1.0 / (1.0 - f64::from(beta).powf(steps_taken as f64 + 1.0));
        let (rate, variance_correction) = match self {
            Self::Sgd { .. } => (learning_rate, 1.0),
            Self::Adam { beta1, beta2, .. } => {
                (learning_rate * correction(beta1), correction(beta2))
            }
        };
        Step {
            rate: rate as f32,
            variance_correction: variance_correction as f32,
            weight_decay: 0.0,
            dropout_key: steps_taken as u32,
        }
    }
}

/// What changes from one step to the next. The host works these out ahead, so that a device can
/// take many steps on its own.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Step {
    /// The learning rate, with Adam's correction of the first moment's bias.
    pub rate: f32,
    /// Adam's correction of the second moment's bias.
    pub variance_correction: f32,
    /// The strength of the L2 penalty.
    pub weight_decay: f32,
    /// Chooses the values that dropout zeroes.
    pub dropout_key: u32,
}

/// All that training changes. Each vector is ordered like the plan's parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The parameters.
    pub parameters: Vec<f32>,
    /// The running gradient m.
    pub first_moment: Vec<f32>,
    /// Adam's running squared gradient v.
    pub second_moment: Vec<f32>,
    /// Where loss scaling has come to. Only float16 uses it.
    pub loss_scale: LossScale,
}

/// The factor that keeps gradients within float16's range. It falls when they overflow, and
/// otherwise slowly grows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LossScale {
    /// A power of two, on the gradient of each sample's loss.
    pub factor: f32,
    /// The steps since it last changed.
    pub clean_steps: u32,
}

impl Default for LossScale {
    fn default() -> Self {
        Self { factor: 1024.0, clean_steps: 0 }
    }
}

impl LossScale {
    pub(super) const MOST: f32 = (1u64 << SCALE_EXPONENT) as f32;

    /// The scale for the next pass, by the rule that `cuda/ops/loss_scale.cuh` applies within a run.
    pub(super) fn after(self, has_overflowed: bool) -> Self {
        let (Self { factor, clean_steps }, most) = (self, Self::MOST);
        match has_overflowed {
            true if factor > most.recip() => Self { factor: factor / 4.0, clean_steps: 0 },
            true => Self { factor, clean_steps: 0 },
            false if clean_steps + 1 < GROWTH_INTERVAL as u32 => {
                Self { factor, clean_steps: clean_steps + 1 }
            }
            false => Self { factor: most.min(2.0 * factor), clean_steps: 0 },
        }
    }
}

impl State {
    /// The state before the first step.
    pub fn new(parameters: Vec<f32>) -> Self {
        let zeros = vec![0.0; parameters.len()];
        Self {
            parameters,
            first_moment: zeros.clone(),
            second_moment: zeros,
            loss_scale: LossScale::default(),
        }
    }
}
