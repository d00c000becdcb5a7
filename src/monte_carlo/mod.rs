//! Thermodynamics by Monte Carlo.
//!
//! A [`System`] is an Ising Hamiltonian, a trained network, or any function of spins or of an alloy's
//! atoms, with the [`Contents`] of its sites. Two samplers take it:
//!
//! | Sampler | Gives |
//! |---|---|
//! | [`simulation`]: Metropolis with replica exchange | energy, heat capacity, composition and order at some temperatures, on a cell of any size |
//! | [`Walk`]: Wang-Landau | ln g(E), and with it entropy and every temperature, on a small cell |
//!
//! ```
//! use monograph::monte_carlo::{Settings, System, Walk};
//! use monograph::ising::{Hamiltonian, Sign};
//!
//! let hamiltonian = Hamiltonian::new(&"torus:4x4".parse()?, Sign::Minus)?;
//! let settings = Settings { steps: Some(200_000), ..Settings::default() };
//! let mut walk = Walk::new(System::exact(&hamiltonian), &settings)?;
//! while walk.advance()? {}
//! let results = walk.results(Some(&[2.0, 3.0]), 1.0)?;
//! assert!(results.observables[0].heat_capacity.is_some_and(|c| (c.mean - 0.6).abs() < 0.1));
//! # Ok::<(), monograph::Error>(())
//! ```

mod annealing;
mod contents;
mod estimate;
mod hamiltonian;
mod models;
mod report;
pub mod simulation;
mod system;
mod walk;

pub use contents::Contents;
pub use estimate::Estimate;
#[doc(hidden)]
pub use hamiltonian::Sites;
pub use system::System;
pub use walk::{Density, Observables, RESULT_FILES, Results, Settings, Walk};

pub(crate) use self::contents::{Allowed, Occupant};
pub(crate) use self::hamiltonian::{Hamiltonian, KnownSpectrum, Profile};
pub(crate) use self::system::{Geometry, Spin};

/// Boltzmann's constant in eV/K.
pub const BOLTZMANN_EV: f64 = 8.617_333_262e-5;
