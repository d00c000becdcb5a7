//! Runs one block, with a fiber for each thread.
//!
//! A warp runs until all its lanes reach a barrier, and only then the next. That is as unfair as
//! CUDA allows: without a barrier, a thread sees all the writes of the threads before it and none
//! of those after it. So a missing barrier shows in one of the two orders.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ops::Range;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Order;
use super::banks::{Access, Wavefronts};
use super::memory::Memory;
use super::traffic::Traffic;

const WARP: usize = 32;
const STACK_BYTES: usize = 256 << 10;

/// A kernel's entry in its shared library.
pub type Start = unsafe extern "C" fn(*mut c_void, *const c_void);

/// Why a fiber stopped.
#[derive(Clone, Debug, PartialEq)]
enum Stop {
    /// At the `__syncthreads` on this line.
    Barrier(u32),
    Collective,
    End,
    Fault(String),
}

/// Its first fields are those of `Thread` in intrinsics.cuh.
#[repr(C)]
struct Thread<'a> {
    indices: [[u32; 2]; 4],
    shared: *mut c_void,
    access: extern "C" fn(&mut Thread<'_>, usize, u32, u32, bool),
    wait: extern "C" fn(&mut Thread<'_>, u32),
    exchanges: u32,

    shared_bytes: Range<usize>,
    memory: &'a Memory,
    yielder: &'a Yielder<(), (Stop, Vec<Access>)>,
    /// The accesses to shared memory since the last stop, if they are being counted.
    log: Option<Vec<Access>>,
    traffic: &'a RefCell<Option<Traffic>>,
    global_loads: usize,
}

impl Thread<'_> {
    fn stop(&mut self, stop: Stop) {
        let log = self.log.as_mut().map(std::mem::take).unwrap_or_default();
        self.yielder.suspend((stop, log));
    }
}

extern "C" fn wait(thread: &mut Thread<'_>, barrier: u32) {
    thread.stop(if barrier == 0 { Stop::Collective } else { Stop::Barrier(barrier) });
}

extern "C" fn access(
    thread: &mut Thread<'_>,
    address: usize,
    size: u32,
    alignment: u32,
    writes: bool,
) {
    let (size, shared) = (size as usize, thread.shared_bytes.clone());
    let is_shared = shared.contains(&address) && address + size <= shared.end;
    let fault = if !address.is_multiple_of(alignment as usize) {
        "misaligned"
    } else if !is_shared && !thread.memory.holds(address, size) {
        "out of bounds"
    } else {
        if let Some(log) = thread.log.as_mut().filter(|_| is_shared) {
            let word = (address - shared.start) / 4;
            log.push(word..word + size.div_ceil(4));
        }
        if let Some(traffic) = thread.traffic.borrow_mut().as_mut().filter(|_| !is_shared) {
            thread.global_loads += usize::from(!writes);
            traffic.add(address, writes, thread.global_loads);
        }
        return;
    };
    let [[index, _], _, block, _] = thread.indices;
    // The fiber is never resumed.
    thread.stop(Stop::Fault(format!(
        "an access of {size} bytes by thread {index} of block {block:?} is {fault}"
    )));
}

/// What all blocks of a launch have in common.
pub struct Grid<'a> {
    pub start: Start,
    pub arguments: *const c_void,
    pub blocks: [usize; 2],
    pub threads: usize,
    pub shared_bytes: usize,
    pub memory: &'a Memory,
    pub order: Order,
    pub traffic: &'a RefCell<Option<Traffic>>,
}

type Fiber<'a> = Coroutine<(), (Stop, Vec<Access>), Vec<Access>, &'a mut DefaultStack>;

impl Grid<'_> {
    /// # Safety
    /// `start` is a loaded kernel, and `arguments` has the size of its parameter.
    pub unsafe fn run_block(
        &self,
        block: [usize; 2],
        stacks: &mut Vec<DefaultStack>,
        wavefronts: Option<&mut Wavefronts>,
    ) -> Result<(), String> {
        while stacks.len() < self.threads {
            stacks.push(DefaultStack::new(STACK_BYTES).unwrap());
        }
        // All ones is NaN.
        let mut memory = vec![u128::MAX; self.shared_bytes.div_ceil(16)];
        let (shared, counts) = (memory.as_mut_ptr().cast::<c_void>(), wavefronts.is_some());
        let spawn = |(index, stack)| {
            let indices = [[index, 0], [self.threads, 1], block, self.blocks];
            let body = move |yielder: &Yielder<_, _>, ()| {
                let mut thread = Thread {
                    indices: indices.map(|index| index.map(|number| number as u32)),
                    shared,
                    access,
                    wait,
                    exchanges: 0,
                    shared_bytes: shared.addr()..shared.addr() + self.shared_bytes,
                    memory: self.memory,
                    yielder,
                    log: counts.then(Vec::new),
                    traffic: self.traffic,
                    global_loads: 0,
                };
                // SAFETY: the caller's promise, and the kernel checks each access with `access`.
                unsafe { (self.start)((&raw mut thread).cast(), self.arguments) };
                thread.log.unwrap_or_default()
            };
            // SAFETY: the fibers are dropped below, before anything that they borrow.
            unsafe { Fiber::with_stack_unchecked(stack, body) }
        };
        let mut fibers: Vec<_> = stacks[..self.threads].iter_mut().enumerate().map(spawn).collect();
        let result = self.schedule(&mut fibers, wavefronts);
        // SAFETY: abandoning a fiber after a fault leaks its log at worst.
        fibers.iter_mut().for_each(|fiber| unsafe { fiber.force_reset() });
        result
    }

    fn schedule(
        &self,
        fibers: &mut [Fiber<'_>],
        mut wavefronts: Option<&mut Wavefronts>,
    ) -> Result<(), String> {
        loop {
            let mut common = None;
            for warp in self.order.through(self.threads / WARP) {
                let lanes = &mut fibers[warp * WARP..][..WARP];
                let mut stop = Stop::Collective;
                while stop == Stop::Collective {
                    stop = self.advance(lanes, wavefronts.as_deref_mut())?;
                }
                agree(&mut common, stop)?;
            }
            if common == Some(Stop::End) {
                return Ok(());
            }
        }
    }

    /// Runs each lane of a warp to its next stop.
    fn advance(
        &self,
        lanes: &mut [Fiber<'_>],
        wavefronts: Option<&mut Wavefronts>,
    ) -> Result<Stop, String> {
        let (mut common, mut logs) = (None, [const { Vec::new() }; WARP]);
        for lane in self.order.through(WARP) {
            let stop;
            (stop, logs[lane]) = match lanes[lane].resume(()) {
                CoroutineResult::Yield((Stop::Fault(fault), _)) => return Err(fault),
                CoroutineResult::Yield(stopped) => stopped,
                CoroutineResult::Return(log) => (Stop::End, log),
            };
            agree(&mut common, stop)?;
        }
        if let Some(wavefronts) = wavefronts {
            wavefronts.add(&logs);
        }
        Ok(common.unwrap())
    }
}

fn agree(common: &mut Option<Stop>, stop: Stop) -> Result<(), String> {
    match common.get_or_insert_with(|| stop.clone()) {
        first if *first == stop => Ok(()),
        first => Err(format!("threads diverge between {first:?} and {stop:?}")),
    }
}
