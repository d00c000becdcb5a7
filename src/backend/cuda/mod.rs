//! The CUDA back end.
//!
//! A plan runs as one generated kernel where a sample fits in shared memory (`fused`), and
//! otherwise as a launch for each layer (`op_by_op`). All launch code is generic over a [`Driver`]
//! and is part of every build. Only `Gpu`, the real driver, needs the `cuda` feature.
//!
//! Besides [`Backend`], [`Cuda`] has [`Cuda::matrix`] and [`Cuda::resident_predictor`] for data
//! that is already on the device. They neither copy nor wait.
#![expect(unsafe_code, reason = "kernels and copies work on raw addresses")]

mod blocks;
mod driver;
mod fused;
#[cfg(feature = "cuda")]
mod gpu;
mod memory;
mod op_by_op;
mod predictor;
mod program;
mod spmm;
mod trainer;

use std::collections::HashMap;
use std::sync::Arc;

pub use driver::{Address, Driver, Launch, Loaded, Properties};
#[cfg(feature = "cuda")]
pub use gpu::{Compiler, Gpu};
pub use memory::DeviceArray;
pub use monograph_codegen as codegen;
pub use monograph_codegen::Precision;
use monograph_codegen::arguments;
pub use monograph_codegen::fused::Tuning;
use monograph_codegen::library::{self, Kernel};
pub use predictor::CudaPredictor;
pub use spmm::DeviceMatrix;

use self::blocks::CudaRunner;
use self::trainer::CudaTrainer;
use super::{
    Backend, BlockJob, Optimizer, Predictor, Runner, Scalar, State, Trainer, TrainingSet, shapes,
};
use crate::{Csr, Error, Plan, Result};

/// How a plan runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Path {
    /// Fused where that is possible.
    #[default]
    Auto,
    /// As one kernel. A plan that does not fit is refused.
    Fused,
    /// A launch for each layer. With a compiler, large samples get kernels for their shapes.
    OpByOp,
    /// A launch for each layer, of the kernels that the build compiled.
    Precompiled,
}

/// The settings of a [`Cuda`] back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The arithmetic of dense products.
    pub precision: Precision,
    /// How plans run.
    pub path: Path,
    /// The shape of fused kernels.
    pub tuning: Tuning,
    /// The most bytes of activations, or of copies of the caller's arrays, that are on the device
    /// at once. A larger batch goes in chunks, each of at least one sample.
    pub workspace_bytes: u32,
}

impl Default for Options {
    fn default() -> Self {
        let (precision, path, tuning) = Default::default();
        Self { precision, path, tuning, workspace_bytes: 2 << 30 }
    }
}

/// A GPU with the library of kernels loaded. Clones share both, and have options of their own.
#[derive(Clone)]
pub struct Cuda<D: Driver> {
    /// The settings of the predictors and trainers that are made from now on.
    pub options: Options,
    /// Dropped before the driver, as it must be.
    library: Arc<Library<D>>,
    driver: D,
}

/// The kernels that the build compiled for every plan.
struct Library<D: Driver> {
    kernels: HashMap<Kernel, Loaded<D::Function>>,
    _module: D::Module,
}

impl<D: Driver> Cuda<D> {
    /// Loads the library.
    pub fn new(driver: D, options: Options) -> Result<Self> {
        let missing = || Error::Device("this build lacks its library of kernels".to_owned());
        let module = driver.load(&library::source())?.ok_or_else(missing)?;
        let find = |kernel: Kernel| Ok((kernel, driver.function(&module, &kernel.entry())?));
        let kernels = Kernel::all().map(find).collect::<Result<_>>()?;
        Ok(Self { options, library: Arc::new(Library { kernels, _module: module }), driver })
    }

    /// The driver, for making a [`DeviceArray`] or sharing its stream.
    pub fn driver(&self) -> &D {
        &self.driver
    }

    /// Moves a sparse matrix to the device.
    pub fn matrix(&self, matrix: &Csr) -> Result<DeviceMatrix<D>> {
        DeviceMatrix::new(self, matrix)
    }

    /// Like [`Backend::predictor`], but the result also takes arrays on the device.
    pub fn resident_predictor<'a>(
        &'a self,
        plan: &'a Plan,
        parameters: &[f32],
    ) -> Result<CudaPredictor<'a, D>> {
        CudaPredictor::new(self, plan, parameters)
    }

    fn kernel(&self, kernel: Kernel) -> Loaded<D::Function> {
        self.library.kernels[&kernel]
    }

    /// How many samples of `values` each go into the workspace.
    fn samples_in_workspace(&self, values: usize) -> usize {
        (self.options.workspace_bytes as usize / size_of::<f32>() / values).max(1)
    }

    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn launch_all(&self, launches: &[Launch<D::Function>]) -> Result<()> {
        // SAFETY: the caller's promise.
        launches.iter().try_for_each(|launch| unsafe { self.driver.launch(launch) })
    }
}

impl<D: Driver> Backend for Cuda<D> {
    fn kind(&self) -> &'static str {
        "cuda"
    }

    fn description(&self) -> String {
        let Properties { name, missing_compiler, .. } = self.driver.properties();
        let limit = (missing_compiler.as_ref())
            .map(|cause| format!("; only the precompiled presets are fused, because {cause}"));
        format!("{name}, {}{}", self.options.precision, limit.unwrap_or_default())
    }

    fn spmm(&self, matrix: &Csr, channels: usize, input: &[f32], output: &mut [f32]) -> Result<()> {
        let samples = shapes::check_spmm(matrix, channels, input, output)?;
        self.matrix(matrix)?.multiply_on_host(samples, channels, input, output)
    }

    fn runner<'a>(&'a self, job: BlockJob<'a>) -> Result<Box<dyn Runner + 'a>> {
        Ok(match job.scalar {
            Scalar::F32 => Box::new(CudaRunner::<D, f32>::new(&self.driver, job, "float")?),
            Scalar::F64 => Box::new(CudaRunner::<D, f64>::new(&self.driver, job, "double")?),
        })
    }

    fn predictor<'a>(
        &'a self,
        plan: &'a Plan,
        parameters: &[f32],
    ) -> Result<Box<dyn Predictor + 'a>> {
        Ok(Box::new(self.resident_predictor(plan, parameters)?))
    }

    fn trainer<'a>(
        &'a self,
        plan: &'a Plan,
        data: TrainingSet<'a>,
        batch_size: usize,
        optimizer: Optimizer,
        state: &State,
    ) -> Result<Box<dyn Trainer + 'a>> {
        Ok(Box::new(CudaTrainer::new(self, plan, data, batch_size, optimizer, state)?))
    }
}

/// Names a span of time in Nsight Systems, until the result is dropped.
fn profiled(_name: &str) -> impl Sized + use<> {
    #[cfg(feature = "cuda")]
    gpu::ProfilerRange::new(_name)
}
