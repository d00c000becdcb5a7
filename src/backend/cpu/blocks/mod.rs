//! Fixed blocks on the CPU, with the samples in the vector lanes.
//!
//! A *chunk* is a few vertices of one graph with the edges that they receive. It goes through a
//! whole pass an instruction at a time, and its values stay in cache. A *task* is a run of chunks
//! with partial totals of its own. Neither depends on the number of threads, so no sum does.

mod chunk;
mod rows;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use self::chunk::{Chunk, RegisterAllocation, Task};
use super::Cpu;
use super::kernels::Float;
use super::memory::{Aligned, Shared};
use crate::Result;
use crate::backend::runner::{BlockJob, OwnedJob, Runner, transpose};
use crate::memory::ensure_available;
use crate::plan::block::program::{Pass, Total};
use crate::plan::block::{Domain, Program};

/// The vertex values of a chunk. A few such registers fit in the L1 cache.
const CHUNK_VALUES: usize = 1024;
/// A chunk also ends when it has this many edges for each vertex that it may have.
const CHUNK_DEGREE: usize = 16;
const TASK_CHUNKS: usize = 8;
/// Below this many values, waking the threads costs more than a pass.
const PARALLEL_VALUES: usize = 128 << 10;
/// A few arrays of this size stay in the last cache, and need not be fetched ahead.
const CACHED_BYTES: usize = 4 << 20;

pub(super) struct CpuRunner<T> {
    cpu: Cpu,
    job: OwnedJob,
    program: Program,
    slots: Vec<Aligned<T>>,
    /// The chunks of each task, graph by graph.
    tasks: Vec<Vec<Chunk>>,
    /// A chunk with no vertices for each graph, for a pass on globals alone.
    graphs: Vec<Chunk>,
    allocations: Vec<RegisterAllocation>,
    /// Each thread's registers.
    scratch: Vec<Mutex<Aligned<T>>>,
    /// `[task, total, sample]`.
    partials: Aligned<T>,
    is_parallel: bool,
}

impl<T: Float> CpuRunner<T> {
    pub fn new(cpu: &Cpu, job: BlockJob<'_>) -> Result<Self> {
        let (program, topology) = (job.compile()?, job.topology);
        let graphs = 0..topology.rows(Domain::Globals);
        let mut tasks = Vec::new();
        for graph in graphs.clone() {
            tasks.extend(chunks(&job, graph).chunks(TASK_CHUNKS).map(<[_]>::to_vec));
        }
        let largest = |domain| {
            let rows = tasks.iter().flatten().map(|chunk: &Chunk| chunk.rows(domain).len());
            rows.max().unwrap_or(1)
        };
        let largest = [largest(Domain::Vertices), largest(Domain::Edges)];
        let array_values = topology.rows(Domain::Vertices).saturating_mul(job.samples);
        let is_cached = array_values <= CACHED_BYTES / size_of::<T>();
        let allocations: Vec<_> = program
            .passes
            .iter()
            .map(|pass| RegisterAllocation::new(pass, largest, job.samples, is_cached))
            .collect();

        let rows = topology.rows(Domain::Vertices) + topology.rows(Domain::Edges);
        let is_parallel = rows.saturating_mul(job.samples) > PARALLEL_VALUES;
        let threads = if is_parallel { cpu.pool.current_num_threads() } else { 1 };
        let scratch = allocations.iter().map(|allocation| allocation.scratch).max().unwrap_or(0);
        let partials =
            allocations.iter().map(|allocation| allocation.partials).max().unwrap_or(0).max(1);
        let lengths = || program.slots.iter().map(|&shape| job.length(shape));
        let values =
            lengths().fold(threads * scratch + tasks.len() * partials, usize::saturating_add);
        ensure_available("this block on this graph", values.saturating_mul(size_of::<T>()))?;

        Ok(Self {
            slots: lengths().map(Aligned::zeroed).collect(),
            graphs: graphs.map(|graph| Chunk { graph, vertices: 0..0, edges: 0..0 }).collect(),
            scratch: (0..threads).map(|_| Mutex::new(Aligned::zeroed(scratch))).collect(),
            partials: Aligned::zeroed(tasks.len() * partials),
            cpu: cpu.clone(),
            job: job.owned(),
            program,
            tasks,
            allocations,
            is_parallel,
        })
    }

    fn run_passes(&mut self) {
        let slots: Vec<_> = self.slots.iter_mut().map(|slot| Shared::new(slot)).collect();
        let stride = (self.partials.len() / self.tasks.len().max(1)).max(1);
        for (pass, allocation) in self.program.passes.iter().zip(&self.allocations) {
            let run = |thread: usize, chunks: &[Chunk], partials: &mut [T]| {
                let mut scratch =
                    self.scratch[thread].lock().unwrap_or_else(PoisonError::into_inner);
                let (job, slots, scratch) =
                    (&self.job.get(), &slots[..], Shared::new(&mut scratch));
                self.cpu.instructions.run(Task {
                    job,
                    pass,
                    allocation,
                    slots,
                    scratch,
                    chunks,
                    partials,
                });
            };
            if pass.domain == Domain::Globals {
                run(0, &self.graphs, &mut []);
            } else if self.is_parallel {
                let thread = || rayon::current_thread_index().expect("a pass runs in the pool");
                let tasks = self.tasks.par_iter().zip(self.partials.par_chunks_mut(stride));
                tasks.for_each(|(chunks, partials)| run(thread(), chunks, partials));
            } else {
                let tasks = self.tasks.iter().zip(self.partials.chunks_mut(stride));
                tasks.for_each(|(chunks, partials)| run(0, chunks, partials));
            }
            let graphs = self.tasks.iter().map(|chunks| chunks[0].graph);
            finish_totals(
                &self.job.get(),
                pass,
                allocation,
                &slots,
                graphs.zip(self.partials.chunks(stride)),
            );
        }
    }
}

impl<T: Float> Runner for CpuRunner<T> {
    fn write(&mut self, name: &str, values: &[f64]) -> Result<()> {
        let (slot, [_, width]) = self.job.get().locate(name, Some(values.len()))?;
        transpose(values, width, &mut self.slots[slot], T::nearest);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        match self.is_parallel {
            true => self.cpu.pool.clone().install(|| self.run_passes()),
            false => self.run_passes(),
        }
        self.program.swaps.iter().for_each(|&[a, b]| self.slots.swap(a, b));
        Ok(())
    }

    fn read(&self, name: &str) -> Result<Vec<f64>> {
        let (slot, [rows, width]) = self.job.get().locate(name, None)?;
        ensure_available("a block's attribute", rows * width * size_of::<f64>())?;
        let mut values = vec![0.0; rows * width];
        transpose(&self.slots[slot], rows, &mut values, Into::into);
        Ok(values)
    }
}

fn chunks(job: &BlockJob<'_>, graph: usize) -> Vec<Chunk> {
    let Range { mut start, end } = job.topology.rows_of(graph, Domain::Vertices);
    let (rows, offsets) = (CHUNK_VALUES.div_ceil(job.samples), job.topology.offsets());
    let mut chunks = Vec::new();
    while start < end {
        let most_edges = offsets[start] as usize + CHUNK_DEGREE * rows;
        let firsts = &offsets[start..end.min(start + rows)];
        let vertices = start..start + firsts.partition_point(|&edge| edge as usize <= most_edges);
        start = vertices.end;
        chunks.push(Chunk { graph, edges: job.topology.received_by(vertices.clone()), vertices });
    }
    chunks
}

/// Reduces the tasks' partial totals, in order. Each comes with its graph.
#[allow(unsafe_code)]
fn finish_totals<'a, T: Float>(
    job: &BlockJob<'_>,
    pass: &Pass,
    allocation: &RegisterAllocation,
    slots: &[Shared<'_, T>],
    partials: impl Iterator<Item = (usize, &'a [T])> + Clone,
) {
    for Total { instruction, reduction, over, slot } in pass.totals() {
        let [graphs, width] = job.extent(pass.instructions[instruction].shape);
        // SAFETY: the pass is over, so nothing else touches the slot.
        let totals = unsafe { slots[slot].write(0..graphs * width) };
        totals.fill(rows::neutral(reduction));
        for (graph, partials) in partials.clone() {
            let partial = &partials[allocation.partial_offsets[instruction]..][..width];
            rows::absorb(reduction, &mut totals[graph * width..][..width], partial);
        }
        let counts = (0..graphs).map(|graph| job.topology.rows_of(graph, over).len());
        rows::finish(reduction, counts, width, totals);
    }
}
