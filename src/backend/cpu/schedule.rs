//! Cuts a batch into pieces of work.
//!
//! A *tile* is a few samples, with their rows stacked. It passes through the ops a *stage* at a
//! time, and through a stage one *block* of rows at a time. The tiles fall into *groups*, and each
//! stage's blocks into *parts*. A part of a group is a *shard*, with a gradient of its own. None
//! of these depends on the number of threads, so neither does the order of any sum.

use std::ops::Range;

use super::kernels::WINDOW;
use super::layout::Layout;
use super::memory::LINE_VALUES;
use crate::plan::Packing;
use crate::plan::ops::{Buffer, Op, Reach, Source};
use crate::plan::placement::Placement;
use crate::{Csr, Plan};

/// A tile of this many values, with its weights, stays in a core's L2 cache.
const TILE_VALUES: usize = 64 << 10;
/// Larger samples than this crowd the shared cache if many threads each hold their own.
const LARGE_SAMPLE_VALUES: usize = 512 << 10;
/// A few threads still may, up to this size. They then exchange no rows, which is slow between
/// cores that share no cache.
const HUGE_SAMPLE_VALUES: usize = 4 << 20;
const GROUPS_OF_LARGE_SAMPLES: usize = 4;
/// A batch of fewer samples than this leaves threads idle unless they share samples.
const FEW_SAMPLES: usize = 8;
/// A block is whole samples of at most so many rows in all, or so many rows of one sample.
const BLOCK_ROWS: usize = 8 * WINDOW;
const MAX_SHARDS: usize = 128;
/// Multiply-adds that are worth waking a thread for.
const SHARD_WORK: usize = 1 << 20;
/// Multiply-adds for each value of a shard's gradient that hide the cost of summing it.
const SHARD_WORK_PER_WEIGHT: usize = 1000;

pub(super) struct Schedule<'a> {
    /// Runs of ops within which no block reads a row that another block writes.
    pub stages: Vec<&'a [Op]>,
    pub tile_samples: usize,
    pub groups: usize,
    pub parts: usize,
    pub layout: Layout,
    /// By buffer: whether only one stage uses it, row by row. It then exists a block at a time.
    transient: Vec<bool>,
    /// The other buffers, in values for each sample of a tile.
    arena: Placement,
    /// The transient buffers, in values for each row of a block.
    scratch: Placement,
}

/// Where a buffer's rows are.
pub(super) enum Home {
    /// A tile's rows start at this offset in the arena.
    Arena(usize),
    /// The current block's rows start at this offset in the thread's scratch.
    Scratch(usize),
}

impl<'a> Schedule<'a> {
    /// `gradient` counts the values that each shard sums into: none for inference.
    pub fn new(
        plan: &Plan,
        ops: &'a [Op],
        packing: &Packing,
        batch_size: usize,
        gradient: usize,
    ) -> Self {
        let layout = Layout::new(plan, ops, packing);
        let in_place = layout.in_place;
        let ops = if in_place.is_some() { &ops[1..] } else { ops };
        let stages = stages(ops);
        let transient = transient_buffers(plan, &stages);
        let stride = |buffer: Buffer, if_transient: bool| {
            let is_here = Some(buffer) != in_place && transient[buffer.id] == if_transient;
            if is_here { layout.stride(buffer) } else { 0 }
        };
        let arena = Placement::new(stages.iter().copied(), |buffer| {
            (buffer.rows * stride(buffer, false)).next_multiple_of(LINE_VALUES)
        });
        let scratch = Placement::new(ops.chunks(1), |buffer| stride(buffer, true));

        let sample_values = (arena.size() + in_place.map_or(0, Buffer::elements)).max(1);
        let most_samples = if in_place.is_some() { 1 } else { batch_size };
        let sample_work: usize = ops.iter().map(|op| work(op, plan.supports(), packing)).sum();
        let worthwhile_shards = |samples: usize| {
            let work = sample_work.saturating_mul(samples);
            // Two shards always pay, however large the weights.
            let hidden = (work / (SHARD_WORK_PER_WEIGHT * gradient).max(1)).max(2);
            1 << (work / SHARD_WORK).min(hidden).clamp(1, MAX_SHARDS).ilog2()
        };

        let most_groups = match sample_values {
            ..=LARGE_SAMPLE_VALUES => worthwhile_shards(batch_size),
            ..=HUGE_SAMPLE_VALUES => GROUPS_OF_LARGE_SAMPLES,
            _ => 1,
        };
        let groups = most_groups.min(batch_size);
        // Parts cost inference nothing, and a later batch may be a single sample.
        let has_parts =
            sample_values > LARGE_SAMPLE_VALUES || batch_size < FEW_SAMPLES || gradient == 0;
        let blocks = plan.buffers().iter().map(|buffer| buffer.rows / BLOCK_ROWS).max();
        let parts =
            if has_parts { worthwhile_shards(1).min(blocks.unwrap_or(0)).max(1) } else { 1 };

        // Large weights leave the cache on every tile, so more samples must share the cost.
        let values = TILE_VALUES.max(packing.trainable()).min(LARGE_SAMPLE_VALUES);
        let samples = (values / sample_values).clamp(1, most_samples.div_ceil(groups));
        let in_block = (BLOCK_ROWS / plan.input().rows).clamp(1, samples);
        let tile_samples = samples - samples % in_block;
        Self { stages, tile_samples, groups, parts, layout, transient, arena, scratch }
    }

    pub fn arena_values(&self) -> usize {
        self.arena.size() * self.tile_samples
    }

    pub fn scratch_values(&self) -> usize {
        self.scratch.size() * BLOCK_ROWS
    }

    #[inline]
    pub fn home(&self, buffer: Buffer) -> Home {
        if self.transient[buffer.id] {
            Home::Scratch(self.scratch.offset(buffer) * BLOCK_ROWS)
        } else {
            Home::Arena(self.arena.offset(buffer) * self.tile_samples)
        }
    }

    /// The samples of each tile in one group of a batch.
    pub fn tiles(
        &self,
        batch_size: usize,
        group: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = self.tile_samples;
        share(batch_size.div_ceil(size), group, self.groups)
            .map(move |tile| piece(tile, size, batch_size))
    }
}

/// The blocks of one stage of a tile.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub samples: usize,
    /// Of one sample.
    pub rows: usize,
}

impl Blocks {
    pub fn count(self) -> usize {
        match BLOCK_ROWS / self.rows {
            0 => self.samples * self.rows.div_ceil(BLOCK_ROWS),
            together => self.samples.div_ceil(together),
        }
    }

    /// A block's samples, and its rows in each of them.
    pub fn get(self, block: usize) -> (Range<usize>, Range<usize>) {
        match BLOCK_ROWS / self.rows {
            0 => {
                let in_sample = self.rows.div_ceil(BLOCK_ROWS);
                let sample = block / in_sample;
                (sample..sample + 1, piece(block % in_sample, BLOCK_ROWS, self.rows))
            }
            together => (piece(block, together, self.samples), 0..self.rows),
        }
    }
}

/// One of `shares` nearly equal shares of some items.
pub(super) fn share(items: usize, index: usize, shares: usize) -> Range<usize> {
    items * index / shares..items * (index + 1) / shares
}

/// One of the pieces of `size` that some items are cut into.
fn piece(index: usize, size: usize, items: usize) -> Range<usize> {
    index * size..items.min((index + 1) * size)
}

fn stages(ops: &[Op]) -> Vec<&[Op]> {
    let reads_across = |reader: &Op, writer: &Op| {
        reader
            .reads()
            .any(|(buffer, reach)| reach == Reach::AnyRow && writer.writes() == Some(buffer))
    };
    let interleave = |a: &Op, b: &Op| {
        a.subject().rows == b.subject().rows && !reads_across(a, b) && !reads_across(b, a)
    };
    let mut stages = Vec::new();
    let mut start = 0;
    for (index, op) in ops.iter().enumerate() {
        if !ops[start..index].iter().all(|earlier| interleave(earlier, op)) {
            stages.push(&ops[start..index]);
            start = index;
        }
    }
    stages.push(&ops[start..]);
    stages
}

/// A read across rows is never in its writer's stage, so one stage implies row by row.
fn transient_buffers(plan: &Plan, stages: &[&[Op]]) -> Vec<bool> {
    let mut first_stage = vec![None; plan.buffers().len()];
    let mut transient = vec![true; plan.buffers().len()];
    for (index, stage) in stages.iter().enumerate() {
        for buffer in stage.iter().flat_map(Op::buffers) {
            transient[buffer.id] &= *first_stage[buffer.id].get_or_insert(index) == index;
        }
    }
    transient
}

/// An op's cost for one sample, in multiply-adds of a dense product.
fn work(op: &Op, supports: &[Csr], packing: &Packing) -> usize {
    /// What moving a value costs, where nothing reuses it from a register.
    const MOVE: usize = 2;
    let subject = op.subject();
    let per_column = match *op {
        Op::Map { source: Source::Product { input, weight, .. }, .. }
        | Op::WeightGradient { input, weight, .. } => subject.rows * weight.taps * input.columns,
        Op::Map {
            source: Source::Propagate { support, .. } | Source::Extreme { support, .. },
            ..
        } => MOVE * supports[support].nonzeros(),
        _ => 0,
    };
    (per_column + MOVE * subject.rows) * packing.stride(subject.columns)
}
