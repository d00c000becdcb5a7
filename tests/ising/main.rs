//! The Ising model, against sums written out here and against exact results.

mod command;
mod sampler;
mod simulation;
mod thermo;
