//! Loads and starts the CUDA driver, and puts its result codes into words.
//!
//! cust holds a result in a Rust enum of CUDA 11.4's codes, so a newer code is undefined behaviour
//! there. The driver has such codes for a GPU that is taken, a module that is too new for it, and
//! faults that any later call in the context may report. So cust finds and describes the GPU and
//! makes the stream, and all other calls go through bindings whose results are integers.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::{env, fmt, ptr};

use cust::CudaApiVersion;
use cust::error::CudaResult;
use libloading::Library;

pub(super) use super::bindings::libcuda::*;
use super::built::TOOLKIT_MAJOR_VERSION;
use crate::{Error, Result};

const FILE: &str = "libcuda.so.1";

type Loaded<T> = LazyLock<std::result::Result<T, libloading::Error>>;
/// Loaded on first use, so that the program starts without it.
// SAFETY: the driver is safe to load.
pub(super) static LIBRARY: Loaded<Library> = LazyLock::new(|| unsafe { Library::new(FILE) });
/// A driver that is too old lacks some of these, but can still tell its version.
// SAFETY: as above, and its functions keep their interfaces.
static LIBCUDA: Loaded<Libcuda> = LazyLock::new(|| unsafe { Libcuda::new(FILE) });

/// Starts the driver, and tells the usual causes of failure apart.
pub(super) fn start() -> Result<&'static Libcuda> {
    if let Err(error) = &*LIBRARY {
        return Err(Error::Device(format!("no NVIDIA driver was found: {error}")));
    }
    // Machine code loads on any driver of its toolkit's major version, and on later ones.
    if let Ok(version) = CudaApiVersion::get()
        && version.major() < TOOLKIT_MAJOR_VERSION
    {
        let (major, minor) = (version.major(), version.minor());
        return Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {major}.{minor}, but this build needs \
             {TOOLKIT_MAJOR_VERSION}.0; update the driver, or build with an older toolkit"
        )));
    }
    let api = (LIBCUDA.as_ref())
        .map_err(|error| Error::Device(format!("the NVIDIA driver cannot be used: {error}")))?;
    // SAFETY: the call needs nothing before it.
    let cause = match unsafe { api.cuInit(0) } {
        CUDA_ERROR_STUB_LIBRARY => "libcuda is the toolkit's stub, not a driver".to_owned(),
        CUDA_ERROR_NO_DEVICE => match env::var("CUDA_VISIBLE_DEVICES") {
            Ok(list) => format!("the CUDA driver finds no GPU with CUDA_VISIBLE_DEVICES={list:?}"),
            Err(_) => "the CUDA driver finds no GPU".to_owned(),
        },
        code => return check(code).map(|()| api).map_err(failed("starting the driver")),
    };
    Err(Error::Device(cause))
}

/// A result other than success.
#[derive(Clone, Copy)]
pub(super) struct Code(pub CUresult);

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = ptr::null();
        // SAFETY: the driver leaves `text` null, or points it to a static string.
        let cause = unsafe {
            _ = LIBCUDA.as_ref().map(|api| api.cuGetErrorString(self.0, &mut text));
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        write!(f, "{} (error {})", cause.to_string_lossy(), self.0)
    }
}

pub(super) fn check(result: CUresult) -> std::result::Result<(), Code> {
    if result == CUDA_SUCCESS { Ok(()) } else { Err(Code(result)) }
}

pub(super) fn failed<Cause: fmt::Display>(doing: &str) -> impl Fn(Cause) -> Error {
    move |cause| Error::Device(format!("CUDA failed while {doing}: {cause}"))
}

/// cust's errors are shown by name, because their `Display` panics where there is no driver.
pub(super) fn explain<T>(doing: &str, result: CudaResult<T>) -> Result<T> {
    result.map_err(|error| failed(doing)(format!("{error:?}")))
}
