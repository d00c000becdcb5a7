//! Transposes a matrix in registers, in squares as wide as a vector.

use pulp::{Simd, WithSimd};

use super::lookahead::Lookahead;
use super::matrix::{Matrix, MatrixMut};
use super::strided::{Layout, Strided};
use crate::backend::cpu::InstructionSet;

/// A number of columns that holds whole squares and whole cache lines.
pub const TRANSPOSE_BAND: usize = 32;

/// Sets the rows of `to` to the columns of `from`, starting with `first_column`. Neither needs
/// padding, and neither may be empty.
pub struct Transpose<'a> {
    pub from: Matrix<'a>,
    pub first_column: usize,
    pub to: MatrixMut<'a>,
    pub lookahead: &'a mut Lookahead,
}

impl WithSimd for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match S::F32_LANES {
            16 => self.squares::<S, 16>(simd),
            8 => self.squares::<S, 8>(simd),
            4 => self.squares::<S, 4>(simd),
            1 => self.squares::<S, 1>(simd),
            lanes => unreachable!("no instruction set has {lanes} lanes"),
        }
    }
}

impl Transpose<'_> {
    /// Uses the largest squares that fit.
    pub(in crate::backend::cpu) fn run(self, instructions: InstructionSet) {
        instructions.run_within(self.from.height.min(self.to.height), self);
    }

    /// The last square of a row or a column overlaps the one before.
    #[inline(always)]
    fn squares<S: Simd, const SIDE: usize>(self, simd: S) {
        let Self { from, first_column, to, lookahead } = self;
        let (rows, columns) = (from.height, to.height);
        // A piece starts at every value, so that one layout serves both loops.
        let layout = |start: usize, [height, width]: [usize; 2], stride: usize| {
            let count = (height - SIDE) * stride + width - SIDE + 1;
            Layout { start, step: 1, across: stride, count }
        };
        let source = layout(first_column, [rows, columns], from.stride);
        let source = Strided::<S::f32s, SIDE, _>::new(from.values, source);
        let mut target = Strided::new_mut(to.values, layout(0, [columns, rows], to.stride));
        for row in 0..rows.div_ceil(SIDE) {
            let row = (row * SIDE).min(rows - SIDE);
            for column in 0..columns.div_ceil(SIDE) {
                let column = (column * SIDE).min(columns - SIDE);
                lookahead.advance(SIDE * SIDE);
                let square = source.get(row * from.stride + column);
                target.set(column * to.stride + row, transposed(simd, square));
            }
        }
    }
}

/// Transposes each block of four by four where it lies, and then moves the blocks.
#[inline(always)]
fn transposed<S: Simd, const SIDE: usize>(simd: S, mut square: [S::f32s; SIDE]) -> [S::f32s; SIDE] {
    for rows in square.as_chunks_mut::<4>().0 {
        // pulp leaves the order of this shuffle open. The tests hold each instruction set to it.
        *rows = simd.deinterleave_shfl_f32s(*rows);
    }
    #[cfg(target_arch = "x86_64")]
    for _ in 0..SIDE.ilog2().saturating_sub(2) {
        let before = square;
        for pair in 0..SIDE / 2 {
            let row = pair / 4 * 8 + pair % 4;
            [square[pair], square[pair + SIDE / 2]] = unzip(simd, before[row], before[row + 4]);
        }
    }
    square
}

/// The even groups of four values in `a` and `b`, and the odd ones. pulp has no such shuffle.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn unzip<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    let simd: &dyn std::any::Any = &simd;
    if let Some(V4 { avx512f, .. }) = simd.downcast_ref() {
        let (a, b) = (cast(a), cast(b));
        cast([
            avx512f._mm512_shuffle_f32x4::<0x88>(a, b),
            avx512f._mm512_shuffle_f32x4::<0xdd>(a, b),
        ])
    } else if let Some(V3 { avx, .. }) = simd.downcast_ref() {
        let (a, b) = (cast(a), cast(b));
        cast([avx._mm256_permute2f128_ps::<0x20>(a, b), avx._mm256_permute2f128_ps::<0x31>(a, b)])
    } else {
        unreachable!("only AVX2 and AVX-512 have over four lanes")
    }
}
