//! What either path makes of a batch.

use monograph_codegen::QUAD;

use super::arguments::Partials;
use super::{Driver, Launch};
use crate::Plan;
use crate::plan::Packing;
use crate::plan::ops::Pass;

/// The launches that take one batch through a pass.
pub(super) struct Work<D: Driver> {
    pub launches: Vec<Launch<D::Function>>,
    /// Where a backward pass leaves the packed gradient, followed by a quad with the loss.
    pub gradient: Partials,
}

/// The values in each partial sum of [`Work::gradient`].
pub(super) fn gradient_size(plan: &Plan, pass: Pass) -> usize {
    if pass == Pass::Training { Packing::new(plan, QUAD).trainable() + QUAD } else { 0 }
}
