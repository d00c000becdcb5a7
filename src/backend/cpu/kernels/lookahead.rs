//! Fetches the next task's memory a little at a time, so that it arrives behind the arithmetic.
//!
//! A processor's own prefetcher follows long streams. It loses the many short ones of small samples.

use crate::backend::cpu::memory::prefetch;

/// What is fetched of each array at a time: two cache lines.
type Portion = [f32; 32];

#[derive(Clone, Copy)]
pub struct Lookahead {
    /// For the input and the output: the next address, and the bytes from there to the one after.
    streams: [(*const Portion, usize); 2],
    /// The work from one fetch to the next.
    period: usize,
    /// The work since the last fetch.
    work: usize,
}

impl Lookahead {
    /// Fetches nothing.
    pub const NONE: Self =
        Self { streams: [(std::ptr::null(), 0); 2], period: usize::MAX, work: 0 };

    /// Fetches as much again as each slice holds, from its end on, while kernels store `work` values.
    pub fn after(input: &[f32], output: &[f32], work: usize) -> Self {
        let fetches = size_of_val(input).max(size_of_val(output)).div_ceil(size_of::<Portion>());
        let stream = |values: &[f32]| {
            (values.as_ptr_range().end.cast(), size_of_val(values).div_ceil(fetches))
        };
        Self { streams: [input, output].map(stream), period: (work / fetches).max(1), work: 0 }
    }

    /// Keeps pace with a kernel that stores so many more values.
    #[inline(always)]
    pub fn advance(&mut self, values: usize) {
        self.work += values;
        while self.work >= self.period {
            self.work -= self.period;
            for (next, step) in &mut self.streams {
                prefetch(*next);
                *next = next.wrapping_byte_add(*step);
            }
        }
    }
}
