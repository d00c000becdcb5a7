//! One independent run: its weights, its walkers, and the tally of their visits.

use serde::{Deserialize, Serialize};

use super::refinement::Refinement;
use super::wang_landau::{Levels, WangLandau};
use super::{Magnetisation, Survey};

/// The tally divides a band into this many bins, so that its width does not show in the results.
/// An odd number makes the edges meet.
const BINS_PER_BAND: usize = 15;
/// The shares of a run's steps for Wang-Landau and for its refinement. The rest are tallied.
const SHARES: [f64; 2] = [0.25, 0.0];
/// The same, where energies are costly.
const COSTLY_SHARES: [f64; 2] = [0.125, 0.25];
/// The sweeps in which a walker must reach the energy window.
const APPROACH_SWEEPS: u64 = 1000;
pub(super) const NO_WINDOW: [f64; 2] = [f64::MIN, f64::MAX];

/// A configuration and its energy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Walker {
    /// The spin of each site, or the number of its species.
    pub states: Vec<i8>,
    pub energy: f64,
}

/// Sums over the visits to a narrow range of energy. A visit counts with its g over the bin's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bin {
    pub visits: f64,
    /// Measured from the bin's centre.
    pub energy: f64,
    pub magnetisation: f64,
    pub magnetisation_squared: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub weights: WangLandau,
    pub walkers: Vec<Walker>,
    pub bins: Levels,
    pub tally: Vec<Bin>,
    /// The lowest energy seen within the window.
    pub lowest: f64,
    /// Whether the window's lower and upper edge ever stopped a move.
    pub stopped: [bool; 2],
    window: [f64; 2],
    absolute: bool,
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
    pub fn new(
        survey: &Survey,
        walkers: Vec<Walker>,
        window: [f64; 2],
        steps: u64,
        coldest: Option<f64>,
    ) -> Self {
        let shares = if survey.is_costly { COSTLY_SHARES } else { SHARES };
        let [learning_steps, refining_steps] = shares.map(|share| (share * steps as f64) as u64);
        let all = survey.levels;
        let count = survey.ceiling.map_or(all.count, |ceiling| all.of(ceiling) + 1);
        let bins = all.divided(if all.discrete { 1 } else { BINS_PER_BAND });
        let steps_left = APPROACH_SWEEPS * (survey.nodes * walkers.len()) as u64;
        let temperature_per_step = 0.5 * survey.typical_change / steps_left as f64;
        Self {
            weights: WangLandau::new(all.truncated(count), learning_steps),
            bins,
            tally: vec![Bin::default(); bins.count],
            lowest: f64::MAX,
            stopped: [false; 2],
            window,
            absolute: survey.magnetisation == Magnetisation::Absolute,
            approach: Approach { steps_left, temperature_per_step, closest: walkers[0].energy },
            refinement: Refinement::new(count, survey.nodes, refining_steps, coldest),
            walkers,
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

    /// Whether the fixed weights alone decide on a move.
    pub fn walks_freely(&self) -> bool {
        !self.weights.is_learning() && self.window == NO_WINDOW
    }

    pub fn closest_approach(&self) -> f64 {
        self.approach.closest
    }

    /// Whether a walker moves between two energies.
    #[inline(always)]
    pub fn step(&mut self, from: f64, to: f64, threshold: f64) -> bool {
        let [low, high] = self.window;
        if (from < low) | (from > high) | (to < low) | (to > high) {
            return self.step_outside(from, to, threshold);
        }
        if to < self.lowest {
            self.lowest = to;
        }
        self.weights.step(from, to, threshold)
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

    /// Refines the weights with a walker's state or, once they are fixed, tallies it.
    #[inline(always)]
    pub fn record(&mut self, energy: f64, magnetisation: f64) {
        if self.weights.is_learning() || self.distance(energy) > 0.0 {
            return;
        }
        self.lowest = self.lowest.min(energy);
        if !self.refinement.is_done() {
            return self.refinement.visit(energy, &mut self.weights);
        }
        let bin = self.bins.of(energy);
        let centre = self.bins.centre(bin);
        let weight = match self.bins.discrete {
            true => 1.0,
            false => (self.weights.ln_g(energy) - self.weights.ln_g(centre)).exp(),
        };
        let bin = &mut self.tally[bin];
        bin.visits += weight;
        bin.energy += weight * (energy - centre);
        bin.magnetisation +=
            weight * if self.absolute { magnetisation.abs() } else { magnetisation };
        bin.magnetisation_squared += weight * magnetisation * magnetisation;
    }
}
