//! Sharing the process with other CUDA code: its choice of GPU, its streams, its current context
//! and its threads.

use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{ptr, thread};

use cust::sys::{self, CUcontext, CUresult};
use monograph::Error;
use monograph::backend::Backend;
use monograph::backend::cuda::codegen::library::{self, Kernel};
use monograph::backend::cuda::{Cuda, DeviceArray, Driver, Gpu, Options};

use super::{assert_fails, open, preset, train, with_driver};

fn current_context() -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the call writes only the handle.
    assert_eq!(unsafe { sys::cuCtxGetCurrent(&mut context) }, CUresult::CUDA_SUCCESS);
    context
}

/// The kernels and graphs that have been started on a stream.
fn launches(gpu: c_int, stream: *mut c_void) -> c_int {
    type Count = unsafe extern "C" fn(c_int, *mut c_void) -> c_int;
    // SAFETY: the mock is already loaded, and defines this function.
    unsafe {
        let mock = libloading::Library::new("libcuda.so.1").unwrap();
        mock.get::<Count>(b"mock_launches").unwrap()(gpu, stream)
    }
}

fn library_on(gpu: Gpu) -> Cuda<Gpu> {
    Cuda::new(gpu, Options::default()).unwrap()
}

#[test]
fn an_ordinal_opens_that_gpu_or_fails() {
    with_driver("gpu1=80", || {
        let cuda = library_on(Gpu::with_ordinal(1).unwrap());
        assert_eq!((cuda.driver().ordinal(), &*cuda.description()), (1, "Mock 1, float32"));
        train(&preset(), &cuda).unwrap();
        assert!(launches(1, cuda.driver().stream()) > 0);
        assert_fails(Gpu::with_ordinal(2), "there is no GPU 2: the CUDA driver finds 2");
        assert_fails(Gpu::with_ordinal(1 << 32), "there is no GPU 4294967296");
    });
    with_driver("taken0=1 gpu1=90", || assert_fails(Gpu::with_ordinal(0), "(error 46)"));
}

#[test]
fn all_work_goes_to_the_callers_stream_which_outlives_it() {
    with_driver("gpu1=90", || {
        let owner = Gpu::with_ordinal(1).unwrap();
        for (stream, other) in
            [(owner.stream(), ptr::null_mut()), (ptr::null_mut(), owner.stream())]
        {
            let elsewhere = launches(1, other);
            // SAFETY: the owner outlives this.
            let cuda = library_on(unsafe { Gpu::on_stream(1, stream) }.unwrap());
            train(&preset(), &cuda).unwrap();
            assert_eq!(cuda.driver().stream(), stream);
            assert!(launches(1, stream) > 0 && launches(1, other) == elsewhere);
        }
        // The mock aborts on a stream that has been destroyed.
        owner.synchronize().unwrap();
    });
}

#[test]
fn a_stream_that_cannot_serve_is_refused() {
    with_driver("gpu1=90", || {
        let owner = Gpu::with_ordinal(1).unwrap();
        // SAFETY: each stream is the owner's, or one of the driver's own.
        let on = |stream| unsafe { Gpu::on_stream(0, stream) };
        assert_fails(on(owner.stream()), "does not belong to this GPU's primary context");
        assert_fails(on(ptr::without_provenance_mut(2)), "the per-thread stream");
        assert_fails(on(ptr::null_mut()).unwrap().capture(|| Ok(())), "(error 900)");
    });
}

#[test]
fn the_current_context_stays_as_it_was_found() {
    let work = || {
        let found = current_context();
        let check = |step: &str| assert_eq!(current_context(), found, "after {step}");
        let cuda = open();
        check("opening");
        _ = train(&preset(), &cuda);
        check("training");
        let gpu = cuda.driver();
        assert!(DeviceArray::<_, u8>::new(gpu, "too much", 1 << 40).is_err());
        assert!(gpu.capture(|| Err(Error::Interrupted)).is_err());
        _ = gpu.time(|| Ok(()));
        check("errors");
        let inside = || gpu.with_context::<()>(|| panic!("in {:?}", current_context()));
        assert!(panic::catch_unwind(AssertUnwindSafe(inside)).is_err());
        check("a panic");
        drop(cuda);
        check("dropping");
    };
    for settings in ["gpu1=90", "gpu1=90 fault=700"] {
        with_driver(settings, || {
            assert!(current_context().is_null());
            work();
            let other = Gpu::with_ordinal(1).unwrap();
            let in_other = other.with_context(|| {
                work();
                Ok(current_context())
            });
            assert!(!in_other.unwrap().is_null() && current_context().is_null());
        });
    }
}

#[test]
fn threads_share_a_gpu_and_any_of_them_may_drop_it() {
    with_driver("", || {
        let cuda = open();
        let start = |cuda: Cuda<Gpu>| {
            thread::spawn(move || (0..20).for_each(|_| train(&preset(), &cuda).unwrap()))
        };
        let threads = [cuda.clone(), cuda.clone(), cuda].map(start);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn another_threads_work_waits_for_a_capture_to_end() {
    with_driver("", || {
        let gpu = Gpu::new().unwrap();
        let mut other = None;
        let graph = gpu.capture(|| {
            let gpu = gpu.clone();
            let upload = move || DeviceArray::copy_of(&gpu, "an array", &[1.0]).map(drop);
            let other = other.insert(thread::spawn(upload));
            thread::sleep(Duration::from_millis(100));
            assert!(!other.is_finished());
            Ok(())
        });
        graph.and(other.unwrap().join().unwrap()).unwrap();
    });
}

/// Its calls go through the trampolines. This one has five of its arguments on the stack.
#[test]
fn a_program_that_uses_cust_itself_reaches_the_driver() {
    with_driver("", || {
        let gpu = Gpu::new().unwrap();
        let module = gpu.load(&library::source()).unwrap().unwrap();
        let kernel = gpu.function(&module, &Kernel::Fill.entry()).unwrap();
        let (stream, mut parameters) = (gpu.stream().cast(), [ptr::dangling_mut()]);
        // SAFETY: a `Function` is the driver's handle, and the mock runs nothing.
        let launched = gpu.with_context(|| unsafe {
            let function: sys::CUfunction = std::mem::transmute(kernel.function);
            let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
            Ok(sys::cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, parameters, extra))
        });
        assert_eq!((launched.unwrap(), launches(0, gpu.stream())), (CUresult::CUDA_SUCCESS, 1));
        // SAFETY: the call takes nothing. The mock lacks it.
        assert_eq!(unsafe { sys::cuCtxSynchronize() }, CUresult::CUDA_ERROR_NOT_FOUND);
    });
}
