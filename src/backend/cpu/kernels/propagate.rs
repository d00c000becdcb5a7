//! Y = S X for a sparse S: each output row sums a few input rows, a panel of vectors at a time.
//!
//! Where a row has a single vector left, four samples make up the panel, so that they share each
//! load of the matrix. Rows need no padding: their last vector then overlaps the one before, and
//! narrower vectors serve rows that are shorter than one.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::output::{Output, Sink};
use super::panels::{Panels, apart};
use super::reduce::add;
use super::register_tile::{add_outer_product, widest_panel};
use super::slices::{HEIGHT, Slices};
use super::sparse::{Form, SparseMatrix};
use super::strided::{Indices, Layout, Strided};
use crate::Csr;

const SAMPLES_TOGETHER: usize = 4;
/// An operand of fewer values stays in a core's own cache, and needs no prefetching.
const CACHED_VALUES: usize = 128 << 10;
const PREFETCH_STEPS: usize = 8;

pub struct Propagate<'a> {
    pub matrix: &'a SparseMatrix<'a>,
    pub samples: usize,
    /// Of each sample: whole windows, if the matrix is sliced.
    pub rows: Range<usize>,
    /// Whole samples.
    pub input: Matrix<'a>,
    /// With the input's stride. Without padding, its activation must not read it.
    pub output: Output<'a>,
}

impl WithSimd for Propagate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Matrix { columns, stride, .. } = self.input;
        let width = stride.min(columns.next_multiple_of(S::F32_LANES));
        let whole = if width < 2 * S::F32_LANES { 0 } else { width - width % S::F32_LANES };
        self.all_panels(simd, whole, 4);
        match width {
            _ if width >= S::F32_LANES => self.strips(simd, simd, whole..width),
            4.. if S::F32_LANES > 4 => self.strips(simd, pulp::Scalar128b, 0..width),
            _ => self.strips(simd, pulp::Scalar, 0..width),
        }
    }
}

impl Panels for Propagate<'_> {
    #[inline(always)]
    fn panel<S: Simd, const N: usize>(&mut self, simd: S, column: usize) {
        self.multiply::<S, S, N, false>(simd, simd, 0..self.samples, column);
    }
}

impl Propagate<'_> {
    /// A slice's rows then fill the registers, and share no loads.
    #[inline(always)]
    fn is_sliced(&self) -> bool {
        matches!(self.matrix.form, Form::Sliced(_))
    }

    /// Covers some columns one vector at a time, a vector of `V`.
    #[inline(always)]
    fn strips<S: Simd, V: Simd>(&mut self, simd: S, vector: V, columns: Range<usize>) {
        let grouped =
            if self.is_sliced() { 0 } else { self.samples - self.samples % SAMPLES_TOGETHER };
        for column in columns.clone().step_by(V::F32_LANES) {
            let column = column.min(columns.end - V::F32_LANES);
            self.multiply::<S, V, SAMPLES_TOGETHER, true>(simd, vector, 0..grouped, column);
            self.multiply::<S, V, 1, false>(simd, vector, grouped..self.samples, column);
        }
    }

    /// One panel of some samples. With `ACROSS` its vectors are of `N` samples, and not of one.
    #[inline(always)]
    fn multiply<S: Simd, V: Simd, const N: usize, const ACROSS: bool>(
        &mut self,
        simd: S,
        vector: V,
        samples: Range<usize>,
        column: usize,
    ) {
        let Self { matrix, input, ref rows, ref mut output, .. } = *self;
        for sample in samples.step_by(if ACROSS { N } else { 1 }) {
            macro_rules! apart_with {
                ($method:ident $(::<$degree:literal>)? ($($argument:expr),*)) => {
                    apart(simd, #[inline(always)] || {
                        let layout = |count: usize| Layout {
                            start: sample * count * input.stride + column,
                            step: input.stride,
                            across: if ACROSS { count * input.stride } else { V::F32_LANES },
                            count,
                        };
                        let columns_apart = if ACROSS { 0 } else { V::F32_LANES };
                        Panel::<V, N> {
                            simd: vector,
                            input: Strided::new(input.values, layout(matrix.csr.columns())),
                            sink: output.sink(vector, column, columns_apart, layout(rows.len())),
                        }
                        .$method $(::<$degree>)? (rows.clone(), $($argument),*)
                    })
                };
            }
            let csr = matrix.csr;
            match matrix.form {
                Form::Regular { degree: 1, value } => apart_with!(regular::<1>(csr, value)),
                Form::Regular { degree: 2, value } => apart_with!(regular::<2>(csr, value)),
                Form::Regular { degree: 3, value } => apart_with!(regular::<3>(csr, value)),
                Form::Regular { degree: 4, value } => apart_with!(regular::<4>(csr, value)),
                Form::Regular { degree: 5, value } => apart_with!(regular::<5>(csr, value)),
                Form::Regular { degree: 6, value } => apart_with!(regular::<6>(csr, value)),
                Form::Regular { value, .. } => apart_with!(regular::<7>(csr, value)),
                Form::Sliced(_) if ACROSS => unreachable!("slices take one sample at a time"),
                Form::Sliced(ref slices) => {
                    let prefetch =
                        slices.is_scattered && csr.columns() * input.stride > CACHED_VALUES;
                    apart_with!(sliced(slices, prefetch));
                }
                Form::InPlace => apart_with!(in_place(csr)),
            }
        }
    }
}

struct Panel<'a, S: Simd, const N: usize> {
    simd: S,
    input: Strided<S::f32s, N, &'a [f32]>,
    sink: Sink<'a, S, N>,
}

impl<S: Simd, const N: usize> Panel<'_, S, N> {
    #[inline(always)]
    fn regular<const DEGREE: usize>(mut self, rows: Range<usize>, csr: &Csr, value: f32) {
        let (simd, input) = (self.simd, self.input);
        let columns = Indices::columns_of(csr).part(rows.start * DEGREE, rows.len() * DEGREE);
        self.sink.store_each(
            value,
            columns.chunks::<DEGREE>(),
            #[inline(always)]
            |columns| {
                let mut sums = input.gather(columns.at(0));
                for entry in 1..DEGREE {
                    add(simd, &mut sums, input.gather(columns.at(entry)));
                }
                sums
            },
        );
    }

    #[inline(always)]
    fn sliced(mut self, rows: Range<usize>, slices: &Slices, prefetch: bool) {
        let (input, (columns, values)) = (self.input, slices.entries());
        for (slice, steps) in slices.of(rows.clone()) {
            let steps_from = |first| columns.part(first * HEIGHT, steps.len() * HEIGHT);
            if prefetch && steps.end + PREFETCH_STEPS <= values.len() {
                for columns in steps_from(steps.start + PREFETCH_STEPS).chunks::<HEIGHT>() {
                    (0..HEIGHT).for_each(|row| input.prefetch(columns.at(row).value(), 0));
                }
            }
            let entries = (steps_from(steps.start), &values[steps]);
            if N <= widest_panel::<S>() {
                self.rows_in_step::<0, HEIGHT>(&rows, slice, entries);
            } else {
                self.rows_in_step::<0, { HEIGHT / 2 }>(&rows, slice, entries);
                self.rows_in_step::<{ HEIGHT / 2 }, { HEIGHT / 2 }>(&rows, slice, entries);
            }
        }
    }

    /// `M` rows of a slice, from its `FIRST` on.
    #[inline(always)]
    fn rows_in_step<const FIRST: usize, const M: usize>(
        &mut self,
        rows: &Range<usize>,
        slice: &[u32; HEIGHT],
        (columns, values): (Indices<'_>, &[[f32; HEIGHT]]),
    ) {
        let mut sums = [[self.simd.splat_f32s(0.0); N]; M];
        for (columns, values) in columns.chunks::<HEIGHT>().zip(values) {
            for (sums, row) in sums.iter_mut().zip(FIRST..) {
                add_scaled(self.simd, sums, values[row], self.input.gather(columns.at(row)));
            }
        }
        for (offset, sums) in sums.into_iter().enumerate() {
            let row = slice[FIRST + offset] as usize;
            if row >= rows.end {
                break;
            } else if self.sink.is_plain() {
                self.sink.values.set(row - rows.start, sums);
            } else {
                self.sink.store(row - rows.start, 1.0, sums);
            }
        }
    }

    #[inline(always)]
    fn in_place(mut self, rows: Range<usize>, csr: &Csr) {
        assert!(self.sink.is_plain());
        let (simd, input, columns) = (self.simd, self.input, Indices::columns_of(csr));
        let values = csr.values();
        for (row, span) in csr.offsets()[rows.start..=rows.end].windows(2).enumerate() {
            let values = &values[span[0] as usize..span[1] as usize];
            let columns = columns.part(span[0] as usize, values.len());
            let mut sums = [simd.splat_f32s(0.0); N];
            for (entry, &value) in values.iter().enumerate() {
                add_scaled(simd, &mut sums, value as f32, input.gather(columns.at(entry)));
            }
            self.sink.values.set(row, sums);
        }
    }
}

#[inline(always)]
fn add_scaled<S: Simd, const N: usize>(
    simd: S,
    sums: &mut [S::f32s; N],
    factor: f32,
    values: [S::f32s; N],
) {
    add_outer_product(simd, std::array::from_mut(sums), |_| factor, values);
}
