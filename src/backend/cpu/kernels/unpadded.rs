//! Y = S X on samples without padding, with S as it is. Nothing is copied or prepared.
//!
//! A strip of a row is summed in registers, in one walk of the row's entries. Narrow samples share
//! that walk. A row's last vector overlaps the one before, as its last strip does.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::lookahead::Lookahead;
use super::output::Sink;
use super::panels::apart;
use super::sparse::Regularity;
use super::sparse_rows::{InPlace, Panel, SparseRows, WithRows, with_regular};
use super::strided::{Layout, Strided};
use crate::Csr;

/// The most vectors of a strip.
const WIDEST_STRIP: usize = 8;

pub struct UnpaddedProduct<'a> {
    pub matrix: &'a Csr,
    pub regularity: Option<Regularity>,
    /// Of each sample.
    pub rows: Range<usize>,
    /// No fewer than a vector holds.
    pub channels: usize,
    /// Whole samples.
    pub input: &'a [f32],
    pub output: &'a mut [f32],
    pub lookahead: &'a mut Lookahead,
}

impl WithSimd for UnpaddedProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let vectors = self.channels.div_ceil(S::F32_LANES);
        match vectors.div_ceil(vectors.div_ceil(WIDEST_STRIP)) {
            1 => self.all_samples::<S, 1, 4>(simd),
            2 => self.all_samples::<S, 2, 4>(simd),
            3 => self.all_samples::<S, 3, 6>(simd),
            4 => self.all_samples::<S, 4, 4>(simd),
            5 => self.all_samples::<S, 5, 5>(simd),
            6 => self.all_samples::<S, 6, 6>(simd),
            7 => self.all_samples::<S, 7, 7>(simd),
            _ => self.all_samples::<S, 8, 8>(simd),
        }
    }
}

impl UnpaddedProduct<'_> {
    /// In strips of `K` vectors, `N / K` samples at a time.
    #[inline(always)]
    fn all_samples<S: Simd, const K: usize, const N: usize>(&mut self, simd: S) {
        let samples = self.output.len() / (self.rows.len() * self.channels);
        let grouped = samples - samples % (N / K);
        Strips::<S, K, N> { kernel: self, simd, samples: 0..grouped }.run();
        Strips::<S, K, K> { kernel: self, simd, samples: grouped..samples }.run();
    }
}

/// The strips of some samples. A panel has `N` vectors: `K` of each of its samples.
struct Strips<'k, 'a, S, const K: usize, const N: usize> {
    kernel: &'k mut UnpaddedProduct<'a>,
    simd: S,
    samples: Range<usize>,
}

impl<S: Simd, const K: usize, const N: usize> Strips<'_, '_, S, K, N> {
    #[inline(always)]
    fn run(self) {
        let UnpaddedProduct { matrix, regularity, .. } = *self.kernel;
        match regularity {
            _ if self.samples.is_empty() => {}
            Some(regularity) => with_regular(matrix, regularity, self),
            None => self.with(InPlace(matrix)),
        }
    }
}

impl<S: Simd, const K: usize, const N: usize> WithRows for Strips<'_, '_, S, K, N> {
    #[inline(always)]
    fn with(self, matrix: impl SparseRows) {
        let Self { kernel, simd, samples } = self;
        apart(
            simd,
            #[inline(always)]
            move || {
                let (channels, columns) = (kernel.channels, kernel.matrix.columns());
                let (lanes, together) = (S::F32_LANES, N / K);
                let width = channels.min(K * lanes);
                let mut places = [0; K];
                for (vector, place) in places.iter_mut().enumerate().skip(1) {
                    *place = if vector + 1 < K { vector * lanes } else { width - lanes };
                }
                // A copy can stay in registers.
                let mut lookahead = *kernel.lookahead;
                for sample in samples.step_by(together) {
                    for column in (0..channels).step_by(width) {
                        let layout = |count: usize| Layout {
                            start: sample * count * channels + column.min(channels - width),
                            step: channels,
                            across: count * channels,
                            count,
                        };
                        let rows = kernel.rows.clone();
                        let input = Strided::runs(kernel.input, layout(columns), places);
                        let output = Strided::runs_mut(kernel.output, layout(rows.len()), places);
                        matrix.multiply(
                            Panel::<S, N> { simd, input, rows, sink: Sink::plain(simd, output) },
                            #[inline(always)]
                            || lookahead.advance(together * width),
                        );
                    }
                }
                *kernel.lookahead = lookahead;
            },
        );
    }
}
