//! What is measured on a configuration, beside its energy and its composition.

mod shells;
mod structure_factor;

pub use shells::Shells;
pub use structure_factor::StructureFactor;
