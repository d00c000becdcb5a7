//! A model's forward and backward passes on a device.

use super::shapes::check_length;
use super::{Batch, Optimizer, Parameters, Step, ViewMut};
use crate::plan::ops::Pass;
use crate::{Error, PlanSet, Result};

/// The passes of a model on some graphs. It holds no parameters and no data.
///
/// A pass gets its kernels and its memory when it is first used, so an empty batch prepares it.
/// After that, only a larger batch than any before allocates.
pub trait Executable: Send {
    /// Sets `outputs` to the batch's predictions.
    fn forward(
        &mut self,
        parameters: &dyn Parameters,
        batch: Batch<'_>,
        outputs: ViewMut<'_>,
    ) -> Result<()>;

    /// Adds the gradient of the batch's loss to the parameters' own, and gives that loss. It
    /// computes the forward pass again, which costs less than keeping its activations would.
    ///
    /// A plan that was lowered [with the input's gradient](crate::plan::ops::Head) sets
    /// `input_gradient`. For an [upstream gradient](crate::plan::ops::Loss::Upstream) the loss is
    /// given as zero, so that a GPU need not be waited for.
    fn backward(
        &mut self,
        parameters: &mut dyn Parameters,
        batch: Batch<'_>,
        input_gradient: Option<ViewMut<'_>>,
    ) -> Result<f64>;

    /// Cuts the [order](Batch::order) of `samples` into batches, and for each does the work of
    /// [`Executable::backward`] and [`Parameters::update`], which a device may fuse. The gradient
    /// must be zero. `losses` gets each batch's loss before its update.
    fn train(
        &mut self,
        parameters: &mut dyn Parameters,
        samples: Batch<'_>,
        steps: Steps<'_>,
        losses: &mut [f32],
    ) -> Result<()>;
}

/// Several steps of an optimizer.
#[derive(Clone, Copy, Debug)]
pub struct Steps<'a> {
    /// The update rule.
    pub optimizer: Optimizer,
    /// The samples in each step but the last, which may have fewer.
    pub batch_size: usize,
    /// The settings of each step.
    pub each: &'a [Step],
}

impl<'a> Steps<'a> {
    /// The order of the samples, if the arguments of [`Executable::train`] fit together.
    pub(super) fn check<'b>(
        &self,
        plans: &PlanSet,
        samples: Batch<'b>,
        losses: &[f32],
    ) -> Result<&'b [u32]> {
        let Some(order) = samples.order.filter(|_| self.batch_size > 0) else {
            let cause = "training needs an order of samples, and at least one in a batch";
            return Err(Error::Invalid(cause.to_owned()));
        };
        check_length("steps", self.each.len(), order.len().div_ceil(self.batch_size))?;
        check_length("losses", losses.len(), self.each.len())?;
        samples.check(plans, Pass::Training, None).map(|_| order)
    }

    /// Each step with its batch.
    pub(super) fn batches<'b>(
        &self,
        samples: Batch<'b>,
    ) -> impl Iterator<Item = (Batch<'b>, Step)> {
        let orders = samples.order.unwrap_or_default().chunks(self.batch_size);
        orders.zip(self.each).map(move |(order, &step)| {
            (Batch { dropout_key: Some(step.dropout_key), ..samples.with_order(order) }, step)
        })
    }
}
