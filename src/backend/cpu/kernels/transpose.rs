//! Transposes a matrix in squares of four by four, and in bands that stay in cache.

use super::matrix::{Matrix, MatrixMut};
use super::strided::{Layout, Strided};

/// The rows that move together. They fill one cache line of each output row.
pub const TRANSPOSE_BAND: usize = 16;

type Square = [[f32; 4]; 4];

/// Sets the rows of `to` to the columns of `from`, starting with `first_column`. Neither needs
/// padding.
pub fn transpose(from: Matrix<'_>, first_column: usize, to: MatrixMut<'_>) {
    let (rows, columns) = (from.height / 4 * 4, to.height / 4 * 4);
    for band in (0..rows).step_by(TRANSPOSE_BAND) {
        for column in (0..columns).step_by(4) {
            for row in (band..rows.min(band + TRANSPOSE_BAND)).step_by(4) {
                let start = row * from.stride + first_column + column;
                let square = |start, stride| Layout { start, step: 0, across: stride, count: 1 };
                let source = Strided::new(from.values, square(start, from.stride));
                Strided::new_mut(to.values, square(column * to.stride + row, to.stride))
                    .set(0, transposed(source.get(0)));
            }
        }
    }
    for column in 0..to.height {
        for row in if column < columns { rows } else { 0 }..from.height {
            to.values[column * to.stride + row] =
                from.values[row * from.stride + first_column + column];
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
fn transposed(square: Square) -> Square {
    let [mut a, mut b, mut c, mut d] = square.map(pulp::cast);
    // SAFETY: every x86-64 processor has SSE.
    unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
    [a, b, c, d].map(pulp::cast)
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transposed(square: Square) -> Square {
    std::array::from_fn(|column| square.map(|row| row[column]))
}
