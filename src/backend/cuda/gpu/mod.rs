//! A real GPU, through the CUDA driver API.

mod bindings;
mod cache;
mod context;
mod graph;
mod libcuda;
mod measure;
mod nvrtc;
mod object;
mod open;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod trampolines;

use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::sync::Arc;

pub(super) use measure::ProfilerRange;
use monograph_codegen::Entry;
pub use nvrtc::Compiler;

use self::context::Context;
use self::graph::Graph;
use self::libcuda::{CUfunction, CUmod_st, CUresult, Code, failed};
use self::object::Object;
use super::{Address, Driver, Launch, Loaded, Properties};
use crate::{Error, Result};

/// What the build script compiled: `TOOLKIT_MAJOR_VERSION` and `PRECOMPILED`.
mod built {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// The ways in which the driver says that it can use neither a fatbin's machine code nor its PTX.
const NO_CODE_FOR_THIS_GPU: [CUresult; 4] = [
    libcuda::CUDA_ERROR_NO_BINARY_FOR_GPU,
    libcuda::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    libcuda::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    libcuda::CUDA_ERROR_JIT_COMPILATION_DISABLED,
];

/// A GPU, in its primary context, which the CUDA runtime and PyTorch use too. Clones share one
/// stream. Every call, and every drop, leaves its thread's current context as it found it.
#[derive(Clone)]
pub struct Gpu {
    /// Bounds the blocks of a persistent kernel, so that a small test takes each through many tiles.
    pub most_blocks: usize,
    ordinal: usize,
    properties: Arc<Properties>,
    compiler: Option<Arc<Compiler>>,
    context: Arc<Context>,
}

/// A kernel in a loaded module.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(CUfunction);

// SAFETY: the handle is only ever given to the driver, which takes it from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Gpu {
    /// Its number, as [`Gpu::with_ordinal`] takes it.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The `CUstream` that all work goes to, for other libraries.
    pub fn stream(&self) -> *mut c_void {
        self.context.stream.cast()
    }

    /// Runs `work` with this GPU's context current, as calls to other libraries need it to be.
    pub fn with_context<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.context.enter(work).map_err(failed("entering the context"))?
    }

    /// Waits for all launches, and reports a fault in any of them.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
    }

    /// Loads a cubin or a fatbin.
    fn load_image(&self, image: &[u8]) -> std::result::Result<Object<CUmod_st>, Code> {
        // The driver reads the headers in place, and embedded bytes may lie at any address.
        let mut aligned = vec![0u64; image.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut aligned)[..image.len()].copy_from_slice(image);
        // SAFETY: the image is whole, as its compiler wrote it, and the call makes a module.
        unsafe {
            Object::new(&self.context, self.context.api.cuModuleUnload, |api, module| {
                api.cuModuleLoadData(module, aligned.as_ptr().cast())
            })
        }
    }
}

impl Driver for Gpu {
    type Module = Object<CUmod_st>;
    type Function = Function;
    type Recording = Graph;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn load(&self, source: &str) -> Result<Option<Self::Module>> {
        let precompiled = built::PRECOMPILED.iter().find(|(known, _)| *known == source);
        let module = match (precompiled.map(|(_, fatbin)| self.load_image(fatbin)), &self.compiler)
        {
            // A driver refuses the PTX of a later toolkit, but takes the machine code of its NVRTC.
            (Some(Err(code)), compiler) if NO_CODE_FOR_THIS_GPU.contains(&code.0) => {
                let compiler = compiler.as_ref().ok_or_else(|| {
                    let cause = self.properties.missing_compiler.as_deref().unwrap_or_default();
                    failed("loading kernels")(format!("{code}, and {cause}"))
                })?;
                self.load_image(&compiler.compile(source)?)
            }
            (Some(module), _) => module,
            (None, Some(compiler)) => self.load_image(&compiler.compile(source)?),
            (None, None) => return Ok(None),
        };
        module.map(Some).map_err(failed("loading kernels"))
    }

    fn function(&self, module: &Self::Module, entry: &Entry) -> Result<Loaded<Function>> {
        let &Entry { threads, shared_bytes, .. } = entry;
        let (name, mut function, mut blocks) = (c_string(&entry.name), ptr::null_mut(), 0);
        let (context, limit) =
            (&self.context, libcuda::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        // SAFETY: the module is loaded, and the calls write only `function` and `blocks`.
        let mut prepare = || unsafe {
            context.call(|api, _| {
                api.cuModuleGetFunction(&mut function, module.handle, name.as_ptr())
            })?;
            // Without this, a block gets 48 KB at most.
            context
                .call(|api, _| api.cuFuncSetAttribute(function, limit, shared_bytes as c_int))?;
            let occupancy = context.api.cuOccupancyMaxActiveBlocksPerMultiprocessor;
            context.call(|_, _| occupancy(&mut blocks, function, threads as c_int, shared_bytes))
        };
        prepare().map_err(failed(&format!("preparing the kernel {}", entry.name)))?;
        let resident_blocks =
            (blocks.max(1) as usize * self.properties.multiprocessors).min(self.most_blocks.max(1));
        Ok(Loaded { function: Function(function), threads, shared_bytes, resident_blocks })
    }

    fn allocate(&self, what: &str, bytes: usize) -> Result<Address> {
        let (mut address, mut free, mut total) = (0, 0, 0);
        // SAFETY: the call writes only `address`.
        match self.context.call(|api, _| unsafe { api.cuMemAlloc_v2(&mut address, bytes) }) {
            Err(Code(libcuda::CUDA_ERROR_OUT_OF_MEMORY)) => {
                // SAFETY: the call writes only the two sizes.
                (self.context.call(|api, _| unsafe { api.cuMemGetInfo_v2(&mut free, &mut total) }))
                    .map_err(failed("querying memory"))?;
                let what = format!("on the GPU, {what}");
                Err(Error::OutOfMemory { what, needed: bytes as u64, available: free as u64 })
            }
            result => result.map(|()| address).map_err(failed("allocating memory")),
        }
    }

    unsafe fn free(&self, address: Address) {
        // SAFETY: the caller's promise, and no launch is running.
        self.context.destroy(|api, _| unsafe { api.cuMemFree_v2(address) });
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for `to`, and `from` stays borrowed until the copy is done.
        let started = self.context.call(|api, stream| unsafe {
            api.cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream)
        });
        self.synchronize().and(started.map_err(failed("copying to the GPU")))
    }

    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for `from`, and `to` stays borrowed until the copy is done.
        let started = self.context.call(|api, stream| unsafe {
            api.cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), stream)
        });
        self.synchronize().and(started.map_err(failed("copying from the GPU")))
    }

    unsafe fn launch(&self, launch: &Launch<Function>) -> Result<()> {
        let (function, [x, y, threads, shared]) = (launch.kernel.function.0, dimensions(launch));
        let mut parameters = [launch.raw_arguments().0.cast_mut()];
        let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        let started = self.context.call(|api, stream| unsafe {
            api.cuLaunchKernel(function, x, y, 1, threads, 1, 1, shared, stream, parameters, extra)
        });
        started.map_err(failed("launching a kernel"))
    }

    unsafe fn record(&self, launches: Vec<Launch<Function>>) -> Result<Graph> {
        // SAFETY: the caller's promise.
        unsafe { self.chain(&launches) }
    }

    unsafe fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        (self.context.call(|api, stream| unsafe { api.cuGraphLaunch(graph.handle, stream) }))
            .map_err(failed("launching a graph"))
    }
}

/// The grid's sides, the threads and the shared bytes. One that is too large saturates, so that
/// the driver refuses it; cut short, it would run a part of the grid.
fn dimensions(launch: &Launch<Function>) -> [u32; 4] {
    let ([x, y], kernel) = (launch.grid, launch.kernel);
    [x, y, kernel.threads, kernel.shared_bytes].map(|size| size.try_into().unwrap_or(u32::MAX))
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("source, names and options hold no NUL")
}
