//! One tile's configuration and sums, as moves see them.

use super::perceptron::Workspace;
use super::{Head, Tables, Vector};
use crate::Incremental;
use crate::moves::Move;

pub(super) struct Cell<'a> {
    pub tables: &'a Tables,
    pub occupants: &'a mut [u8],
    pub sums: &'a mut [Vector],
    /// Of each site, if the head is a perceptron.
    energies: &'a mut [f32],
    /// The sites whose energies the last move replaced, and those energies.
    replaced: Vec<(u32, f32)>,
    workspace: Workspace,
}

impl<'a> Cell<'a> {
    pub fn new(
        tables: &'a Tables,
        (occupants, sums, energies): (&'a mut [u8], &'a mut [Vector], &'a mut [f32]),
    ) -> Self {
        Self {
            tables,
            occupants,
            sums,
            energies,
            replaced: vec![],
            workspace: Workspace::default(),
        }
    }

    /// A site's sums.
    #[inline(always)]
    pub fn sums_of(&self, site: usize) -> &[Vector] {
        let vectors = self.tables.head.vectors();
        &self.sums[site * vectors..][..vectors]
    }

    /// Changes a site's occupant, and the sums but not the energies that depend on it.
    pub fn set(&mut self, site: usize, to: u8) {
        let from = self.occupants[site];
        if from != to {
            let (flip, _) = self.tables.flip(self.occupants, (site, from, to));
            match &self.tables.head {
                Head::Squares(squares) => squares.add(&flip, self.sums),
                Head::Perceptron(perceptron) => perceptron.add(&flip, self.sums),
            }
            self.occupants[site] = to;
        }
    }

    /// Changes a site's occupant, and gives the change of energy.
    pub fn flip(&mut self, (site, from, to): (usize, u8, u8)) -> f64 {
        let (flip, mut change) = self.tables.flip(self.occupants, (site, from, to));
        match &self.tables.head {
            Head::Squares(squares) => change += squares.flip(&flip, self.sums),
            Head::Perceptron(perceptron) => {
                perceptron.add(&flip, self.sums);
                perceptron.evaluate(self.sums, flip.sites, &mut self.workspace);
                for (&site, &energy) in flip.sites.iter().zip(&self.workspace.energies) {
                    let before = std::mem::replace(&mut self.energies[site as usize], energy);
                    change += f64::from(energy) - f64::from(before);
                    self.replaced.push((site, before));
                }
            }
        }
        self.occupants[site] = to;
        change
    }

    /// Starts a move that [`Incremental::undo`] can take back.
    pub fn begin(&mut self) {
        self.replaced.clear();
    }
}

impl Incremental for Cell<'_> {
    const IS_EXACT: bool = false;

    #[inline(always)]
    fn occupant(&self, site: usize) -> u8 {
        self.occupants[site]
    }

    #[inline(always)]
    fn estimate(&self, step: Move) -> f64 {
        self.tables.screen.estimate(self, step)
    }

    fn estimate_error(&self) -> f64 {
        self.tables.screen.error
    }

    fn make(&mut self, step: Move) -> f64 {
        self.begin();
        step.flips().map(|flip| self.flip(flip)).sum()
    }

    fn undo(&mut self, step: Move) {
        step.flips().rev().for_each(|(site, from, _)| self.set(site, from));
        for &(site, energy) in self.replaced.iter().rev() {
            self.energies[site as usize] = energy;
        }
    }
}
