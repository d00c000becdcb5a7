//! Runs a pass over a batch, on all threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::Cpu;
use super::memory::{Aligned, Shared};
use super::schedule::Schedule;
use super::stages::{Stage, share};
use super::tile::{Arrays, Partial, Program, Tile};
use super::tiling::{Span, Tiling};
use super::windows::Windows;
use crate::backend::Batch;
use crate::memory::ensure_available;
use crate::plan::ops::Pass;
use crate::{Plan, PlanSet, Result};

pub(super) struct Engine {
    /// One for each of the plans' shapes.
    pub programs: Vec<Program>,
    /// Each shard's gradient, one after another. A batch adds to them.
    pub gradients: Aligned,
    losses: Vec<f64>,
    pass: Pass,
    division: Division,
    /// That of the current batch.
    tiling: Tiling,
    /// Whether threads may take whole groups. If not, they share a single arena.
    takes_groups: bool,
    /// One for each thread, or for each group if those are fewer.
    arenas: Vec<Mutex<Aligned>>,
    /// One for each thread.
    scratches: Vec<Mutex<Aligned>>,
}

/// The groups of a batch, and the parts of each.
#[derive(Clone, Copy)]
struct Division {
    groups: usize,
    parts: usize,
}

impl Engine {
    pub fn new(cpu: &Cpu, plans: &PlanSet, pass: Pass, batch_size: usize) -> Result<Self> {
        let (packing, shares_graph) = (cpu.packing(plans.first()), plans.samples().is_none());
        let gradient = if pass == Pass::Training { packing.trainable() } else { 0 };
        let schedule = |plan: &Plan| {
            Schedule::new(plan, pass.ops(plan), &packing, batch_size, gradient, shares_graph)
        };
        let mut schedules: Vec<_> = plans.shapes().iter().map(schedule).collect();
        let typical = &schedules[typical_shape(plans, &schedules)];
        let division @ Division { groups, parts } =
            Division { groups: typical.groups, parts: typical.parts };
        let tiles = if shares_graph {
            batch_size.div_ceil(typical.tile_size(batch_size))
        } else {
            batch_size
        };
        schedules.iter_mut().for_each(|schedule| schedule.parts = parts);

        // Inference has no gradient, but a slice cannot be cut into empty chunks.
        let (shards, gradient) = (groups * parts, gradient.max(1));
        let threads = cpu.pool.current_num_threads();
        let takes_groups = division.keeps_busy(tiles, threads);
        let arenas = if takes_groups { threads.min(groups) } else { 1 };
        let [arena, scratch] = [Schedule::arena_values, Schedule::scratch_values]
            .map(|values| schedules.iter().map(values).max().unwrap_or(0));
        let own = plans.shapes().iter().zip(&schedules).map(|(plan, schedule)| {
            schedule.saved_values + schedule.tile_samples * Windows::values(pass.ops(plan))
        });
        let values = arenas * arena + threads * scratch + shards * gradient + own.sum::<usize>();
        ensure_available("this model on this graph", values * size_of::<f32>())?;

        let program = |(plan, schedule): (&Plan, Schedule)| Program {
            instructions: cpu.instructions,
            windows: Windows::new(pass.ops(plan), schedule.tile_samples),
            sample_values: [plan.input().elements(), plan.output().elements()],
            packing: packing.clone(),
            schedule,
        };
        let each =
            |count, values| (0..count).map(|_| Mutex::new(Aligned::zeroed(values))).collect();
        Ok(Self {
            programs: plans.shapes().iter().zip(schedules).map(program).collect(),
            gradients: Aligned::zeroed(shards * gradient),
            losses: vec![0.0; shards],
            pass,
            division,
            tiling: Tiling::default(),
            takes_groups,
            arenas: each(arenas, arena),
            scratches: each(threads, scratch),
        })
    }

    /// Cuts up the next batch, which has `size` samples.
    pub fn cut(&mut self, plans: &PlanSet, batch: Batch<'_>, size: usize) {
        let (programs, groups) = (&self.programs[..], self.division.groups);
        match plans.samples() {
            None => self.tiling.cut_evenly(&programs[0], size, groups),
            Some(_) => self.tiling.cut_by_graph((plans, programs, self.pass), batch, size, groups),
        }
    }

    /// Whether the batch is too small for a second thread.
    pub fn is_one_task(&self) -> bool {
        self.division.parts == 1 && self.tiling.count() <= 1
    }

    /// Runs the ops on the calling thread alone, and gives the batch's loss.
    pub fn run_here(&mut self, arrays: &Arrays<'_>) -> f64 {
        let work = Work { programs: &self.programs, tiling: &self.tiling, arrays };
        let shards = Shards::new(&mut self.gradients, &mut self.losses);
        for (group, shards) in shards.chunks(self.division.parts).enumerate() {
            let (arena, scratch) = (&mut lock(&self.arenas[0]), &mut lock(&self.scratches[0]));
            work.run_group(group, shards, arena, scratch);
        }
        self.take_loss()
    }

    /// Runs the ops and gives the batch's loss. Call it in the pool.
    pub fn run(&mut self, arrays: &Arrays<'_>) -> f64 {
        let work = Work { programs: &self.programs, tiling: &self.tiling, arrays };
        let shards = Shards::new(&mut self.gradients, &mut self.losses);
        let (Division { groups, parts }, threads) = (self.division, self.scratches.len());
        if self.takes_groups && self.division.keeps_busy(self.tiling.count(), threads) {
            shards.par_chunks(parts).enumerate().for_each(|(group, shards)| {
                let mut arena =
                    if groups < threads { lock(&self.arenas[group]) } else { own(&self.arenas) };
                work.run_group(group, shards, &mut arena, &mut own(&self.scratches));
            });
        } else {
            let arena = &mut lock(&self.arenas[0]);
            for (group, shards) in shards.chunks(parts).enumerate() {
                work.share_group(group, shards, arena, &self.scratches);
            }
        }
        self.take_loss()
    }

    fn take_loss(&mut self) -> f64 {
        self.losses.iter_mut().map(std::mem::take).sum()
    }
}

/// The shape that a batch is divided for: half of all the work is in samples no larger than it.
fn typical_shape(plans: &PlanSet, schedules: &[Schedule]) -> usize {
    let shape = |sample| plans.shape_of(plans.graph_of(sample));
    let mut shapes: Vec<_> = (0..plans.samples().unwrap_or(1)).map(shape).collect();
    shapes.sort_by_key(|&shape| schedules[shape].sample_work);
    let mut left = shapes.iter().map(|&shape| schedules[shape].sample_work).sum::<usize>() / 2;
    let median = shapes.into_iter().find(|&shape| {
        left = left.saturating_sub(schedules[shape].sample_work);
        left == 0
    });
    median.expect("all the work is more than half of it")
}

impl Division {
    /// Whether threads should take whole groups: if tiles cannot be shared, or if they then idle for
    /// at most a third of the time, which is about what sharing costs.
    fn keeps_busy(self, tiles: usize, threads: usize) -> bool {
        let groups = self.groups.min(tiles).max(1);
        let longest = (groups.div_ceil(threads) * tiles).div_ceil(groups);
        self.parts == 1 || 2 * longest * threads <= 3 * tiles
    }
}

/// One batch.
struct Work<'a> {
    programs: &'a [Program],
    tiling: &'a Tiling,
    arrays: &'a Arrays<'a>,
}

impl Work<'_> {
    /// One thread runs a group's tiles.
    fn run_group(
        &self,
        group: usize,
        mut shards: Shards<'_>,
        arena: &mut [f32],
        scratch: &mut [f32],
    ) {
        self.each_stage(group, arena, |tile, stage, slabs, parts| {
            for (part, shard) in shards.reborrow().chunks(1).take(parts).enumerate() {
                tile.run(stage, share(slabs, part, parts), scratch, &mut shard.partial());
            }
        });
    }

    /// All threads run each of a group's tiles together.
    fn share_group(
        &self,
        group: usize,
        mut shards: Shards<'_>,
        arena: &mut [f32],
        scratches: &[Mutex<Aligned>],
    ) {
        self.each_stage(group, arena, |tile, stage, slabs, parts| {
            shards.reborrow().par_chunks(1).take(parts).enumerate().for_each(|(part, shard)| {
                let slabs = share(slabs, part, parts);
                tile.run(stage, slabs, &mut own(scratches), &mut shard.partial());
            });
        });
    }

    /// Calls `run` with each stage of each tile of a group, its slabs, and the parts that have any.
    fn each_stage(
        &self,
        group: usize,
        arena: &mut [f32],
        mut run: impl FnMut(&Tile<'_>, &Stage, usize, usize),
    ) {
        let (arrays, places, arena) = (self.arrays, &self.tiling.places[..], Shared::new(arena));
        for Span { graph, shape, samples } in self.tiling.of_group(group) {
            let (program, supports) = (&self.programs[*shape], &arrays.supports[*graph][..]);
            let tile = Tile { program, supports, arrays, places, samples: samples.clone(), arena };
            for stage in &program.schedule.stages {
                let slabs = tile.slabs(stage).count();
                run(&tile, stage, slabs, program.schedule.parts.min(slabs));
            }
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
