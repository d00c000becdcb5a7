//! How far apart the rows of each buffer lie. Most are padded to whole vectors, but the sample
//! need not be, where only kernels that take any stride read it.

use crate::Plan;
use crate::plan::Packing;
use crate::plan::ops::{Activation, Buffer, Op, Source};

/// A sample of this many values is not worth copying.
const LARGE_VALUES: usize = 24 << 10;
/// With fewer rows, a tile of one sample would be too short.
const MANY_ROWS: usize = 192;

pub(super) struct BufferStrides {
    /// By buffer.
    strides: Vec<usize>,
    /// The sample, if ops read it where the caller has it. Its op, which comes first, is then left
    /// out, and a tile is one sample.
    pub in_place: Option<Buffer>,
}

impl BufferStrides {
    pub fn new(plan: &Plan, ops: &[Op], packing: &Packing) -> Self {
        let mut strides: Vec<_> =
            plan.buffers().iter().map(|buffer| packing.stride(buffer.columns)).collect();
        let unpadded = unpadded(ops).unwrap_or_default();
        for buffer in &unpadded {
            strides[buffer.id] = buffer.columns;
        }
        let is_large =
            |sample: Buffer| sample.rows >= MANY_ROWS && sample.elements() >= LARGE_VALUES;
        let in_place = match unpadded[..] {
            [sample] if is_large(sample) => Some(sample),
            _ => None,
        };
        Self { strides, in_place }
    }

    #[inline]
    pub fn of(&self, buffer: Buffer) -> usize {
        self.strides[buffer.id]
    }
}

/// The sample and, if it has one channel, its sparse products, provided that they meet nothing
/// else but as the left operand of a dense product, which is read value by value.
fn unpadded(ops: &[Op]) -> Option<Vec<Buffer>> {
    let (&Op::Map { source: Source::Sample, output: sample, .. }, rest) = ops.split_first()? else {
        return None;
    };
    let mut buffers = vec![sample];
    for op in rest {
        let uses = op.buffers().filter(|buffer| buffers.contains(buffer)).count();
        match *op {
            _ if uses == 0 => {}
            Op::Map { source: Source::Product { input, .. }, .. }
            | Op::WeightGradient { input, .. }
                if uses == 1 && buffers.contains(&input) => {}
            Op::Map { source: Source::Propagate { .. }, epilogue, output }
                if sample.columns == 1
                    && epilogue.activation == Activation::Identity
                    && uses == op.reads().count()
                    && !buffers.contains(&output) =>
            {
                buffers.push(output);
            }
            _ => return None,
        }
    }
    Some(buffers)
}
