//! Matrix algorithms as graph networks: [`blocks`] holds them, [`Solver`] iterates them on many
//! right-hand sides, and a [`smoother`] learns Jacobi's damping row by row.

pub mod blocks;
mod lanczos;
pub mod smoother;
mod solve;
mod tuning;

pub use lanczos::Spectrum;
pub use solve::{Solution, Solver};
pub use tuning::Method;

use crate::{Csr, Error, Result};

/// Entries that agree to this share of the diagonal count as symmetric, as after rounding to text.
const SYMMETRY_TOLERANCE: f64 = 1e-7;

/// The diagonal of a square matrix, which Jacobi's method divides by.
pub fn diagonal(matrix: &Csr) -> Result<Vec<f64>> {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    if rows != columns || rows == 0 {
        let cause =
            format!("the matrix must be square and not empty, but it is {rows} × {columns}");
        return Err(Error::Invalid(cause));
    }
    let diagonal: Vec<_> = (0..rows as u32).map(|row| matrix.at(row, row)).collect();
    let mut zeros = (1..).zip(&diagonal).filter(|(_, value)| !value.is_normal());
    match zeros.next() {
        None => Ok(diagonal),
        Some((first, _)) => Err(Error::Invalid(format!(
            "Jacobi's method divides by the diagonal, but that is zero in {} of {rows} rows, first \
             in row {first} (counting from 1)",
            1 + zeros.count()
        ))),
    }
}

/// Whether D⁻¹A is similar to a symmetric matrix: A is symmetric, and its diagonal has one sign.
fn has_real_spectrum(matrix: &Csr, diagonal: &[f64]) -> bool {
    let root = |row: u32| diagonal[row as usize].abs().sqrt();
    diagonal.iter().all(|value| value.signum() == diagonal[0].signum())
        && matrix.entries().all(|(row, column, value)| {
            (value - matrix.at(column, row)).abs() <= SYMMETRY_TOLERANCE * root(row) * root(column)
        })
}
