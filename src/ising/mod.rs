//! The Ising model on any graph: exact energies, samples that cover every energy, and the reference
//! experiment, which learns the one from the other.

mod experiment;
mod hamiltonian;
mod sampler;
mod samples;
mod spins;
mod symmetry;
mod system;
mod training;

pub use experiment::Experiment;
pub use hamiltonian::{Hamiltonian, Sign};
pub use sampler::Sampler;
pub use samples::Samples;
pub use training::IsingExperiment;

pub use crate::monte_carlo as thermo;
