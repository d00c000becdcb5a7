//! Runs a plan as a launch for each stage, with activations in global memory.
//!
//! A batch goes through in chunks of as many samples as the workspace holds, and the chunks'
//! gradients are added up in order.

mod chunk;
mod shares;

use monograph_codegen::QUAD;
use monograph_codegen::fused::Pass;
use monograph_codegen::stages::{Memory, Stage, Staged};

use self::chunk::Chunk;
use self::shares::Shares;
use super::arguments::{Batch, Partials};
use super::work::{Work, gradient_size};
use super::{Address, Cuda, DeviceArray, Driver, Loaded, profiled};
use crate::plan::Packing;
use crate::plan::placement::Placement;
use crate::{Plan, Result};

/// The floats in a cache line, at which each buffer starts.
const LINE: usize = 32;

pub(super) struct OpByOp<D: Driver> {
    cuda: Cuda<D>,
    staged: Staged,
    /// One for each stage.
    kernels: Vec<Loaded<D::Function>>,
    sample_values: usize,
    /// The most samples of a chunk.
    most_samples: usize,
    /// The samples that the placement has room for.
    capacity: usize,
    placement: Placement,
    packing: Packing,
    gradient_size: usize,
    pub workspace: Workspace<D>,
    _module: Option<D::Module>,
}

/// Arrays that only grow.
pub(super) struct Workspace<D: Driver> {
    activations: DeviceArray<D>,
    /// The sums of hubs' segments, and the partial gradients, of one stage.
    segments: DeviceArray<D>,
    scratch: DeviceArray<D>,
    gradient: DeviceArray<D>,
    /// The plan's supports.
    words: DeviceArray<D, u32>,
}

impl<D: Driver> Workspace<D> {
    pub fn new(driver: &D) -> Self {
        let [activations, segments, scratch, gradient] =
            [(); 4].map(|()| DeviceArray::empty(driver));
        Self { activations, segments, scratch, gradient, words: DeviceArray::empty(driver) }
    }
}

impl<D: Driver> OpByOp<D> {
    /// If it may `specialise`, large stages get kernels that are compiled for their shapes.
    pub fn new(
        cuda: &Cuda<D>,
        plan: &Plan,
        pass: Pass,
        specialise: bool,
        mut workspace: Workspace<D>,
    ) -> Result<Self> {
        let (driver, gradient_size) = (cuda.driver(), gradient_size(plan, pass));
        let mut staged = Staged::new(plan, pass, cuda.options.precision, specialise);
        let module = staged.source.as_deref().map(|source| {
            let _range = profiled("load kernel");
            Ok::<_, crate::Error>(driver.load(source)?.expect("the driver has a compiler"))
        });
        let module = module.transpose()?;
        let kernel =
            |(stage, entry): (&Stage, &Option<_>)| match module.as_ref().zip(entry.as_ref()) {
                Some((module, entry)) => driver.function(module, entry),
                None => Ok(cuda.kernel(stage.kernel())),
            };
        let placement = staged.place(|values| values);
        workspace.words.hold("the graph", &std::mem::take(&mut staged.supports.words))?;
        workspace.gradient.reserve("the gradient", gradient_size)?;
        Ok(Self {
            cuda: cuda.clone(),
            kernels: staged
                .stages
                .iter()
                .zip(&staged.entries)
                .map(kernel)
                .collect::<Result<_>>()?,
            sample_values: plan.input().elements(),
            most_samples: cuda.samples_in_workspace(placement.size() + staged.segment_values()),
            capacity: 0,
            placement,
            packing: Packing::new(plan, QUAD),
            gradient_size,
            workspace,
            staged,
            _module: module,
        })
    }

    pub fn work(&mut self, batch: Batch, weights: Address) -> Result<Work<D>> {
        let size = batch.size as usize;
        self.reserve(size.min(self.most_samples))?;
        let (gradient, mut launches) = (self.workspace.gradient.address(0), Vec::new());
        for first in (0..size).step_by(self.most_samples) {
            let memory = Memory {
                samples: self.most_samples.min(size - first),
                buffers: &|buffer| {
                    self.workspace.activations.address(self.placement.offset(buffer))
                },
                weights,
                packing: &self.packing,
                words: self.workspace.words.address(0),
                supports: &self.staged.supports.layouts,
                segments: self.workspace.segments.address(0),
                scratch: self.workspace.scratch.address(0),
            };
            let batch = Batch { first: first as i32, ..batch };
            let chunk = Chunk {
                cuda: &self.cuda,
                memory,
                batch,
                gradient,
                sample_values: self.sample_values,
            };
            launches
                .extend(self.stages().flat_map(|(stage, kernel)| chunk.launches(stage, kernel)));
        }
        let values = self.gradient_size;
        Ok(Work { launches, gradient: Partials::new(gradient, 1, values, values) })
    }

    fn stages(&self) -> impl Iterator<Item = (&Stage, Loaded<D::Function>)> {
        self.staged.stages.iter().zip(self.kernels.iter().copied())
    }

    fn reserve(&mut self, samples: usize) -> Result<()> {
        if samples <= self.capacity {
            return Ok(());
        }
        let needs =
            self.stages().map(|(stage, kernel)| Shares::of(stage, kernel.resident_blocks, samples));
        let scratch = needs.map(|shares| shares.scratch).max().unwrap_or(0);
        self.capacity = 0;
        self.placement = self.staged.place(|values| (samples * values).next_multiple_of(LINE));
        self.workspace.activations.reserve("the workspace", self.placement.size())?;
        self.workspace.segments.reserve("the workspace", samples * self.staged.segment_values())?;
        self.workspace.scratch.reserve("the scratch space", scratch)?;
        self.capacity = samples;
        Ok(())
    }
}
