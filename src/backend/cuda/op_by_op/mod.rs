//! Runs a plan as launches of the library's kernels, with activations in global memory.
//!
//! A batch goes through in chunks of as many samples as the workspace holds, and the chunks'
//! gradients are added up in order.

mod chunk;
mod shares;

use monograph_codegen::QUAD;
use monograph_codegen::fused::Pass;
use monograph_codegen::stages::{Stage, stages};
use monograph_codegen::supports::Supports;

use self::chunk::Chunk;
use self::shares::Shares;
use super::arguments::{Batch, Partials, Sparse};
use super::program::Work;
use super::{Address, Cuda, DeviceArray, Driver};
use crate::plan::Packing;
use crate::plan::ops::{Buffer, Op};
use crate::plan::placement::Placement;
use crate::{Plan, Result};

/// The floats in a cache line, at which each buffer starts.
const LINE: usize = 32;

pub(super) struct OpByOp<'a, D: Driver> {
    cuda: &'a Cuda<D>,
    ops: &'a [Op],
    stages: Vec<Stage>,
    supports: Vec<Sparse>,
    sample_values: usize,
    /// The most samples of a chunk.
    most_samples: usize,
    /// The samples that the placement has room for.
    capacity: usize,
    placement: Placement,
    activations: DeviceArray<'a, D>,
    /// The partial gradients of one stage.
    scratch: DeviceArray<'a, D>,
    gradient: DeviceArray<'a, D>,
    _words: DeviceArray<'a, D, u32>,
}

impl<'a, D: Driver> OpByOp<'a, D> {
    pub fn new(
        cuda: &'a Cuda<D>,
        plan: &'a Plan,
        pass: Pass,
        gradient_size: usize,
    ) -> Result<Self> {
        let (driver, ops) = (cuda.driver(), pass.ops(plan));
        let stages = stages(ops, cuda.options.precision);
        let placement = place(ops, &stages, padded_size);
        let supports = Supports::wide(plan.supports());
        let words = DeviceArray::copy_of(driver, "the graph", &supports.words)?;
        let sparse = |layout| Sparse::new(layout, words.address(0));
        Ok(Self {
            cuda,
            ops,
            stages,
            supports: supports.layouts.iter().map(sparse).collect(),
            sample_values: plan.input().elements(),
            most_samples: cuda.samples_in_workspace(placement.size()),
            capacity: 0,
            placement,
            activations: DeviceArray::empty(driver),
            scratch: DeviceArray::empty(driver),
            gradient: DeviceArray::new(driver, "the gradient", gradient_size)?,
            _words: words,
        })
    }

    pub fn work(&mut self, batch: Batch, weights: Address, packing: &Packing) -> Result<Work<D>> {
        let size = batch.size as usize;
        self.reserve(size.min(self.most_samples))?;
        let mut launches = Vec::new();
        for first in (0..size).step_by(self.most_samples) {
            let samples = self.most_samples.min(size - first);
            let batch = Batch { first: first as i32, ..batch };
            let chunk = Chunk { memory: self, batch, samples, weights, packing };
            launches.extend(self.stages.iter().flat_map(|stage| chunk.launches(stage)));
        }
        let values = self.gradient.length();
        Ok(Work { launches, gradient: Partials::new(self.gradient.address(0), 1, values, values) })
    }

    fn reserve(&mut self, samples: usize) -> Result<()> {
        if samples <= self.capacity {
            return Ok(());
        }
        let size = |buffer| (samples * padded_size(buffer)).next_multiple_of(LINE);
        let needs = self.stages.iter().map(|stage| Shares::of(self.cuda, stage, samples));
        let scratch = needs.map(|shares| shares.scratch).max().unwrap_or(0);
        (self.capacity, self.placement) = (0, place(self.ops, &self.stages, size));
        self.activations.reserve("the workspace", self.placement.size())?;
        self.scratch.reserve("the scratch space", scratch)?;
        self.capacity = samples;
        Ok(())
    }
}

fn padded_size(buffer: Buffer) -> usize {
    buffer.rows * buffer.columns.next_multiple_of(QUAD)
}

fn place(ops: &[Op], stages: &[Stage], size: impl Fn(Buffer) -> usize) -> Placement {
    let elided: Vec<_> = stages.iter().filter_map(Stage::elided).collect();
    let phases = stages.iter().map(|stage| &ops[stage.ops.clone()]);
    Placement::new(phases, |buffer| if elided.contains(&buffer) { 0 } else { size(buffer) })
}
