//! Compiles generated source at run time, with NVRTC. That needs no GPU.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::PathBuf;
use std::ptr;

use libloading::Library;
use monograph_codegen::{COMPILER_OPTIONS, HEADERS, Target};

use super::bindings::nvrtc::{NVRTC_SUCCESS, Nvrtc, nvrtcProgram, nvrtcResult};
use super::{built, c_string, cache};
use crate::{Error, Result};

/// NVRTC, set up for one GPU architecture.
pub struct Compiler {
    /// Where cubins are kept. It starts as `MONOGRAPH_CACHE_DIR`, or a folder in the user's cache.
    pub cache: Option<PathBuf>,
    nvrtc: Nvrtc,
    version: String,
    options: Vec<String>,
    /// NVRTC opens this by name alone, which finds it wherever it came from once it is loaded.
    _builtins: Option<Library>,
}

impl Compiler {
    /// Finds NVRTC of this build's major version: through the system's loader, then under
    /// `CUDA_PATH`, `/usr/local/cuda` and the toolkit that this build was made with.
    pub fn new(target: Target) -> Result<Self> {
        let name = format!("libnvrtc.so.{}", built::TOOLKIT_MAJOR_VERSION);
        let toolkits = (std::env::var_os("CUDA_PATH").map(PathBuf::from).into_iter())
            .chain(["/usr/local/cuda", env!("MONOGRAPH_TOOLKIT")].map(PathBuf::from));
        let folders = toolkits.flat_map(|toolkit| ["lib64", "lib"].map(|lib| toolkit.join(lib)));
        let open = |folder: PathBuf| {
            // SAFETY: NVRTC is safe to load, and keeps its interface within a major version.
            Some((unsafe { Nvrtc::new(folder.join(&name)) }.ok()?, folder))
        };
        let (nvrtc, folder) = ([PathBuf::new()].into_iter().chain(folders).find_map(open))
            .ok_or_else(|| Error::Device(format!("{name} was not found; set CUDA_PATH")))?;

        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call writes only the two numbers.
        unsafe { nvrtc.nvrtcVersion(&mut major, &mut minor) };
        let (version, architecture) = (format!("{major}.{minor}"), target.architecture);
        let builtins = folder.join(format!("libnvrtc-builtins.so.{version}"));
        // NVRTC otherwise takes a generic lambda for host code, even inside a device function.
        let options = COMPILER_OPTIONS.into_iter().chain(["-default-device"]).map(String::from);
        let compiler = Self {
            cache: cache::default_folder(),
            nvrtc,
            options: options.chain([format!("--gpu-architecture=sm_{architecture}")]).collect(),
            version,
            // SAFETY: the library holds only data.
            _builtins: unsafe { Library::new(builtins) }.ok(),
        };
        if !compiler.architectures().contains(&(architecture as c_int)) {
            let version = compiler.version;
            return Err(Error::Device(format!("NVRTC {version} does not know sm_{architecture}")));
        }
        Ok(compiler)
    }

    /// The cubin of CUDA source, which may include [`HEADERS`]. It comes from the cache on disk if
    /// the source, the headers, the options and the compiler's version are all unchanged.
    pub fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let Some(folder) = &self.cache else { return self.build(source) };
        let key = ([source, &self.version].into_iter())
            .chain(self.options.iter().map(String::as_str))
            .chain(HEADERS.iter().flat_map(|&(name, text)| [name, text]));
        cache::get_or_build(folder, key, || self.build(source))
    }

    /// Does ahead of time all the compiling that a [`Gpu`](super::Gpu) of this architecture would
    /// do to load a source, and leaves the result in the cache.
    pub fn precompile(&self, source: &str) -> Result<()> {
        let is_built_in = built::PRECOMPILED.iter().any(|(known, _)| *known == source);
        if is_built_in { Ok(()) } else { self.compile(source).map(drop) }
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: the first call writes only `count`, and the second that many numbers.
        unsafe {
            self.nvrtc.nvrtcGetNumSupportedArchs(&mut count);
            let mut architectures = vec![0; count as usize];
            self.nvrtc.nvrtcGetSupportedArchs(architectures.as_mut_ptr());
            architectures
        }
    }

    fn build(&self, source: &str) -> Result<Vec<u8>> {
        let names = Strings::new(HEADERS.iter().map(|&(name, _)| name));
        let texts = Strings::new(HEADERS.iter().map(|&(_, text)| text));
        let options = Strings::new(self.options.iter().map(String::as_str));
        let (nvrtc, source, mut program) = (&self.nvrtc, c_string(source), ptr::null_mut());
        // SAFETY: the strings outlive the program, and each list's count is its own.
        unsafe {
            self.check(nvrtc.nvrtcCreateProgram(
                &mut program,
                source.as_ptr(),
                c"generated.cu".as_ptr(),
                texts.count(),
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            ))?;
            let result =
                nvrtc.nvrtcCompileProgram(program, options.count(), options.pointers.as_ptr());
            let cubin = match self.check(result) {
                Ok(()) => self.read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
                Err(error) => {
                    let log =
                        self.read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
                    let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
                    Err(Error::Device(format!("{error}\n{}", log.trim_end_matches('\0'))))
                }
            };
            nvrtc.nvrtcDestroyProgram(&mut program);
            cubin
        }
    }

    /// # Safety
    /// The program is live, and `copy` writes as many bytes as `measure` says.
    unsafe fn read(
        &self,
        program: nvrtcProgram,
        measure: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        copy: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller's promise.
        unsafe {
            self.check(measure(program, &mut size))?;
            let mut bytes = vec![0u8; size];
            self.check(copy(program, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }

    fn check(&self, result: nvrtcResult) -> Result<()> {
        if result == NVRTC_SUCCESS {
            return Ok(());
        }
        // SAFETY: NVRTC has a static string for every code, and one for codes it does not know.
        let cause = unsafe { CStr::from_ptr(self.nvrtc.nvrtcGetErrorString(result)) };
        Err(Error::Device(format!("NVRTC failed: {}", cause.to_string_lossy())))
    }
}

/// A C array of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let owned: Vec<_> = texts.map(c_string).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }
}
