//! Counts what launches ask of global memory.

use std::collections::HashSet;

/// The unit in which DRAM is read and written.
const SECTOR: usize = 32;

#[derive(Default)]
pub struct Traffic {
    /// What moves to or from DRAM, if the caches serve every repeat within a launch and keep nothing
    /// from one launch to the next.
    pub bytes: usize,
    /// The most loads that any thread has made in one launch.
    pub most_loads: usize,
    /// The sectors that this launch has read, and those that it has written.
    sectors: HashSet<(usize, bool)>,
}

impl Traffic {
    pub fn start_launch(&mut self) {
        self.sectors.clear();
    }

    pub fn add(&mut self, address: usize, writes: bool, loads_of_thread: usize) {
        self.bytes += SECTOR * usize::from(self.sectors.insert((address / SECTOR, writes)));
        self.most_loads = self.most_loads.max(loads_of_thread);
    }
}
