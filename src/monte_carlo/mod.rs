//! Thermodynamics at every temperature, from a Wang-Landau walk in energy.
//!
//! A [`System`] is an Ising Hamiltonian, a trained network, or any function of spins or of an
//! alloy's atoms.
//!
//! Each of several independent runs first learns ln g(E) with a 1/t schedule. It then walks on with
//! those weights fixed, and tallies its visits. The tally corrects what the learning left over, so
//! the result has no bias from a changing ln f, and the runs' scatter gives the error bars.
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

mod batch;
mod checkpoint;
mod files;
mod network;
mod random;
mod refinement;
mod results;
mod run;
mod spectrum;
mod survey;
mod system;
mod walk;
mod wang_landau;

#[doc(hidden)]
pub use batch::Sites;
pub use files::RESULT_FILES;
pub use results::{Density, Estimate, Observables, Results};
pub use system::System;
pub use walk::{Settings, Walk};

pub(crate) use self::random::{Random, exponential_variate, streams};
pub(crate) use self::run::{Run, Walker};
pub(crate) use self::survey::{Magnetisation, Survey};
pub(crate) use self::system::Landscape;
pub(crate) use self::wang_landau::{Levels, WangLandau};

/// Boltzmann's constant in eV/K.
pub const BOLTZMANN_EV: f64 = 8.617_333_262e-5;
