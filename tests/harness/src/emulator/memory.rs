//! Global memory: allocations that start as NaN, with a gap after each that is out of bounds.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

/// An overrun of less than this cannot land in another allocation.
const GAP: usize = 4096;
/// Every byte of a NaN that is also a huge index.
const UNWRITTEN: u8 = 0xff;

/// The size of each allocation, by its address.
#[derive(Default)]
pub struct Memory(BTreeMap<usize, usize>);

impl Memory {
    pub fn allocate(&mut self, bytes: usize) -> usize {
        // SAFETY: the layout is not empty, and the allocation is checked before it is filled.
        let address = unsafe {
            let address = alloc::alloc(layout(bytes));
            assert!(!address.is_null());
            address.write_bytes(UNWRITTEN, bytes);
            address.expose_provenance()
        };
        self.0.insert(address, bytes);
        address
    }

    pub fn free(&mut self, address: usize) {
        let bytes = self.0.remove(&address).expect("only allocations are freed, and only once");
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc(address as *mut u8, layout(bytes)) }
    }

    pub fn holds(&self, address: usize, bytes: usize) -> bool {
        let last = self.0.range(..=address).next_back();
        last.is_some_and(|(start, size)| address.saturating_add(bytes) <= start + size)
    }

    pub fn used(&self) -> usize {
        self.0.values().sum()
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes + GAP, 256).unwrap()
}
