//! The Wang-Landau walk in energy, with Belardinelli and Pereyra's 1/t schedule.
//!
//! A move from energy a to energy b is accepted with probability min(1, g(a)/g(b)), and each visit
//! adds ln f to the level's ln g. ln f is halved whenever all known levels have been visited, until
//! it meets levels/t, which it then follows. After the learning, ln g stays fixed.

use serde::{Deserialize, Serialize};

/// A stage ends after this share of the learning at the latest, so that one level that is hard to
/// find again cannot hold ln f up.
const LONGEST_STAGE: u64 = 32;
/// The levels over which the slope of ln g is taken, to guess the next level's.
const TREND_LEVELS: usize = 6;
/// No slope of ln g is taken to be steeper, from level to level. A trapped walker leaves steeper ones.
const STEEPEST: f64 = 6.0;

/// Energy levels of equal width. The first and the last take in all that lies beyond them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Levels {
    /// The centre of the first level.
    pub lowest: f64,
    pub width: f64,
    per_energy: f64,
    pub count: usize,
    /// Whether every energy is the centre of a level. Otherwise a level is a band.
    pub discrete: bool,
}

impl Levels {
    /// Levels from `lowest` to `highest`, one of which is centred on `anchor`.
    pub fn spanning([lowest, highest]: [f64; 2], anchor: f64, width: f64, discrete: bool) -> Self {
        let width = if width > 0.0 { width } else { 1.0 };
        let [first, last] = [lowest, highest].map(|end| ((end - anchor) / width).round());
        let count = (last - first).max(0.0) as usize + 1;
        Self { lowest: anchor + first * width, width, per_energy: width.recip(), count, discrete }
    }

    /// The first `count` levels.
    pub fn truncated(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Each level divided into an odd number of parts.
    pub fn divided(self, parts: usize) -> Self {
        let width = self.width / parts as f64;
        let lowest = self.lowest - (parts / 2) as f64 * width;
        Self { lowest, width, per_energy: width.recip(), count: self.count * parts, ..self }
    }

    #[inline(always)]
    pub fn of(&self, energy: f64) -> usize {
        // Adding this rounds to a whole number in the low bits, much sooner than a cast does.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let nearest = ((energy - self.lowest) * self.per_energy + ROUNDER)
            .to_bits()
            .wrapping_sub(ROUNDER.to_bits());
        if nearest < self.count as u64 {
            nearest as usize
        } else {
            std::hint::cold_path();
            if energy < self.lowest { 0 } else { self.count - 1 }
        }
    }

    pub fn centre(&self, level: usize) -> f64 {
        self.lowest + level as f64 * self.width
    }
}

/// An estimate of ln g, up to a constant, that is being learned or has been.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WangLandau {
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
    pub fn new(levels: Levels, learning_steps: u64) -> Self {
        Self {
            levels,
            ln_g: vec![0.0; levels.count],
            last_visit: vec![0; levels.count],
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

    pub fn is_learning(&self) -> bool {
        self.steps < self.learning_steps
    }

    pub fn is_known(&self, level: usize) -> bool {
        self.last_visit.get(level).is_some_and(|&stage| stage != 0)
    }

    /// Within a band ln g has a slope, or at low temperatures a walker would never reach the lower
    /// edge. It is taken from the neighbours alone: a peak at the band's own centre would wall in a
    /// walker that lingers below it.
    #[inline(always)]
    pub fn ln_g(&self, energy: f64) -> f64 {
        let level = self.levels.of(energy);
        if self.levels.discrete {
            return self.ln_g[level];
        }
        let (below, above) = (level.wrapping_sub(1), level + 1);
        let slope = match (self.is_known(below), self.is_known(above)) {
            (true, true) => 0.5 * (self.ln_g[above] - self.ln_g[below]),
            (false, true) if self.is_known(above + 1) => self.ln_g[above + 1] - self.ln_g[above],
            _ => return self.ln_g[level],
        };
        let offset = (energy - self.levels.centre(level)) * self.levels.per_energy;
        self.ln_g[level] + slope.clamp(-STEEPEST, STEEPEST) * offset.max(-0.5)
    }

    /// The rule for moves once the weights are fixed, for a walker that starts at `energy`.
    #[inline(always)]
    pub fn fixed_rule(&self, energy: f64) -> impl FnMut(f64, f64) -> bool {
        let mut here = self.ln_g(energy);
        #[inline(always)]
        move |to, threshold| {
            let there = self.ln_g(to);
            let accepted = there <= here + threshold;
            if accepted {
                here = there;
            }
            accepted
        }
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
    pub fn revise_rises(&mut self, visits: &[u64], mut revise: impl FnMut([usize; 2], f64) -> f64) {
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
