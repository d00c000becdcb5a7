//! What a walk runs on.

use super::random::Random;
use super::run::{Run, Walker};
use super::survey::Survey;
use crate::Result;

/// Configurations with an energy, and the moves between them.
pub struct System<'a>(pub(crate) Box<dyn Landscape + 'a>);

/// A Hamiltonian with its moves.
pub(crate) trait Landscape {
    /// Looks at the energies before any walk. The result depends on no seed.
    fn survey(&mut self) -> Result<Survey>;

    /// The walkers that a run starts with.
    fn start(&mut self, walkers: usize, random: &mut Random) -> Result<Vec<Walker>>;

    /// Lets each run try about `steps` moves, with its own generator.
    fn advance(&mut self, runs: &mut [Run], randoms: &mut [Random], steps: u64) -> Result<()>;
}
