//! The levels of energy that a walk has a weight for.

use serde::{Deserialize, Serialize};

/// The most doublings over which levels are graded.
const MOST_OCTAVES: usize = 64;

/// Levels of energy. The first and the last take in all that lies beyond them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Levels {
    /// The centre of the first level, if all are as wide.
    lowest: f64,
    /// The width of the widest.
    pub width: f64,
    per_energy: f64,
    /// How many there are.
    pub count: usize,
    /// Whether every energy is the centre of a level. Otherwise a level is a band.
    pub discrete: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    grading: Option<Grading>,
}

/// Levels that narrow towards one energy. A system with weak and strong terms needs them to feel both.
///
/// With x = 1 + |E − `origin`| / `unit`, the distance in levels is linear in x within each octave.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Grading {
    origin: f64,
    unit: f64,
    /// The level of `origin`.
    position: f64,
    /// The value at x = 0 and the slope. The last goes on for ever.
    octaves: Vec<[f64; 2]>,
}

impl Levels {
    /// Levels from `lowest` to `highest`, one of which is centred on `anchor`.
    pub fn spanning([lowest, highest]: [f64; 2], anchor: f64, width: f64, discrete: bool) -> Self {
        let width = if width > 0.0 { width } else { 1.0 };
        let [first, last] = [lowest, highest].map(|end| ((end - anchor) / width).round());
        let (lowest, count) = (anchor + first * width, (last - first).max(0.0) as usize + 1);
        Self { lowest, width, per_energy: width.recip(), count, discrete, grading: None }
    }

    /// Bands over the same energies, which are no wider than `width` gives for their distance from
    /// `origin`. That must not fall with the distance.
    #[must_use]
    pub fn graded(self, origin: f64, width: impl Fn(f64) -> f64) -> Self {
        let unit = width(0.0).max(self.width / 2f64.powi(MOST_OCTAVES as i32 / 2));
        if self.discrete || unit >= self.width {
            return self;
        }
        let (mut octaves, mut distance) = (Vec::new(), 0.0);
        for start in (0..MOST_OCTAVES as i32).map(|octave| 2f64.powi(octave)) {
            let own = width((start - 1.0) * unit).clamp(unit, self.width);
            octaves.push([distance - start * unit / own, unit / own]);
            distance += start * unit / own;
            if own == self.width {
                break;
            }
        }
        let mut grading = Grading { origin, unit, position: 0.0, octaves };
        let ends =
            [self.centre(0) - 0.5 * self.width, self.centre(self.count - 1) + 0.5 * self.width];
        let [first, last] = ends.map(|energy| grading.position(energy).round());
        grading.position = -first;
        Self { count: (last - first) as usize + 1, grading: Some(grading), ..self }
    }

    /// The levels up to that of an energy.
    #[must_use]
    pub fn up_to(self, energy: f64) -> Self {
        Self { count: self.of(energy) + 1, ..self }
    }

    /// Where an energy lies, in levels from the centre of the first.
    #[inline(always)]
    pub fn position(&self, energy: f64) -> f64 {
        match &self.grading {
            None => (energy - self.lowest) * self.per_energy,
            Some(grading) => grading.position(energy),
        }
    }

    /// The level of an energy.
    #[inline(always)]
    pub fn of(&self, energy: f64) -> usize {
        self.at(self.position(energy))
    }

    /// The level at a position.
    #[inline(always)]
    pub fn at(&self, position: f64) -> usize {
        // Adding this rounds to a whole number in the low bits, much sooner than a cast does.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let nearest = (position + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
        if nearest < self.count as u64 {
            nearest as usize
        } else {
            std::hint::cold_path();
            if position < 0.0 { 0 } else { self.count - 1 }
        }
    }

    /// The energy in the middle of a level.
    pub fn centre(&self, level: usize) -> f64 {
        let Some(Grading { origin, unit, position, octaves }) = &self.grading else {
            return self.lowest + level as f64 * self.width;
        };
        let distance = level as f64 - position;
        let solutions = octaves.iter().map(|[start, slope]| (distance.abs() - start) / slope);
        // Levels only widen, so the distance in levels is concave in x.
        origin + (unit * (solutions.fold(1.0, f64::max) - 1.0)).copysign(distance)
    }

    /// The width of the levels at an energy.
    #[inline(always)]
    pub fn width_at(&self, energy: f64) -> f64 {
        self.grading.as_ref().map_or(self.width, |it| it.unit / it.octave(energy).1[1])
    }
}

impl Grading {
    #[inline(always)]
    fn octave(&self, energy: f64) -> (f64, [f64; 2]) {
        let x = 1.0 + (energy - self.origin).abs() / self.unit;
        let exponent = (x.to_bits() >> 52).wrapping_sub(1023) as usize;
        (x, self.octaves[exponent.min(self.octaves.len() - 1)])
    }

    #[inline(always)]
    fn position(&self, energy: f64) -> f64 {
        let (x, [start, slope]) = self.octave(energy);
        self.position + (start + slope * x).copysign(energy - self.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graded_levels_are_narrow_near_their_origin_and_hold_their_centres() {
        let uniform = Levels::spanning([-1100.0, 1100.0], 0.0, 250.0, false);
        let levels = uniform.graded(-1030.0, |distance| if distance < 40.0 { 2.0 } else { 1e9 });
        assert_eq!([levels.width_at(-1020.0), levels.width_at(0.0)], [2.0, 250.0]);
        assert_eq!(levels.of(-1010.0) - levels.of(-1030.0), 10);
        for level in 0..levels.count {
            assert!((levels.position(levels.centre(level)) - level as f64).abs() < 1e-9);
        }
    }
}
