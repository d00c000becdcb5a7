//! Launches a generated kernel.

use monograph_codegen::fused::Fused;

use super::arguments::{Batch, FusedArguments, Partials};
use super::work::Work;
use super::{Address, DeviceArray, Driver, Loaded, profiled};
use crate::Result;

pub(super) struct FusedKernel<D: Driver> {
    kernel: Loaded<D::Function>,
    samples: usize,
    /// The values in one block's partial gradient.
    gradient_size: usize,
    supports: DeviceArray<D, u32>,
    partials: DeviceArray<D>,
    _module: D::Module,
}

impl<D: Driver> FusedKernel<D> {
    /// Gives `None` if the driver cannot compile the source.
    pub fn load(driver: &D, fused: &Fused, gradient_size: usize) -> Result<Option<Self>> {
        let _range = profiled("load kernel");
        let Some(module) = driver.load(&fused.source)? else { return Ok(None) };
        Ok(Some(Self {
            kernel: driver.function(&module, &fused.entry)?,
            samples: fused.samples,
            gradient_size,
            supports: DeviceArray::copy_of(driver, "the graph", &fused.supports.words)?,
            partials: DeviceArray::empty(driver),
            _module: module,
        }))
    }

    pub fn work(&mut self, batch: Batch, weights: Address) -> Result<Work<D>> {
        // Every block must have a tile, or its partial gradient would stay unwritten.
        let blocks = (batch.size as usize).div_ceil(self.samples).min(self.kernel.resident_blocks);
        self.partials.reserve("the scratch space", blocks * self.gradient_size)?;
        let (supports, partials) = (self.supports.address(0), self.partials.address(0));
        let arguments = FusedArguments { batch, weights, supports, partials };
        Ok(Work {
            launches: vec![self.kernel.on([blocks, 1], arguments)],
            gradient: Partials::new(partials, blocks, self.gradient_size, self.gradient_size),
        })
    }
}
