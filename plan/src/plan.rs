//! A model lowered for one graph.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Tensor;
use crate::graph::Csr;
use crate::ops::{Buffer, Head, Op, Weight};

/// Everything a back end needs to run and train a model on one graph.
///
/// The parameters are one flat vector: the [`Tensor`]s, one after another.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) weights: Vec<Weight>,
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) supports: Vec<Csr>,
    pub(crate) inference: Vec<Op>,
    pub(crate) training: Vec<Op>,
}

impl Plan {
    /// The most parameters of a model.
    pub const MAX_PARAMETERS: usize = 1 << 28;
    /// The most values that one sample has in one buffer.
    pub const MAX_BUFFER_ELEMENTS: usize = 1 << 30;

    /// The ops that turn a sample into its prediction. The last one is [`Op::Emit`].
    ///
    /// They include dropout only for [`Loss::Upstream`](crate::ops::Loss::Upstream), where the
    /// caller's loss must see the same prediction as the backward pass.
    #[doc(hidden)]
    pub fn inference(&self) -> &[Op] {
        &self.inference
    }

    /// The forward ops, [`Op::Loss`], and the backward ops. An input gradient adds [`Op::Emit`].
    #[doc(hidden)]
    pub fn training(&self) -> &[Op] {
        &self.training
    }

    /// What its backward pass differentiates, and how far.
    pub fn head(&self) -> Head {
        let loss = self.training.iter().find_map(|op| match *op {
            Op::Loss { loss, .. } => Some(loss),
            _ => None,
        });
        let input_gradient = matches!(self.training.last(), Some(Op::Emit { .. }));
        Head { loss: loss.expect("a plan has a loss"), input_gradient }
    }

    /// The shape of a sample.
    pub fn input(&self) -> Buffer {
        self.buffers[0]
    }

    /// The shape of a prediction.
    pub fn output(&self) -> Buffer {
        self.inference[self.inference.len() - 1].subject()
    }

    /// The buffers that ops refer to.
    #[doc(hidden)]
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The weights that ops refer to.
    #[doc(hidden)]
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    /// The sparse matrices that ops refer to. No two are equal.
    #[doc(hidden)]
    pub fn supports(&self) -> &[Csr] {
        &self.supports
    }

    /// The trainable tensors.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// The number of parameters.
    pub fn parameters(&self) -> usize {
        self.tensors.last().map_or(0, |tensor| tensor.range.end)
    }

    /// Parameters to start training from.
    pub fn initial_parameters(&self, seed: u64) -> Vec<f32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut parameters = vec![0.0; self.parameters()];
        for tensor in &self.tensors {
            tensor.initialize(&mut parameters, &mut rng);
        }
        parameters
    }

    pub(crate) fn add_buffer(&mut self, rows: usize, columns: usize) -> Buffer {
        let buffer = Buffer { id: self.buffers.len(), rows, columns };
        self.buffers.push(buffer);
        buffer
    }

    /// The position of a matrix among the supports, which it joins unless it is one already.
    pub(crate) fn add_support(&mut self, matrix: Csr) -> usize {
        self.supports.iter().position(|known| *known == matrix).unwrap_or_else(|| {
            self.supports.push(matrix);
            self.supports.len() - 1
        })
    }
}
