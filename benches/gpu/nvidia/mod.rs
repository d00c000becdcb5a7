//! A real GPU as a [`Machine`], and NVIDIA's libraries, which are loaded at run time.
#![expect(unsafe_code, reason = "these are C libraries")]

mod bindings;
mod blas;
mod sparse;

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;

use monograph::backend::cuda::{DeviceArray, Driver, Gpu};
use monograph::{Error, Result};
use monograph_harness::baselines::Element;
use monograph_harness::baselines::library::{Call, Gemm, Libraries, Spmm};

use self::blas::Blas;
use self::sparse::SparseLibrary;
use crate::machine::{Machine, Work};

/// α and β. The libraries read them during a call, so a graph holds their values.
const ONE: *const c_void = ptr::from_ref(&1f32).cast();
const ZERO: *const c_void = ptr::from_ref(&0f32).cast();

/// A library that is missing fails only the calls that need it. The libraries work in the thread's
/// current context, so every call that may reach the GPU goes through [`Gpu::with_context`].
struct Nvidia<'a> {
    gpu: &'a Gpu,
    blas: Result<Blas<'a>>,
    sparse: Result<SparseLibrary<'a>>,
}

impl Libraries for Nvidia<'_> {
    unsafe fn gemm(&self, gemm: &Gemm) -> Result<()> {
        // SAFETY: the caller's promise.
        self.gpu.with_context(|| unsafe { opened(&self.blas)?.gemm(gemm) })
    }

    unsafe fn prepare(&self, spmm: Spmm) -> Result<Call<'_>> {
        // SAFETY: the caller's promise.
        let call = self.gpu.with_context(|| unsafe { opened(&self.sparse)?.prepare(spmm) })?;
        Ok(Box::new(move || self.gpu.with_context(&call)))
    }
}

impl Machine for Gpu {
    fn cache_bytes(&self) -> Result<usize> {
        Gpu::cache_bytes(self)
    }

    fn libraries(&self) -> Result<Box<dyn Libraries + '_>> {
        let (blas, sparse) =
            self.with_context(|| Ok((Blas::new(self), SparseLibrary::new(self))))?;
        Ok(Box::new(Nvidia { gpu: self, blas, sparse }))
    }

    fn precompile(&self, sources: &[&str]) -> Result<()> {
        crate::precompile::compile(self.properties().target, sources)
    }

    fn capture(&self, work: Work<'_>) -> Result<Call<'_>> {
        let graph = Gpu::capture(self, work)?;
        // SAFETY: `Replay` keeps the work, and so its memory, for as long as its graphs.
        Ok(Box::new(move || unsafe { self.replay(&graph) }))
    }

    fn time(&self, work: Work<'_>) -> Result<f64> {
        Gpu::time(self, work)
    }

    fn copy(&self, from: &DeviceArray<Self>, to: &mut DeviceArray<Self>) -> Result<()> {
        Gpu::copy(self, from, to)
    }
}

/// A library's handle, which starts as null and is destroyed with this.
struct Owned<T> {
    handle: *mut T,
    destroy: Box<dyn Fn(*mut T)>,
}

impl<T> Owned<T> {
    fn new(destroy: impl Fn(*mut T) + 'static) -> Self {
        Self { handle: ptr::null_mut(), destroy: Box::new(destroy) }
    }

    /// For a handle that holds resources on the GPU.
    fn on(gpu: &Gpu, destroy: impl Fn(*mut T) + 'static) -> Self {
        let gpu = gpu.clone();
        Self::new(move |handle| {
            _ = gpu.with_context(|| {
                destroy(handle);
                Ok(())
            });
        })
    }

    /// A closure that calls this takes the owner along, and not just the field.
    fn get(&self) -> *mut T {
        self.handle
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            (self.destroy)(self.handle);
        }
    }
}

/// All the libraries share `cudaDataType`.
fn data_type(element: Element) -> c_uint {
    match element {
        Element::Float32 => blas::FLOAT,
        Element::Float16 => blas::HALF,
    }
}

fn opened<T>(library: &std::result::Result<T, impl ToString>) -> Result<&T> {
    library.as_ref().map_err(|cause| Error::Device(cause.to_string()))
}

/// In cuBLAS and cuSPARSE alike, zero is success.
///
/// # Safety
/// `describe` gives a static string for any status.
unsafe fn check_status(
    library: &str,
    status: c_uint,
    describe: unsafe extern "C" fn(c_uint) -> *const c_char,
) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let cause = unsafe { CStr::from_ptr(describe(status)) }.to_string_lossy();
    Err(Error::Device(format!("{library}: {cause}")))
}
