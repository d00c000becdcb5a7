//! A walk in energy: it learns weights that make all energies about equally likely, and then tallies
//! its visits with those weights fixed.

mod levels;
mod refinement;
mod run;
mod tally;
mod wang_landau;

pub use levels::Levels;
pub use run::{NO_WINDOW, Run, Schedule, Tallied, Walker};
pub use tally::{Line, Tally};
pub use wang_landau::WangLandau;
