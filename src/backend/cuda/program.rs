//! A pass of a plan on the device, by the path that suits it.

use monograph_codegen::fused::{Fused, Pass};

use super::arguments::Batch;
use super::fused::FusedKernel;
use super::op_by_op::{OpByOp, Workspace};
use super::work::{Work, gradient_size};
use super::{Address, Cuda, Driver, Path};
use crate::{Error, Plan, Result};

/// Kernels count the samples of a batch in 32 bits, with room to step past its end.
pub(super) const MAX_BATCH: usize = 1 << 30;

pub(super) fn check_batch(samples: usize) -> Result<()> {
    if samples > MAX_BATCH {
        return Err(Error::Invalid(format!("a GPU takes at most {MAX_BATCH} samples at once")));
    }
    Ok(())
}

pub(super) enum Program<D: Driver> {
    Fused(FusedKernel<D>),
    OpByOp(Box<OpByOp<D>>),
}

impl<D: Driver> Program<D> {
    pub fn new(cuda: &Cuda<D>, plan: &Plan, pass: Pass) -> Result<Self> {
        match Self::fuse(cuda, plan, pass)? {
            Ok(kernel) => Ok(Self::Fused(kernel)),
            Err(cause) if cuda.options.path == Path::Fused => {
                Err(Error::Invalid(format!("the model cannot be fused: {cause}")))
            }
            Err(_) => {
                let specialise = cuda.options.path != Path::Precompiled
                    && cuda.driver().properties().missing_compiler.is_none();
                let workspace = Workspace::new(cuda.driver());
                Ok(Self::OpByOp(OpByOp::new(cuda, plan, pass, specialise, workspace)?.into()))
            }
        }
    }

    /// For a plan that runs once. It compiles nothing, and takes over the memory of the `last` such.
    pub fn transient(cuda: &Cuda<D>, plan: &Plan, pass: Pass, last: Option<Self>) -> Result<Self> {
        let workspace = match last {
            Some(Self::OpByOp(last)) => last.workspace,
            _ => Workspace::new(cuda.driver()),
        };
        Ok(Self::OpByOp(OpByOp::new(cuda, plan, pass, false, workspace)?.into()))
    }

    /// The inner error is a reason to go op by op.
    fn fuse(
        cuda: &Cuda<D>,
        plan: &Plan,
        pass: Pass,
    ) -> Result<std::result::Result<FusedKernel<D>, String>> {
        let (options, properties) = (cuda.options, cuda.driver().properties());
        if matches!(options.path, Path::OpByOp | Path::Precompiled) {
            return Ok(Err("it was not asked for".to_owned()));
        }
        match Fused::new(plan, pass, properties.target, options.precision, options.tuning) {
            Ok(fused) => Ok(FusedKernel::load(cuda.driver(), &fused, gradient_size(plan, pass))?
                .ok_or_else(|| properties.missing_compiler.clone().unwrap_or_default())),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Allocates what the batch needs, which may move memory that earlier work refers to. A batch
    /// that is no larger than an earlier one moves nothing.
    pub fn work(&mut self, batch: Batch, weights: Address) -> Result<Work<D>> {
        match self {
            Self::Fused(kernel) => kernel.work(batch, weights),
            Self::OpByOp(stages) => stages.work(batch, weights),
        }
    }
}
