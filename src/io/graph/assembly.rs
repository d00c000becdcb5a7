//! Builds a matrix from the entries that a file lists.

use monograph_plan::graph::Entry;

use crate::Csr;
use crate::io::{Parsed, refuse};
use crate::memory::ensure_available;

/// The matrix of about `count` entries, with repeats summed, if there is the memory for it. With
/// `mirror`, each entry off the diagonal also stands across from it, times that factor.
pub(super) fn assemble(
    [rows, columns]: [usize; 2],
    count: usize,
    entries: impl Iterator<Item = Entry> + Clone,
    mirror: Option<f64>,
) -> Parsed<Csr> {
    Csr::check_size(rows, columns, count)?;
    ensure_available("the matrix", Csr::bytes(rows, count * (1 + usize::from(mirror.is_some()))))?;
    let Some(factor) = mirror else { return Ok(Csr::from_entries(rows, columns, entries)?) };
    Ok(Csr::from_entries(rows, columns, Mirrored { entries, factor, across: None })?)
}

/// Each entry, and then its image across the diagonal.
#[derive(Clone)]
struct Mirrored<I> {
    entries: I,
    factor: f64,
    across: Option<Entry>,
}

fn image((row, column, value): Entry, factor: f64) -> Option<Entry> {
    (row != column).then_some((column, row, factor * value))
}

impl<I: Iterator<Item = Entry>> Iterator for Mirrored<I> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let across = self.across.take();
        across.or_else(|| self.entries.next().inspect(|&it| self.across = image(it, self.factor)))
    }

    /// This is one tight loop, which that of `flat_map` is not.
    #[inline]
    fn fold<B, F: FnMut(B, Entry) -> B>(self, state: B, mut step: F) -> B {
        let state = self.across.into_iter().fold(state, &mut step);
        self.entries.fold(state, move |state, entry| {
            match (step(state, entry), image(entry, self.factor)) {
                (state, Some(across)) => step(state, across),
                (state, None) => state,
            }
        })
    }
}

/// The matrix made exactly symmetric, if it is so up to rounding. A bond's two directions differ by
/// that where its images were summed in another order.
pub(super) fn symmetric(matrix: Csr) -> Parsed<Option<Csr>> {
    const ROUNDING: f64 = 1e-6;
    if matrix.is_symmetric() {
        return Ok(Some(matrix));
    }
    let agrees = |(i, j, value): Entry| (value - matrix.at(j, i)).abs() <= ROUNDING * value.abs();
    if !matrix.entries().all(agrees) {
        return Ok(None);
    }
    let means = matrix.entries().map(|(i, j, value)| (i, j, value.midpoint(matrix.at(j, i))));
    assemble([matrix.rows(); 2], matrix.nonzeros(), means, None).map(Some)
}

/// Drops the zeros of a matrix, whose repeated entries must have had a finite sum.
pub(super) fn without_zeros(matrix: Csr) -> Parsed<Csr> {
    let values = || matrix.values().iter();
    // Without an early exit the common case is vectorised.
    if values().fold(true, |all, &value| all & (value != 0.0) & (value.abs() <= f64::MAX)) {
        return Ok(matrix);
    }
    if !values().all(|value| value.is_finite()) {
        refuse!("repeated entries add up to more than float64 holds");
    }
    let nonzero = matrix.entries().filter(|entry| entry.2 != 0.0);
    assemble([matrix.rows(), matrix.columns()], matrix.nonzeros(), nonzero, None)
}
