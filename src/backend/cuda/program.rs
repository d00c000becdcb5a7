//! A pass of a plan on the device: its weights, and the path that it takes.

use monograph_codegen::QUAD;
use monograph_codegen::fused::{Fused, Pass};

use super::arguments::{Batch, Partials};
use super::fused::FusedKernel;
use super::op_by_op::OpByOp;
use super::{Cuda, DeviceArray, Driver, Launch, Path};
use crate::plan::Packing;
use crate::{Error, Plan, Result};

/// Kernels count the samples of a batch in 32 bits, with room to step past its end.
pub(super) const MAX_BATCH: usize = 1 << 30;

pub(super) fn check_batch(samples: usize) -> Result<()> {
    if samples > MAX_BATCH {
        return Err(Error::Invalid(format!("a GPU takes at most {MAX_BATCH} samples at once")));
    }
    Ok(())
}

/// The launches that take one batch through a pass.
pub(super) struct Work<D: Driver> {
    pub launches: Vec<Launch<D::Function>>,
    /// Where training leaves the packed gradient, followed by a quad with the loss.
    pub gradient: Partials,
}

pub(super) struct Program<D: Driver> {
    pub packing: Packing,
    pub weights: DeviceArray<D>,
    kernels: Kernels<D>,
}

enum Kernels<D: Driver> {
    Fused(FusedKernel<D>),
    OpByOp(Box<OpByOp<D>>),
}

impl<D: Driver> Program<D> {
    pub fn new(cuda: &Cuda<D>, plan: &Plan, pass: Pass, parameters: &[f32]) -> Result<Self> {
        let packing = Packing::new(plan, QUAD);
        let weights = DeviceArray::copy_of(cuda.driver(), "the model", &packing.pack(parameters))?;
        let gradient_size = if pass == Pass::Training { packing.trainable() + QUAD } else { 0 };
        let kernels = match Self::fuse(cuda, plan, pass, gradient_size)? {
            Ok(kernel) => Kernels::Fused(kernel),
            Err(cause) if cuda.options.path == Path::Fused => {
                return Err(Error::Invalid(format!("the model cannot be fused: {cause}")));
            }
            Err(_) => Kernels::OpByOp(Box::new(OpByOp::new(cuda, plan, pass, gradient_size)?)),
        };
        Ok(Self { packing, weights, kernels })
    }

    /// The inner error is a reason to go op by op.
    fn fuse(
        cuda: &Cuda<D>,
        plan: &Plan,
        pass: Pass,
        gradient_size: usize,
    ) -> Result<std::result::Result<FusedKernel<D>, String>> {
        let (options, properties) = (cuda.options, cuda.driver().properties());
        if matches!(options.path, Path::OpByOp | Path::Precompiled) {
            return Ok(Err("it was not asked for".to_owned()));
        }
        match Fused::new(plan, pass, properties.target, options.precision, options.tuning) {
            Ok(fused) => Ok(FusedKernel::load(cuda.driver(), &fused, gradient_size)?
                .ok_or_else(|| properties.missing_compiler.clone().unwrap_or_default())),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Allocates what the batch needs, which may move memory that earlier work refers to. A batch
    /// that is no larger than an earlier one moves nothing.
    pub fn work(&mut self, batch: Batch) -> Result<Work<D>> {
        let weights = self.weights.address(0);
        match &mut self.kernels {
            Kernels::Fused(kernel) => kernel.work(batch, weights),
            Kernels::OpByOp(stages) => stages.work(batch, weights, &self.packing),
        }
    }
}
