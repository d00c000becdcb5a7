//! The visits of a walk, by energy.
//!
//! No grid of bins suits every temperature: two states that share a bin are one at any temperature, and
//! the coldest tells apart any two. So a line stands wherever a visit found none near it, and near means
//! a small share of the distance from the lowest energy. Temperatures that feel such a gap give the line
//! no weight.

use serde::{Deserialize, Serialize};

/// Sums over the visits to nearly one energy. A visit counts with its weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// The energy of its first visit, from which the others are measured.
    pub anchor: f64,
    /// Their weight.
    pub visits: f64,
    /// Of the energy, and of its square.
    pub moments: [f64; 2],
    /// Of what else is tallied.
    pub sums: Vec<f64>,
}

/// Lines in ascending order of their anchors.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(pub Vec<Line>);

impl Tally {
    /// The line that is nearest to an energy, or a new one if none is within `tolerance`.
    #[inline(always)]
    pub(super) fn line(&mut self, energy: f64, tolerance: f64, values: usize) -> &mut Line {
        let above = self.0.partition_point(|line| line.anchor < energy);
        let distance = |at: usize| self.0.get(at).map_or(f64::MAX, |it| (it.anchor - energy).abs());
        let below = above.wrapping_sub(1);
        let mut nearest = if distance(below) < distance(above) { below } else { above };
        if distance(nearest) > tolerance {
            let sums = vec![0.0; values];
            self.0.insert(above, Line { anchor: energy, visits: 0.0, moments: [0.0; 2], sums });
            nearest = above;
        }
        &mut self.0[nearest]
    }
}

impl Line {
    #[inline(always)]
    pub(super) fn add(&mut self, energy: f64, weight: f64, values: impl Iterator<Item = f64>) {
        let offset = energy - self.anchor;
        self.visits += weight;
        self.moments[0] += weight * offset;
        self.moments[1] += weight * offset * offset;
        self.sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
    }

    /// The mean and the standard deviation of its energies.
    pub fn energies(&self) -> [f64; 2] {
        let [mean, square] = self.moments.map(|sum| sum / self.visits);
        [self.anchor + mean, (square - mean * mean).max(0.0).sqrt()]
    }
}
