//! Transposes a matrix in squares of four by four, and in bands that stay in cache.

use super::matrix::{Matrix, MatrixMut};
use super::strided::{Layout, Strided};

/// The rows that move together. They fill two cache lines of each output row.
pub const TRANSPOSE_BAND: usize = 32;

type Square = [[f32; 4]; 4];

/// Sets the rows of `to` to the columns of `from`, starting with `first_column`. Neither needs
/// padding.
pub fn transpose(from: Matrix<'_>, first_column: usize, to: MatrixMut<'_>) {
    let (rows, columns) = (from.height / 4 * 4, to.height / 4 * 4);
    for band in (0..rows).step_by(TRANSPOSE_BAND) {
        for column in (0..columns).step_by(4) {
            let count = (rows - band).min(TRANSPOSE_BAND) / 4;
            let start = band * from.stride + first_column + column;
            let down = Layout { start, step: 4 * from.stride, across: from.stride, count };
            let along =
                Layout { start: column * to.stride + band, step: 4, across: to.stride, count };
            let (source, mut target) =
                (Strided::new(from.values, down), Strided::new_mut(to.values, along));
            (0..count).for_each(|square| target.set(square, transposed(source.get(square))));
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
