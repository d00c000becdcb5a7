//! Deferred gradients, for weights that are far larger than what a batch multiplies them by, as after
//! `flatten`.
//!
//! Moving such a weight between cores costs more than its arithmetic. So it is never transposed,
//! and no shard sums its gradient: tiles save their operands, and whichever thread updates a piece
//! of the weight computes that piece's gradient first.

use std::ops::Range;

use super::kernels::{Matrix, WeightGradient};
use super::strides::BufferStrides;
use crate::plan::Packing;
use crate::plan::ops::{Op, Weight};

/// The most rows that a whole batch multiplies a deferred weight by.
const MOST_ROWS: usize = 128;
/// The fewest inputs, and the fewest outputs, of a deferred weight.
const SHORTEST_SIDE: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Deferred {
    pub weight: Weight,
    /// Of one sample.
    pub rows: usize,
    /// Where the inputs and their gradients start among the saved operands, and their strides.
    operands: [(usize, usize); 2],
}

impl Deferred {
    /// The deferred weights of some ops, and the values that their saved operands take.
    pub fn all(ops: &[Op], strides: &BufferStrides, batch_size: usize) -> (Vec<Self>, usize) {
        let (mut all, mut values) = (Vec::new(), 0);
        for op in ops {
            if let Op::WeightGradient { input, gradient, weight, window: None } = *op
                && input.rows.saturating_mul(batch_size) <= MOST_ROWS
                && weight.inputs.min(weight.outputs) >= SHORTEST_SIDE
            {
                let operands = [input, gradient].map(|operand| {
                    let (first, stride) = (values, strides.of(operand));
                    // A spare row lets a matrix start at any column.
                    values += ((batch_size * input.rows + 1) * stride)
                        .next_multiple_of(Packing::LINE_VALUES);
                    (first, stride)
                });
                all.push(Self { weight, rows: input.rows, operands });
            }
        }
        (all, values)
    }

    pub fn find(all: &[Self], weight: Weight) -> Option<Self> {
        all.iter().copied().find(|deferred| deferred.weight == weight)
    }

    /// Where some of the batch's input rows are saved, and where their gradients are.
    pub fn places(self, rows: Range<usize>) -> [Range<usize>; 2] {
        self.operands.map(|(first, stride)| first + rows.start * stride..first + rows.end * stride)
    }

    /// The kernel that adds the gradient of the weight's rows from `first` on to `sums`.
    pub fn gradient<'a>(
        self,
        saved: &'a [f32],
        batch_size: usize,
        first: usize,
        sums: &'a mut [f32],
    ) -> WeightGradient<'a> {
        let [(_, input_stride), (_, stride)] = self.operands;
        let [inputs, gradients] = self.places(0..batch_size * self.rows);
        let inputs = &saved[inputs.start + first..inputs.end + first];
        WeightGradient {
            input: Matrix::new(inputs, sums.len() / stride, input_stride),
            taps: None,
            gradient: Matrix::new(&saved[gradients], self.weight.outputs, stride),
            sums,
        }
    }
}
