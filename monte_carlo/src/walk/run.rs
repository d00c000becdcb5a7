//! One independent run: its weights, its walkers, and the tally of their visits.

use serde::{Deserialize, Serialize};

use super::refinement::Refinement;
use super::{Levels, Tally, WangLandau};
use crate::moves::Propose;
use crate::observables::magnetisation;
use crate::{Chain, Incremental, Rule};

/// Visits share a line if they differ by less than these shares of a level's width, and of their distance
/// from the lowest energy.
const LINE_WIDTH: [f64; 2] = [1.0 / 32.0, 1.0 / 128.0];
/// The sweeps in which a walker must reach the energy window.
const APPROACH_SWEEPS: u64 = 1000;
/// The window that holds all energies.
pub const NO_WINDOW: [f64; 2] = [f64::MIN, f64::MAX];

/// A configuration and its energy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walker {
    /// What is on each site.
    pub occupants: Vec<u8>,
    /// E − Σ μ n.
    pub energy: f64,
}

/// What a tally sums beside the energy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tallied {
    /// Nothing, since the composition is fixed.
    Nothing,
    /// The sum of the spins, and its square.
    Magnetisation,
    /// The same with no sign. Without fields the sum averages to zero, even in the ordered phase.
    AbsoluteMagnetisation,
    /// The sites that each component has.
    Composition,
}

/// How a run spends its steps.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The levels of its weights.
    pub levels: Levels,
    /// The steps of Wang-Landau.
    pub learning_steps: u64,
    /// The steps of Berg's recursion after those. The rest are tallied.
    pub refining_steps: u64,
    /// Successive states differ little, so only one in so many is recorded.
    pub steps_per_record: usize,
    /// The energies to stay within.
    pub window: [f64; 2],
    /// The lowest kT that is wanted.
    pub coldest: Option<f64>,
    /// What to tally.
    pub tallied: Tallied,
    /// The root-mean-square change of energy by a move.
    pub typical_change: f64,
    /// Energies that differ by less are the same but for rounding.
    pub resolution: f64,
}

/// One of some independent runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
// Threads work on neighbours in a slice, which must share no cache line.
#[repr(align(128))]
pub struct Run {
    /// Its estimate of ln g.
    pub weights: WangLandau,
    /// The walkers that share those weights.
    pub walkers: Vec<Walker>,
    /// A visit counts with its g over that of its line's anchor.
    pub tally: Tally,
    /// The lowest energy seen within the window.
    pub lowest: f64,
    /// Whether the window's lower and upper edge ever stopped a move.
    pub stopped: [bool; 2],
    window: [f64; 2],
    tallied: Tallied,
    steps_per_record: usize,
    resolution: f64,
    approach: Approach,
    refinement: Refinement,
}

/// Annealing towards the window.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Approach {
    steps_left: u64,
    temperature_per_step: f64,
    /// The energy closest to the window so far.
    closest: f64,
}

impl Run {
    /// One that starts from these walkers.
    pub fn new(schedule: &Schedule, walkers: Vec<Walker>) -> Self {
        let &Schedule { steps_per_record, window, coldest, tallied, resolution, .. } = schedule;
        let (levels, sites) = (schedule.levels.clone(), walkers[0].occupants.len());
        let steps_left = APPROACH_SWEEPS * (sites * walkers.len()) as u64;
        let temperature_per_step = 0.5 * schedule.typical_change / steps_left as f64;
        let records = schedule.refining_steps / steps_per_record as u64;
        Self {
            refinement: Refinement::new(levels.count, sites, records, coldest),
            weights: WangLandau::new(levels, schedule.learning_steps),
            tally: Tally::default(),
            lowest: f64::MAX,
            stopped: [false; 2],
            approach: Approach { steps_left, temperature_per_step, closest: walkers[0].energy },
            window,
            tallied,
            steps_per_record,
            resolution,
            walkers,
        }
    }

    /// Lets a chain take about so many steps.
    #[inline(always)]
    pub fn advance(&mut self, chain: &mut Chain<impl Incremental, impl Propose>, steps: u64) {
        let count = self.steps_per_record;
        for _ in 0..steps.div_ceil(count as u64) {
            if !self.weights.is_learning() && self.window == NO_WINDOW {
                chain.advance(&mut self.weights.fixed_rule(chain.energy), count);
            } else {
                chain.advance(self, count);
            }
            self.record(chain.energy, chain.moves.counts());
        }
    }

    /// How far an energy lies outside the window.
    #[inline(always)]
    pub fn distance(&self, energy: f64) -> f64 {
        (self.window[0] - energy).max(energy - self.window[1]).max(0.0)
    }

    /// Whether a walker is outside the window, and has time left to reach it.
    pub fn is_approaching(&self) -> bool {
        self.approach.steps_left > 0
            && self.walkers.iter().any(|walker| self.distance(walker.energy) > 0.0)
    }

    /// The energy that came closest to the window.
    pub fn closest_approach(&self) -> f64 {
        self.approach.closest
    }

    #[cold]
    fn step_outside(&mut self, from: f64, to: f64, threshold: f64) -> bool {
        if self.distance(from) == 0.0 {
            self.stopped[usize::from(to > from)] = true;
            // The walker stays, which counts as a visit.
            self.weights.step(from, from, threshold);
            return false;
        }
        if self.distance(to) < self.distance(self.approach.closest) {
            self.approach.closest = to;
        }
        self.approach.steps_left = self.approach.steps_left.saturating_sub(1);
        let temperature =
            self.approach.temperature_per_step * (self.approach.steps_left + 1) as f64;
        self.distance(to) - self.distance(from) <= temperature * threshold
    }

    /// Refines the weights with a walker's state or, once they are fixed, tallies it. `counts` has the
    /// sites of each component.
    #[inline(always)]
    pub fn record(&mut self, energy: f64, counts: &[u32]) {
        if self.weights.is_learning() || self.distance(energy) > 0.0 {
            return;
        }
        self.lowest = self.lowest.min(energy);
        if !self.refinement.is_done() {
            return self.refinement.visit(energy, &mut self.weights);
        }
        let (weights, levels) = (&self.weights, &self.weights.levels);
        let [of_level, of_height] = LINE_WIDTH;
        let tolerance =
            (of_level * levels.width_at(energy)).min(of_height * (energy - self.lowest));
        let (values, sum) = match self.tallied {
            Tallied::Nothing => (0, 0.0),
            Tallied::Composition => (counts.len(), 0.0),
            Tallied::Magnetisation => (2, magnetisation(counts)),
            Tallied::AbsoluteMagnetisation => (2, magnetisation(counts).abs()),
        };
        let line = self.tally.line(energy, tolerance.max(self.resolution), values);
        let weight = match levels.discrete {
            true => 1.0,
            false => (weights.ln_g(energy) - weights.ln_g(line.anchor)).exp(),
        };
        match self.tallied {
            Tallied::Composition => line.add(energy, weight, counts.iter().map(|&it| it.into())),
            _ => line.add(energy, weight, [sum, sum * sum].into_iter()),
        }
    }
}

impl Rule for Run {
    #[inline(always)]
    fn cost(&self, from: f64, to: f64) -> f64 {
        // On the way to the window, ln g says nothing.
        if self.distance(from) > 0.0 { 0.0 } else { self.weights.fixed_rule(from).cost(from, to) }
    }

    #[inline(always)]
    fn accepts(&mut self, from: f64, to: f64, threshold: f64) -> bool {
        let [low, high] = self.window;
        if (from < low) | (from > high) | (to < low) | (to > high) {
            return self.step_outside(from, to, threshold);
        }
        if to < self.lowest {
            self.lowest = to;
        }
        self.weights.step(from, to, threshold)
    }
}
