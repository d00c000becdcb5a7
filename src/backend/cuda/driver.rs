//! The little that the launch code asks of a GPU. The CUDA driver provides it, and so does the
//! emulator under which the tests run the same kernels and the same launches on a CPU.

use std::any::Any;
use std::ffi::c_void;

pub use monograph_codegen::arguments::Address;
use monograph_codegen::{Entry, Target};

use crate::Result;

/// What a GPU has.
#[derive(Clone, Debug)]
pub struct Properties {
    /// Its name.
    pub name: String,
    /// Its architecture and shared memory.
    pub target: Target,
    /// The number of its multiprocessors.
    pub multiprocessors: usize,
    /// Why only source that was compiled ahead of time can be loaded, if that is so.
    pub missing_compiler: Option<String>,
}

/// A GPU with one stream: operations take effect in the order of their calls.
///
/// A value is a cheap handle. Its clones share the GPU and the stream, from any thread.
pub trait Driver: Clone + Send + Sync + 'static {
    /// Loaded code. It is unloaded when dropped.
    type Module: Send + Sync;
    /// A kernel in a module.
    type Function: Copy + Send + Sync;
    /// Launches that can be replayed with one call.
    type Recording: Send;

    /// What the GPU has.
    fn properties(&self) -> &Properties;

    /// Loads CUDA source, which may include [`monograph_codegen::HEADERS`]. Gives `None` if that
    /// takes a compiler and there is none.
    fn load(&self, source: &str) -> Result<Option<Self::Module>>;

    /// Finds a kernel, and lets it have its shared memory.
    fn function(&self, module: &Self::Module, entry: &Entry) -> Result<Loaded<Self::Function>>;

    /// Allocates memory, aligned to 256 bytes. `what` it is for goes into the error.
    fn allocate(&self, what: &str, bytes: usize) -> Result<Address>;

    /// Waits for all launches, and frees an allocation.
    ///
    /// # Safety
    /// The address came from [`Driver::allocate`], and is not used again.
    unsafe fn free(&self, address: Address);

    /// Copies to the device, and waits.
    ///
    /// # Safety
    /// One allocation holds all the bytes at `to`.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies from the device, and waits.
    ///
    /// # Safety
    /// One allocation holds all the bytes at `from`.
    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()>;

    /// Starts a kernel, and does not wait.
    ///
    /// # Safety
    /// The kernel's module is still loaded, and the arguments have the layout of its parameter
    /// and describe live memory.
    unsafe fn launch(&self, launch: &Launch<Self::Function>) -> Result<()>;

    /// Records launches that will run one after another.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn record(&self, launches: Vec<Launch<Self::Function>>) -> Result<Self::Recording>;

    /// Starts the recorded launches, and does not wait.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn replay(&self, recording: &Self::Recording) -> Result<()>;
}

/// A kernel that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub struct Loaded<Function> {
    /// The driver's handle.
    pub function: Function,
    /// The threads of a block.
    pub threads: usize,
    /// The bytes of dynamic shared memory of a block.
    pub shared_bytes: usize,
    /// The blocks that the whole GPU holds at once.
    pub resident_blocks: usize,
}

/// A kernel with its grid and its arguments.
pub struct Launch<Function> {
    /// The kernel.
    pub kernel: Loaded<Function>,
    /// The blocks along x and y.
    pub grid: [usize; 2],
    /// Every kernel has one parameter, which is a struct.
    pub arguments: Box<dyn Any + Send>,
}

impl<Function> Loaded<Function> {
    /// A launch of this kernel. `arguments` must be `repr(C)`.
    pub fn on(self, grid: [usize; 2], arguments: impl Any + Send) -> Launch<Function> {
        Launch { kernel: self, grid, arguments: Box::new(arguments) }
    }

    /// A launch with a thread for each of `items`.
    pub(super) fn over(self, items: usize, arguments: impl Any + Send) -> Launch<Function> {
        let blocks = items.div_ceil(self.threads);
        self.on([blocks, 1], arguments)
    }
}

impl<Function> Launch<Function> {
    /// Where the arguments lie on the host, and their size.
    pub fn raw_arguments(&self) -> (*const c_void, usize) {
        (std::ptr::from_ref(&*self.arguments).cast(), size_of_val(&*self.arguments))
    }
}
