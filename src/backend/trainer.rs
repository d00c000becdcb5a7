//! An executable with parameters, data and an optimizer of its own.

use super::{Batch, Executable, Optimizer, Parameters, Resident, State, Step, Steps};
use crate::Result;

/// The samples that a [`Trainer`] draws its batches from.
#[derive(Clone, Copy, Debug)]
pub struct TrainingSet<'a> {
    /// As [`Batch::inputs`].
    pub inputs: &'a [f32],
    /// As [`Batch::targets`].
    pub targets: &'a [f32],
    /// As [`Batch::row_weights`]. One over the output's elements makes a squared error a mean.
    pub row_weights: &'a [f32],
}

/// A model that is ready for steps on one data set.
pub struct Trainer<'a> {
    executable: Box<dyn Executable>,
    parameters: Box<dyn Parameters>,
    /// The fields of a [`TrainingSet`].
    data: [Resident<'a>; 3],
    batch_size: usize,
    optimizer: Optimizer,
}

impl<'a> Trainer<'a> {
    pub(super) fn new(
        executable: Box<dyn Executable>,
        parameters: Box<dyn Parameters>,
        data: [Resident<'a>; 3],
        batch_size: usize,
        optimizer: Optimizer,
    ) -> Result<Self> {
        let mut trainer = Self { executable, parameters, data, batch_size, optimizer };
        // An empty order prepares the pass, so that a model which cannot run is refused here.
        trainer.run(&[], &[], &mut []).map(|()| trainer)
    }

    /// Takes a step on each batch of `order`, as [`Executable::train`] does.
    pub fn run(&mut self, order: &[u32], steps: &[Step], losses: &mut [f32]) -> Result<()> {
        let [inputs, targets, row_weights] = &self.data;
        let samples = Batch::new(inputs).with_targets(targets).with_order(order);
        let samples = Batch { row_weights: Some(row_weights.into()), ..samples };
        let steps = Steps { optimizer: self.optimizer, batch_size: self.batch_size, each: steps };
        self.executable.train(&mut *self.parameters, samples, steps, losses)
    }

    /// The parameters and the optimizer's moments.
    pub fn state(&self) -> Result<State> {
        self.parameters.state()
    }
}
