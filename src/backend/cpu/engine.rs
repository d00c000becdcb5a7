//! Runs a list of ops over a batch, on all threads. It allocates only when it is made.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::Cpu;
use super::constants::Constants;
use super::memory::{Aligned, Shared};
use super::schedule::Schedule;
use super::stages::{Stage, share};
use super::tile::{Batch, Partial, Program, Tile};
use crate::memory::ensure_available;
use crate::plan::Packing;
use crate::plan::ops::Op;
use crate::{Plan, Result};

pub(super) struct Engine<'a> {
    pub program: Program<'a>,
    /// Each shard's gradient, one after another. A batch adds to them.
    pub gradients: Aligned,
    losses: Vec<f64>,
    /// Whether threads may take whole groups. If not, they share a single arena.
    takes_groups: bool,
    /// One for each thread, or for each group if those are fewer.
    arenas: Vec<Mutex<Aligned>>,
    /// One for each thread.
    scratches: Vec<Mutex<Aligned>>,
}

impl<'a> Engine<'a> {
    /// `weight_copies` counts the packed vectors that the caller goes on to allocate.
    pub fn new(
        cpu: &Cpu,
        plan: &'a Plan,
        ops: &'a [Op],
        batch_size: usize,
        weight_copies: usize,
    ) -> Result<Self> {
        let packing = Packing::staggered(plan, cpu.instructions.lanes());
        let trains = ops.iter().any(|op| matches!(op, Op::Loss { .. }));
        let gradient = if trains { packing.trainable() } else { 0 };
        let schedule = Schedule::new(plan, ops, &packing, batch_size, gradient);
        // Inference has no gradient, but a slice cannot be cut into empty chunks.
        let (shards, gradient) = (schedule.groups * schedule.parts, gradient.max(1));
        let threads = cpu.pool.current_num_threads();
        let takes_groups = keeps_busy(&schedule, batch_size, threads);
        let arenas = if takes_groups { threads.min(schedule.groups) } else { 1 };

        let values = arenas * schedule.arena_values()
            + threads * schedule.scratch_values()
            + shards * gradient
            + schedule.saved_values
            + weight_copies * packing.size()
            + Constants::values(plan, ops, schedule.tile_samples);
        ensure_available("this model on this graph", values * size_of::<f32>())?;

        let each =
            |count, values| (0..count).map(|_| Mutex::new(Aligned::zeroed(values))).collect();
        Ok(Self {
            takes_groups,
            arenas: each(arenas, schedule.arena_values()),
            scratches: each(threads, schedule.scratch_values()),
            gradients: Aligned::zeroed(shards * gradient),
            losses: vec![0.0; shards],
            program: Program {
                instructions: cpu.instructions,
                constants: Constants::new(plan, ops, schedule.tile_samples),
                sample_values: plan.input().elements(),
                packing,
                schedule,
            },
        })
    }

    /// Whether a batch is too small for a second thread.
    pub fn is_one_task(&self, batch_size: usize) -> bool {
        let schedule = &self.program.schedule;
        schedule.parts == 1 && schedule.tiles(batch_size).count() <= 1
    }

    /// Runs the ops on the calling thread alone, and gives the batch's loss.
    pub fn run_here(&mut self, batch: &Batch<'_>) -> f64 {
        let (program, shards) = (&self.program, Shards::new(&mut self.gradients, &mut self.losses));
        for (group, shards) in shards.chunks(program.schedule.parts).enumerate() {
            let (arena, scratch) = (&mut lock(&self.arenas[0]), &mut lock(&self.scratches[0]));
            run_group(program, batch, group, shards, arena, scratch);
        }
        self.take_loss()
    }

    /// Runs the ops and gives the batch's loss. Call it in the pool.
    pub fn run(&mut self, batch: &Batch<'_>) -> f64 {
        let (program, shards) = (&self.program, Shards::new(&mut self.gradients, &mut self.losses));
        let (schedule, threads) = (&program.schedule, self.scratches.len());
        if self.takes_groups && keeps_busy(schedule, batch.size, threads) {
            shards.par_chunks(schedule.parts).enumerate().for_each(|(group, shards)| {
                let mut arena = if schedule.groups < threads {
                    lock(&self.arenas[group])
                } else {
                    own(&self.arenas)
                };
                run_group(program, batch, group, shards, &mut arena, &mut own(&self.scratches));
            });
        } else {
            let arena = &mut lock(&self.arenas[0]);
            for (group, shards) in shards.chunks(schedule.parts).enumerate() {
                share_group(program, batch, group, shards, arena, &self.scratches);
            }
        }
        self.take_loss()
    }

    fn take_loss(&mut self) -> f64 {
        self.losses.iter_mut().map(std::mem::take).sum()
    }
}

/// Whether threads should take whole groups: if tiles cannot be shared, or if they then idle for at
/// most a third of the time, which is about what sharing costs.
fn keeps_busy(schedule: &Schedule<'_>, batch_size: usize, threads: usize) -> bool {
    let tiles = schedule.tiles(batch_size).count();
    let groups = schedule.groups.min(tiles).max(1);
    let longest = (groups.div_ceil(threads) * tiles).div_ceil(groups);
    schedule.parts == 1 || 2 * longest * threads <= 3 * tiles
}

/// One thread runs a group's tiles.
fn run_group(
    program: &Program<'_>,
    batch: &Batch<'_>,
    group: usize,
    mut shards: Shards<'_>,
    arena: &mut [f32],
    scratch: &mut [f32],
) {
    each_stage(program, batch, group, arena, |tile, stage, blocks, parts| {
        for (part, shard) in shards.reborrow().chunks(1).take(parts).enumerate() {
            tile.run(stage, share(blocks, part, parts), scratch, &mut shard.partial());
        }
    });
}

/// All threads run each of a group's tiles together.
fn share_group(
    program: &Program<'_>,
    batch: &Batch<'_>,
    group: usize,
    mut shards: Shards<'_>,
    arena: &mut [f32],
    scratches: &[Mutex<Aligned>],
) {
    each_stage(program, batch, group, arena, |tile, stage, blocks, parts| {
        shards.reborrow().par_chunks(1).take(parts).enumerate().for_each(|(part, shard)| {
            let blocks = share(blocks, part, parts);
            tile.run(stage, blocks, &mut own(scratches), &mut shard.partial());
        });
    });
}

/// Calls `run` with each stage of each tile of a group, its blocks, and the parts that have any.
fn each_stage(
    program: &Program<'_>,
    batch: &Batch<'_>,
    group: usize,
    arena: &mut [f32],
    mut run: impl FnMut(&Tile<'_>, &Stage<'_>, usize, usize),
) {
    let (schedule, arena) = (&program.schedule, Shared::new(arena));
    for samples in schedule.tiles(batch.size).of_group(group) {
        let tile = Tile { program, batch, samples, arena };
        for stage in &schedule.stages {
            let blocks = tile.blocks(stage).count();
            run(&tile, stage, blocks, schedule.parts.min(blocks));
        }
    }
}

/// The sums of some shards.
struct Shards<'a> {
    gradients: &'a mut [f32],
    losses: &'a mut [f64],
}

impl<'a> Shards<'a> {
    fn new(gradients: &'a mut [f32], losses: &'a mut [f64]) -> Self {
        Self { gradients, losses }
    }

    fn reborrow(&mut self) -> Shards<'_> {
        Shards::new(self.gradients, self.losses)
    }

    fn chunks(self, shards: usize) -> impl Iterator<Item = Self> {
        let values = self.gradients.len() / self.losses.len() * shards;
        let chunks = self.gradients.chunks_mut(values).zip(self.losses.chunks_mut(shards));
        chunks.map(|(gradients, losses)| Self { gradients, losses })
    }

    fn par_chunks(self, shards: usize) -> impl IndexedParallelIterator<Item = Self> {
        let values = self.gradients.len() / self.losses.len() * shards;
        let chunks = self.gradients.par_chunks_mut(values).zip(self.losses.par_chunks_mut(shards));
        chunks.map(|(gradients, losses)| Self { gradients, losses })
    }

    /// Those of a single shard.
    fn partial(self) -> Partial<'a> {
        Partial { gradient: self.gradients, loss: &mut self.losses[0] }
    }
}

/// The current thread's memory. No other thread asks for it, so the lock never waits.
fn own(memory: &[Mutex<Aligned>]) -> MutexGuard<'_, Aligned> {
    lock(&memory[rayon::current_thread_index().expect("the engine runs in its pool")])
}

fn lock(memory: &Mutex<Aligned>) -> MutexGuard<'_, Aligned> {
    memory.lock().unwrap_or_else(PoisonError::into_inner)
}
