//! Runs a stage on a tile, block by block.

use std::ops::Range;

use super::InstructionSet;
use super::constants::Constants;
use super::heavy::Heavy;
use super::memory::{Aligned, Shared};
use super::operands::Block;
use super::schedule::Schedule;
use super::stages::{Blocks, Stage};
use crate::plan::Packing;
use crate::plan::ops::Weight;

/// What stays the same from batch to batch.
pub(super) struct Program<'a> {
    pub instructions: InstructionSet,
    pub schedule: Schedule<'a>,
    pub packing: Packing,
    pub constants: Constants<'a>,
    pub sample_values: usize,
}

impl Program<'_> {
    pub fn as_heavy(&self, weight: Weight) -> Option<Heavy> {
        Heavy::find(&self.schedule.heavy, weight)
    }
}

/// The samples of one step, and all that they meet. What the ops do not use may be empty.
pub(super) struct Batch<'a> {
    pub size: usize,
    /// The sample at each position of the batch; `None` takes them as they lie.
    pub order: Option<&'a [u32]>,
    pub inputs: &'a [f32],
    pub targets: &'a [f32],
    pub row_weights: &'a [f32],
    pub predictions: Shared<'a>,
    pub weights: &'a [f32],
    /// By weight, `[tap, output, input]` for those that a product takes transposed.
    pub transposed_weights: &'a [Aligned],
    /// The operands of the heavy weights' gradients.
    pub saved: Shared<'a>,
    pub dropout_key: u32,
}

/// One shard's part of a step's sums.
pub(super) struct Partial<'a> {
    pub gradient: &'a mut [f32],
    pub loss: &'a mut f64,
}

pub(super) struct Tile<'a> {
    pub program: &'a Program<'a>,
    pub batch: &'a Batch<'a>,
    /// Positions in the batch.
    pub samples: Range<usize>,
    pub arena: Shared<'a>,
}

impl Tile<'_> {
    pub fn blocks(&self, stage: &Stage<'_>) -> Blocks {
        stage.blocks(self.samples.len(), self.program.schedule.parts)
    }

    /// Calls that overlap in time must be for the same stage and for different blocks.
    pub fn run(
        &self,
        stage: &Stage<'_>,
        blocks: Range<usize>,
        scratch: &mut [f32],
        partial: &mut Partial<'_>,
    ) {
        let (scratch, all) = (Shared::new(scratch), self.blocks(stage));
        for (samples, in_sample) in blocks.map(|block| all.get(block)) {
            let first = samples.start * stage.rows + in_sample.start;
            let rows = first..first + samples.len() * in_sample.len();
            let block = Block { tile: self, samples, in_sample, rows, scratch };
            stage.calls.iter().for_each(|call| block.run(call, partial));
        }
    }
}
