//! The Wang-Landau walk in energy, with Belardinelli and Pereyra's 1/t schedule.
//!
//! A move from energy a to energy b is accepted with probability min(1, g(a)/g(b)), and each visit
//! adds ln f to the level's ln g. ln f is halved whenever all known levels have been visited, until
//! it meets levels/t, which it then follows. After the learning, ln g stays fixed.

use serde::{Deserialize, Serialize};

use super::Levels;
use crate::Rule;

/// A stage ends after this share of the learning at the latest, so that one level that is hard to
/// find again cannot hold ln f up.
const LONGEST_STAGE: u64 = 32;
/// The levels over which the slope of ln g is taken, to guess the next level's.
const TREND_LEVELS: usize = 6;
/// No slope of ln g is taken to be steeper, from level to level. A trapped walker leaves steeper ones.
const STEEPEST: f64 = 6.0;

/// An estimate of ln g, up to a constant, that is being learned or has been.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WangLandau {
    /// The levels that it has a value for.
    pub levels: Levels,
    ln_g: Vec<f64>,
    /// The stage in which each level was last visited, and 0 for one that never was.
    last_visit: Vec<u32>,
    stage: u32,
    stage_start: u64,
    known: usize,
    halved: f64,
    ln_f: f64,
    steps: u64,
    next_review: u64,
    learning_steps: u64,
}

impl WangLandau {
    /// One that will learn for so many steps.
    pub fn new(levels: Levels, learning_steps: u64) -> Self {
        Self {
            ln_g: vec![0.0; levels.count],
            last_visit: vec![0; levels.count],
            levels,
            stage: 1,
            stage_start: 0,
            known: 0,
            halved: 1.0,
            ln_f: 1.0,
            steps: 0,
            next_review: 1,
            learning_steps,
        }
    }

    /// Whether steps still change it.
    #[inline(always)]
    pub fn is_learning(&self) -> bool {
        self.steps < self.learning_steps
    }

    /// Whether a level was ever visited.
    #[inline(always)]
    pub fn is_known(&self, level: usize) -> bool {
        self.last_visit.get(level).is_some_and(|&stage| stage != 0)
    }

    /// Within a band ln g has a slope, or at low temperatures a walker would never reach the lower
    /// edge. It is taken from the neighbours alone: a peak at the band's own centre would wall in a
    /// walker that lingers below it.
    #[inline(always)]
    pub fn ln_g(&self, energy: f64) -> f64 {
        let position = self.levels.position(energy);
        let level = self.levels.at(position);
        if self.levels.discrete {
            return self.ln_g[level];
        }
        let (below, above) = (level.wrapping_sub(1), level + 1);
        let slope = match (self.is_known(below), self.is_known(above)) {
            (true, true) => 0.5 * (self.ln_g[above] - self.ln_g[below]),
            (false, true) if self.is_known(above + 1) => self.ln_g[above + 1] - self.ln_g[above],
            _ => return self.ln_g[level],
        };
        let offset = position - level as f64;
        self.ln_g[level] + slope.clamp(-STEEPEST, STEEPEST) * offset.clamp(-0.5, 0.5)
    }

    /// The rule for moves once the weights are fixed, for a walker that starts at `energy`.
    #[inline(always)]
    pub fn fixed_rule(&self, energy: f64) -> impl Rule {
        Fixed { weights: self, here: self.ln_g(energy) }
    }

    /// Whether a walker moves between two energies, which it does if ln g rises by no more than a
    /// random `threshold`. While the learning lasts, it learns from where the walker then is.
    #[inline(always)]
    pub fn step(&mut self, from: f64, to: f64, threshold: f64) -> bool {
        if !self.is_learning() {
            return self.ln_g(to) <= self.ln_g(from) + threshold;
        }
        let [here, there] = [from, to].map(|energy| self.levels.of(energy));
        if !self.is_known(there) {
            self.ln_g[there] = self.first_guess(here, there);
        }
        let accepted = self.ln_g(to) <= self.ln_g(from) + threshold;
        let level = if accepted { there } else { here };
        self.ln_g[level] += self.ln_f;
        self.last_visit[level] = self.stage;
        self.steps += 1;
        if self.steps == self.next_review {
            self.review();
        }
        accepted
    }

    /// Replaces the rise of ln g from each known level to the next, given the two and the old rise.
    /// A level with `visits` becomes known.
    pub(super) fn revise_rises(
        &mut self,
        visits: &[u64],
        mut revise: impl FnMut([usize; 2], f64) -> f64,
    ) {
        for (last, _) in self.last_visit.iter_mut().zip(visits).filter(|(_, visits)| **visits > 0) {
            *last = self.stage;
        }
        let known: Vec<_> = (0..self.levels.count).filter(|&level| self.is_known(level)).collect();
        let old = self.ln_g.clone();
        for (&lower, &upper) in known.iter().zip(known.iter().skip(1)) {
            self.ln_g[upper] = self.ln_g[lower] + revise([lower, upper], old[upper] - old[lower]);
        }
        self.fill_unknown_levels();
        // Below the known levels ln g goes on falling, which draws the walkers there.
        let first = known.first().copied().unwrap_or(0);
        let behind = (first + TREND_LEVELS).min(self.levels.count - 1);
        let fall = (self.ln_g[behind] - self.ln_g[first]) / TREND_LEVELS as f64;
        for level in (0..first).rev() {
            self.ln_g[level] = self.ln_g[level + 1] - fall.clamp(0.0, STEEPEST);
        }
    }

    /// The ln g of a new level, which goes on falling as it does on the way there. A guess that is too
    /// high would hide the level until all others had caught up, and zero would trap the walker.
    #[cold]
    fn first_guess(&self, here: usize, there: usize) -> f64 {
        let behind =
            if there < here { here + TREND_LEVELS } else { here.wrapping_sub(TREND_LEVELS) };
        let fall = if self.is_known(behind) {
            (self.ln_g[behind] - self.ln_g[here]).max(0.0)
        } else {
            0.0
        };
        self.ln_g[here] - (fall / TREND_LEVELS as f64).min(STEEPEST) * here.abs_diff(there) as f64
    }

    /// Lowers ln f as the schedule says, about as often as a walker can cross the levels.
    #[cold]
    fn review(&mut self) {
        let known_before = self.known;
        self.known = self.last_visit.iter().filter(|&&stage| stage != 0).count();
        let all_visited = self.last_visit.iter().all(|&stage| stage == 0 || stage == self.stage);
        let longest = self.learning_steps / LONGEST_STAGE;
        if (all_visited && self.known == known_before) || self.steps - self.stage_start >= longest {
            (self.stage, self.stage_start) = (self.stage + 1, self.steps);
            self.halved *= 0.5;
        }
        self.ln_f = self.halved.max(self.known as f64 / self.steps as f64).min(1.0);
        let interval = (self.levels.count as u64).pow(2).min(longest / 4).max(1);
        self.next_review = self.learning_steps.min(self.steps + interval);
        if !self.is_learning() {
            self.fill_unknown_levels();
        }
    }

    /// Gives a level that was never visited the ln g of its neighbour.
    fn fill_unknown_levels(&mut self) {
        let first_known = (0..self.levels.count).find(|&level| self.is_known(level));
        let mut neighbour = self.ln_g[first_known.unwrap_or(0)];
        for (ln_g, &visit) in self.ln_g.iter_mut().zip(&self.last_visit) {
            if visit != 0 {
                neighbour = *ln_g;
            }
            *ln_g = neighbour;
        }
    }
}

struct Fixed<'a> {
    weights: &'a WangLandau,
    /// ln g where the walker is.
    here: f64,
}

impl Rule for Fixed<'_> {
    #[inline(always)]
    fn cost(&self, from: f64, to: f64) -> f64 {
        self.weights.ln_g(to) - self.weights.ln_g(from)
    }

    #[inline(always)]
    fn accepts(&mut self, _: f64, to: f64, threshold: f64) -> bool {
        let there = self.weights.ln_g(to);
        let accepted = there <= self.here + threshold;
        if accepted {
            self.here = there;
        }
        accepted
    }
}
