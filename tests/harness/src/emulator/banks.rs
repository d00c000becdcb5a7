//! Counts shared memory's bank conflicts, by the rules of the CUDA programming guide.
//!
//! Between two barriers, the n-th accesses of a warp's lanes are taken to be one instruction. Where
//! lanes diverge, that counts conflicts that the hardware would not have.

use std::collections::BTreeSet;

const BANKS: usize = 32;

/// The passes through shared memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wavefronts {
    /// Without any conflict.
    pub ideal: usize,
    /// With the conflicts.
    pub actual: usize,
}

/// An access, as the words of shared memory that it covers.
pub type Access = std::ops::Range<usize>;

impl Wavefronts {
    /// Adds the accesses of each lane of a warp.
    pub fn add(&mut self, lanes: &[Vec<Access>]) {
        for index in 0..lanes.iter().map(Vec::len).max().unwrap_or(0) {
            let accesses: Vec<_> = lanes.iter().map(|lane| lane.get(index)).collect();
            let widest = accesses.iter().flatten().map(|access| access.len()).max().unwrap();
            // A pass moves 128 bytes, so quads are served a quarter of a warp at a time.
            for group in accesses.chunks(BANKS / widest) {
                let words: BTreeSet<_> =
                    group.iter().flatten().copied().cloned().flatten().collect();
                let mut in_bank = [0; BANKS];
                words.iter().for_each(|word| in_bank[word % BANKS] += 1);
                self.ideal += usize::from(!words.is_empty());
                self.actual += in_bank.into_iter().max().unwrap();
            }
        }
    }
}
