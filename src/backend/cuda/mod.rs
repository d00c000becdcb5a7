//! The CUDA back end.
//!
//! A plan runs as one generated kernel where a sample fits in shared memory (`fused`), and
//! otherwise as a launch for each layer (`op_by_op`). All launch code is generic over a [`Driver`]
//! and is part of every build. Only `Gpu`, the real driver, needs the `cuda` feature.
//!
//! `executable` cuts a call into `pieces`, `staging` brings each one's arrays together on the device,
//! and a `program` launches it. A run of steps on one graph is a `replay` of one CUDA graph.
//!
//! Fixed `blocks` and the `replicas` of Monte Carlo have generated kernels of their own.
#![expect(unsafe_code, reason = "kernels and copies work on raw addresses")]

mod backend;
mod blocks;
mod driver;
mod executable;
mod fused;
#[cfg(feature = "cuda")]
mod gpu;
mod memory;
mod op_by_op;
mod parameters;
mod pieces;
mod program;
mod replay;
mod replicas;
mod spmm;
mod staging;
mod work;

use std::collections::HashMap;
use std::sync::Arc;

pub use driver::{Address, Driver};
#[doc(hidden)]
pub use driver::{Launch, Loaded, Properties};
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub use gpu::Compiler;
#[cfg(feature = "cuda")]
pub use gpu::Gpu;
pub use memory::DeviceArray;
#[doc(hidden)]
pub use monograph_codegen as codegen;
pub use monograph_codegen::Precision;
use monograph_codegen::arguments;
pub use monograph_codegen::fused::Tuning;
use monograph_codegen::library::{self, Kernel};
#[doc(hidden)]
pub use replicas::Blueprint;
pub use spmm::DeviceMatrix;

use crate::{Error, Result};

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
    /// The most shared memory that a block of Monte Carlo takes for its sites, if the GPU has as
    /// much. A larger cell goes by regions, or through global memory if those do not fit either.
    pub region_bytes: u32,
}

impl Default for Options {
    fn default() -> Self {
        let (precision, path, tuning) = Default::default();
        Self { precision, path, tuning, workspace_bytes: 2 << 30, region_bytes: u32::MAX }
    }
}

/// A GPU with the library of kernels loaded. Clones share both, and have options of their own.
#[derive(Clone)]
pub struct Cuda<D: Driver> {
    /// The settings of the executables that are made from now on.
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

/// Names a span of time in Nsight Systems, until the result is dropped.
fn profiled(_name: &str) -> impl Sized + use<> {
    #[cfg(feature = "cuda")]
    gpu::ProfilerRange::new(_name)
}
