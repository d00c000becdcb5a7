//! The inner loops of Monte Carlo on a lattice or a graph. Each part knows the others by a trait alone.
//!
//! | Part | Is |
//! |---|---|
//! | [`Sublattices`] | what may sit where, in fixed amounts or at chemical potentials |
//! | [`moves`] | swaps and flips that keep to those |
//! | [`Incremental`] | a configuration that knows what a move does to its energy, such as a [`network`]'s |
//! | [`Rule`] | which moves are accepted: [`Boltzmann`]'s, or that of a [`walk`] in energy |
//! | [`observables`] | short-range order, and the structure factor |
//!
//! An energy here is E − Σ μ n, which is E itself where the amounts are fixed.

mod metropolis;
pub mod moves;
pub mod network;
pub mod observables;
mod random;
mod simd;
mod sublattices;
mod torus;
pub mod walk;

pub use metropolis::{Boltzmann, Chain, Incremental, Replica, Rule};
pub use random::{Draw, Draws, Random, derived_seed, exponential_variate, streams};
pub use simd::vectorised;
pub use sublattices::{Filling, Sublattice, Sublattices};
pub use torus::Torus;
