//! Checks, shared by the back ends, that arrays have the lengths that kernels rely on.

use crate::{Csr, Error, Result};

/// The number of samples in a sparse product's input and output.
pub(super) fn check_spmm(
    matrix: &Csr,
    channels: usize,
    input: &[f32],
    output: &[f32],
) -> Result<usize> {
    let [reads, writes] =
        [matrix.columns(), matrix.rows()].map(|rows| rows.saturating_mul(channels));
    let samples = input.len().checked_div(reads).or(output.len().checked_div(writes)).unwrap_or(0);
    check_length("input values", input.len(), samples * reads)?;
    check_length("output values", output.len(), samples.saturating_mul(writes))?;
    Ok(samples)
}

pub(super) fn check_length(what: &str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::Invalid(format!("expected {expected} {what}, but got {found}")))
}
