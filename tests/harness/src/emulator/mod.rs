//! A GPU on the CPU, under the same [`Driver`] trait as the real one. It runs the real kernels
//! through the real launch code, and is stricter than hardware:
//!
//! - Fresh global and shared memory hold NaN.
//! - Every access is checked for bounds and alignment.
//! - Threads and blocks run in a chosen [`Order`], which exposes a missing barrier.
//! - CUDA's limits on a launch hold, and the arguments must have the kernel's size.
#![expect(unsafe_code, reason = "it loads and calls compiled kernels")]

mod banks;
mod block;
mod compile;
mod memory;
mod shared;
mod traffic;

use std::cell::RefCell;

pub use banks::Wavefronts;
use corosensei::stack::DefaultStack;
use libloading::Library;
use monograph::backend::cuda::codegen::{Entry, Target, library};
use monograph::backend::cuda::{Address, Driver, Launch, Loaded, Properties};
use monograph::{Error, Result};

use self::block::{Grid, Start};
use self::memory::Memory;
pub use self::shared::Shared;
pub use self::traffic::Traffic;

/// Few, so that persistent kernels loop even over small batches.
const MULTIPROCESSORS: usize = 3;

/// The order in which blocks, warps and lanes take their turns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Forward,
    Reverse,
}

impl Order {
    fn through(self, count: usize) -> impl Iterator<Item = usize> {
        (0..count).map(move |index| if self == Self::Forward { index } else { count - 1 - index })
    }
}

/// Clones share their memory and their counts. Set the other fields before making one.
#[derive(Clone)]
pub struct Emulator {
    pub properties: Properties,
    /// Changes each source before it is compiled, to plant a fault.
    pub edit: fn(&str) -> String,
    /// The bytes of global memory.
    pub capacity: usize,
    /// Set this to count shared memory's traffic.
    pub wavefronts: Shared<Option<Wavefronts>>,
    /// Set this to count global memory's.
    pub traffic: Shared<Option<Traffic>>,
    /// How often the host has copied, freed or allocated, all of which wait for a real device.
    pub waits: Shared<usize>,
    order: Order,
    memory: Shared<Memory>,
    stacks: Shared<Vec<DefaultStack>>,
}

#[derive(Clone, Copy)]
pub struct Function {
    start: Start,
    argument_bytes: usize,
}

impl Emulator {
    pub fn new(order: Order) -> Self {
        Self {
            properties: Properties {
                name: format!("emulator ({order:?})"),
                target: Target::SM_90,
                multiprocessors: MULTIPROCESSORS,
                missing_compiler: None,
            },
            edit: str::to_owned,
            capacity: usize::MAX,
            wavefronts: Shared::default(),
            traffic: Shared::default(),
            waits: Shared::default(),
            order,
            memory: Shared::default(),
            stacks: Shared::default(),
        }
    }

    fn check_launch(&self, launch: &Launch<Function>) -> std::result::Result<(), String> {
        let (Loaded { function, threads, shared_bytes, .. }, [x, y]) = (launch.kernel, launch.grid);
        let (given, taken) = (launch.raw_arguments().1, function.argument_bytes);
        if !(1..1 << 31).contains(&x) || !(1..1 << 16).contains(&y) {
            Err(format!("a grid of {x} × {y} blocks is past CUDA's limits"))
        } else if !(32..=1024).contains(&threads) || !threads.is_multiple_of(32) {
            Err(format!("a block of {threads} threads is past CUDA's limits"))
        } else if shared_bytes > self.properties.target.shared_bytes_per_block(1) {
            Err(format!("{shared_bytes} bytes of shared memory are past CUDA's limits"))
        } else if given != taken {
            Err(format!("the arguments have {given} bytes, but the kernel takes {taken}"))
        } else {
            Ok(())
        }
    }

    fn wait(&self) {
        *self.waits.lock() += 1;
    }

    /// Calls `copy` with a checked pointer, while no launch runs.
    fn with_pointer(&self, address: Address, bytes: usize, copy: impl FnOnce(*mut u8)) {
        self.wait();
        let memory = self.memory.lock();
        assert!(memory.holds(address as usize, bytes), "a copy is out of bounds");
        copy(address as *mut u8);
    }
}

impl Driver for Emulator {
    type Module = Library;
    type Function = Function;
    type Recording = Vec<Launch<Function>>;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn load(&self, source: &str) -> Result<Option<Library>> {
        if self.properties.missing_compiler.is_some() && source != library::source() {
            return Ok(None);
        }
        let path = compile::shared_library(&(self.edit)(source));
        // SAFETY: the library is our own, and runs nothing when it is loaded.
        Ok(Some(unsafe { Library::new(path) }.unwrap()))
    }

    fn function(&self, module: &Library, entry: &Entry) -> Result<Loaded<Function>> {
        let &Entry { ref name, threads, shared_bytes } = entry;
        // SAFETY: `EMULATE` defines both symbols with these types.
        let function = unsafe {
            Function {
                start: *module.get(format!("{name}_start").as_bytes()).unwrap(),
                argument_bytes: **module
                    .get::<*const usize>(format!("{name}_size").as_bytes())
                    .unwrap(),
            }
        };
        Ok(Loaded { function, threads, shared_bytes, resident_blocks: MULTIPROCESSORS })
    }

    fn allocate(&self, what: &str, bytes: usize) -> Result<Address> {
        assert_ne!(bytes, 0, "CUDA refuses an empty allocation");
        self.wait();
        let mut memory = self.memory.lock();
        let (needed, available) = (bytes as u64, (self.capacity - memory.used()) as u64);
        if needed > available {
            return Err(Error::OutOfMemory { what: what.to_owned(), needed, available });
        }
        Ok(memory.allocate(bytes) as Address)
    }

    unsafe fn free(&self, address: Address) {
        self.wait();
        self.memory.lock().free(address as usize);
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the pointer is checked.
        self.with_pointer(to, from.len(), |to| unsafe { to.copy_from(from.as_ptr(), from.len()) });
        Ok(())
    }

    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: the pointer is checked.
        self.with_pointer(from, to.len(), |at| unsafe { at.copy_to(to.as_mut_ptr(), to.len()) });
        Ok(())
    }

    unsafe fn launch(&self, launch: &Launch<Function>) -> Result<()> {
        self.check_launch(launch).map_err(Error::Device)?;
        // Holding the memory keeps other threads' work behind this launch, as a stream would.
        let (memory, mut traffic) = (self.memory.lock(), self.traffic.lock());
        traffic.iter_mut().for_each(Traffic::start_launch);
        let counted = RefCell::new(traffic.take());
        let grid = Grid {
            start: launch.kernel.function.start,
            arguments: launch.raw_arguments().0,
            blocks: launch.grid,
            threads: launch.kernel.threads,
            shared_bytes: launch.kernel.shared_bytes,
            memory: &memory,
            order: self.order,
            traffic: &counted,
        };
        let (mut stacks, mut wavefronts) = (self.stacks.lock(), self.wavefronts.lock());
        let [across, down] = launch.grid;
        let result = self.order.through(across * down).try_for_each(|index| {
            let block = [index % across, index / across];
            // SAFETY: the caller vouches for the module, and the arguments' size is checked.
            unsafe { grid.run_block(block, &mut stacks, wavefronts.as_mut()) }
        });
        *traffic = counted.into_inner();
        result.map_err(Error::Device)
    }

    unsafe fn record(&self, launches: Vec<Launch<Function>>) -> Result<Self::Recording> {
        Ok(launches)
    }

    unsafe fn replay(&self, recording: &Self::Recording) -> Result<()> {
        // SAFETY: the caller's promise.
        recording.iter().try_for_each(|launch| unsafe { self.launch(launch) })
    }
}
