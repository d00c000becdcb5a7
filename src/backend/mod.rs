//! Devices that run a [`Plan`]. A back end knows ops and no layers.
//!
//! Tensors are row-major `[sample, row, channel]`, and parameters are in the plan's order. Sums
//! are taken in a fixed order, so the same inputs give the same bits on a device.

pub mod cpu;
pub mod cuda;
mod optimizer;
mod runner;
mod select;
mod shapes;

pub use optimizer::{LossScale, Optimizer, State, Step};
pub use runner::{BlockJob, Runner, Scalar};
pub use select::{Device, Selection, open, open_for_blocks, open_with};
pub use shapes::TrainingSet;

use crate::{Csr, Plan, Result};

/// A CPU or a GPU.
pub trait Backend {
    /// `cpu` or `cuda`.
    fn kind(&self) -> &'static str;

    /// The hardware, in words.
    fn description(&self) -> String;

    /// Sets `output` to `matrix · input` for each sample. The shapes are
    /// `[samples, matrix.columns(), channels]` and `[samples, matrix.rows(), channels]`.
    fn spmm(&self, matrix: &Csr, channels: usize, input: &[f32], output: &mut [f32]) -> Result<()>;

    /// Prepares a fixed block, with all its attributes zero.
    fn runner<'a>(&'a self, job: BlockJob<'a>) -> Result<Box<dyn Runner + 'a>>;

    /// Prepares a plan for inference with these parameters.
    fn predictor<'a>(
        &'a self,
        plan: &'a Plan,
        parameters: &[f32],
    ) -> Result<Box<dyn Predictor + 'a>>;

    /// Prepares a plan for training from `state`, and moves the data to the device.
    fn trainer<'a>(
        &'a self,
        plan: &'a Plan,
        data: TrainingSet<'a>,
        batch_size: usize,
        optimizer: Optimizer,
        state: &State,
    ) -> Result<Box<dyn Trainer + 'a>>;
}

/// A plan that is ready for inference.
pub trait Predictor {
    /// Replaces the parameters.
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()>;

    /// Sets `outputs` to the predictions for any number of samples.
    fn predict(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<()>;
}

/// A plan that is ready for training.
pub trait Trainer {
    /// Takes a step on each batch of `order`, which lists samples of the training set. The last
    /// batch may be short. `steps` and `losses` have an item for each batch; a loss is taken
    /// before its step's update. The call returns when the last step is done.
    fn run(&mut self, order: &[u32], steps: &[Step], losses: &mut [f32]) -> Result<()>;

    /// The parameters and the optimizer's moments.
    fn state(&self) -> Result<State>;
}
