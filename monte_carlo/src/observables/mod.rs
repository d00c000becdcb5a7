//! What is measured on a configuration, beside its energy and its composition.

mod shells;
mod structure_factor;

pub use shells::Shells;
pub use structure_factor::StructureFactor;

/// The sum of the spins, given the sites of each component.
#[inline(always)]
pub fn magnetisation(counts: &[u32]) -> f64 {
    counts.as_chunks().0.iter().map(|&[down, up]| f64::from(up) - f64::from(down)).sum()
}
