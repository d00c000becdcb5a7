//! The Metropolis step, with Christen and Fox's delayed acceptance for energies that are costly.
//!
//! A cheap estimate rejects most of the moves that the energy would. A move that passes is made, and is
//! then judged by its true cost plus that with which the estimate would oppose its reverse. That keeps
//! detailed balance exactly, however poor the estimate is. While it errs by less than a margin, the same
//! moves are accepted as without it.

use serde::{Deserialize, Serialize};

use crate::Draws;
use crate::moves::{Move, Propose};

/// The margin, in root-mean-square errors of the estimate.
const MARGIN: f64 = 2.0;
/// An error of this share of kT barely changes a move's chance, so it needs no margin.
const HARMLESS: f64 = 0.75;
const DRAWN_AT_ONCE: usize = 16;

/// A configuration that knows what a move does to its energy, leaving out any chemical work.
pub trait Incremental {
    /// Whether the estimate is the change itself.
    const IS_EXACT: bool;

    /// What is on a site.
    fn occupant(&self, site: usize) -> u8;

    /// The change of energy, or a cheap guess that depends on the configuration and the move alone.
    fn estimate(&self, step: Move) -> f64;

    /// The root-mean-square error of that guess.
    fn estimate_error(&self) -> f64;

    /// Makes a move, and gives the change of energy.
    fn make(&mut self, step: Move) -> f64;

    /// Takes back the move that was just made.
    fn undo(&mut self, step: Move);
}

/// The weight that a sampler gives to each energy.
pub trait Rule {
    /// The logarithm of one energy's weight over another's.
    fn cost(&self, from: f64, to: f64) -> f64;

    /// Whether a move is accepted. It is asked once for each, with `to` equal to `from` if the estimate
    /// has rejected it.
    #[inline(always)]
    fn accepts(&mut self, from: f64, to: f64, threshold: f64) -> bool {
        self.cost(from, to) <= threshold
    }

    /// What is taken off an estimate with this error, before it can reject a move.
    fn margin(&self, error: f64) -> f64 {
        MARGIN * error
    }
}

/// The weight exp(−β E), given β.
#[derive(Clone, Copy, Debug)]
pub struct Boltzmann(pub f64);

impl Rule for Boltzmann {
    #[inline(always)]
    fn cost(&self, from: f64, to: f64) -> f64 {
        self.0 * (to - from)
    }

    fn margin(&self, error: f64) -> f64 {
        if self.0 > 0.0 { (MARGIN * error - HARMLESS / self.0).max(0.0) } else { f64::INFINITY }
    }
}

/// A configuration at a temperature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replica {
    /// What is on each site.
    pub occupants: Vec<u8>,
    /// E − Σ μ n.
    pub energy: f64,
    /// 1 / kT for its next moves.
    pub beta: f64,
    /// The seed of its next moves' [`Draws`].
    pub seed: u64,
}

impl Replica {
    /// One at infinite temperature, whose energy is yet to be set.
    pub fn new(occupants: Vec<u8>) -> Self {
        Self { occupants, energy: 0.0, beta: 0.0, seed: 0 }
    }
}

/// A Markov chain: a configuration, its moves, and their random numbers.
pub struct Chain<C, P> {
    /// The configuration.
    pub cell: C,
    /// Its moves.
    pub moves: P,
    /// E − Σ μ n, from any origin.
    pub energy: f64,
    /// The random numbers.
    pub draws: Draws,
}

impl<C: Incremental, P: Propose> Chain<C, P> {
    /// Tries so many moves.
    #[inline(always)]
    pub fn advance(&mut self, rule: &mut impl Rule, count: usize) {
        let Self { cell, moves, draws, .. } = self;
        let (margin, mut energy) = (rule.margin(cell.estimate_error()), self.energy);
        for done in (0..count).step_by(DRAWN_AT_ONCE) {
            for draw in draws.take::<DRAWN_AT_ONCE>().iter().take(count - done) {
                let step = moves.propose(draw.choices, |site| cell.occupant(site));
                if let Some(to) = attempt(cell, rule, step, [energy, margin, draw.threshold.into()])
                {
                    moves.accept(step);
                    energy = to;
                }
            }
        }
        self.energy = energy;
    }
}

/// Tries a move from an energy, and gives the new one if it is accepted.
#[inline(always)]
fn attempt<C: Incremental>(
    cell: &mut C,
    rule: &mut impl Rule,
    step: Move,
    [energy, margin, threshold]: [f64; 3],
) -> Option<f64> {
    if C::IS_EXACT {
        let to = energy + (cell.estimate(step) - step.chemical_work);
        return rule.accepts(energy, to, threshold).then(|| cell.make(step)).map(|_| to);
    }
    if estimated_cost(cell, rule, step, [energy, margin]) > threshold {
        rule.accepts(energy, energy, threshold);
        return None;
    }
    let to = energy + (cell.make(step) - step.chemical_work);
    let opposition = estimated_cost(cell, rule, step.reversed(), [to, margin]);
    if rule.accepts(energy, to, threshold - opposition) {
        return Some(to);
    }
    cell.undo(step);
    None
}

/// The least that the estimate takes a move to cost. It is never negative.
#[inline(always)]
fn estimated_cost(
    cell: &impl Incremental,
    rule: &impl Rule,
    step: Move,
    [energy, margin]: [f64; 2],
) -> f64 {
    let least = cell.estimate(step) - step.chemical_work - margin;
    if least > 0.0 { rule.cost(energy, energy + least).max(0.0) } else { 0.0 }
}
