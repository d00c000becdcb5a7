//! What the training samples showed of each channel of real values.

use serde::{Deserialize, Serialize};

/// A channel whose largest magnitude lies in this range trains well as it is.
const MODEST: std::ops::RangeInclusive<f64> = 0.1..=16.0;
/// A channel whose mean is this many standard deviations from zero needs centring.
const FAR_FROM_ZERO: f64 = 10.0;

/// How one channel of real values is read. The network sees all but the last kind as they are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// Any values.
    Real,
    /// It held ±1, so a 0 is refused as a spin in the other convention.
    Sign,
    /// It held 0 and 1, so a −1 is refused as a spin in the other convention.
    Bit,
    /// Its values were too large, too small or too far from zero. The network sees
    /// (value − mean) / scale.
    Standardized {
        /// The mean in training.
        mean: f32,
        /// The standard deviation in training.
        scale: f32,
    },
}

/// Sums over a channel, relative to its first value.
#[derive(Clone, Copy, Default)]
struct Survey {
    sum: f64,
    squares: f64,
    largest: f64,
    /// Whether it holds −1, 0, 1, and anything else.
    holds: [bool; 4],
}

impl Channel {
    /// The kind of each channel of some rows.
    pub(super) fn survey(values: &[f32], channels: usize) -> Vec<Self> {
        let (origins, mut surveys) = (&values[..channels], vec![Survey::default(); channels]);
        for row in values.chunks(channels) {
            for (survey, (&value, &origin)) in surveys.iter_mut().zip(row.iter().zip(origins)) {
                let step = f64::from(value) - f64::from(origin);
                survey.sum += step;
                survey.squares += step * step;
                survey.largest = survey.largest.max(value.abs().into());
                survey.holds[[-1.0, 0.0, 1.0].iter().position(|&it| it == value).unwrap_or(3)] =
                    true;
            }
        }
        let rows = (values.len() / channels) as f64;
        surveys.iter().zip(origins).map(|(survey, &origin)| survey.channel(origin, rows)).collect()
    }
}

/// The channels of several nodes as plain numbers, so that loops over them are vectorised.
pub(super) struct Tile {
    mean: Vec<f32>,
    scale: Vec<f32>,
    /// The finite value that a channel refuses, or NaN.
    refused: Vec<f32>,
}

impl Tile {
    const LEAST_VALUES: usize = 128;

    pub fn new(channels: &[Channel]) -> Self {
        let numbers = |channel: &Channel| match *channel {
            Channel::Real => (0.0, 1.0, f32::NAN),
            Channel::Sign => (0.0, 1.0, 0.0),
            Channel::Bit => (0.0, 1.0, -1.0),
            Channel::Standardized { mean, scale } => (mean, scale, f32::NAN),
        };
        let length = Self::LEAST_VALUES.next_multiple_of(channels.len());
        let (mean, scale, refused) = channels.iter().cycle().take(length).map(numbers).collect();
        Self { mean, scale, refused }
    }

    pub fn first_refused(&self, values: &[f32]) -> Option<usize> {
        let is_refused = |(value, refused): (&f32, &f32)| !value.is_finite() | (value == refused);
        let has_refused = |tile: &[f32]| {
            tile.iter().zip(&self.refused).fold(false, |any, pair| any | is_refused(pair))
        };
        let mut pairs = values.iter().zip(self.refused.iter().cycle());
        values.chunks(self.refused.len()).any(has_refused).then(|| pairs.position(is_refused))?
    }

    pub fn encode(&self, values: &[f32], inputs: &mut [f32]) {
        let length = self.mean.len();
        for (inputs, values) in inputs.chunks_mut(length).zip(values.chunks(length)) {
            let maps = self.mean.iter().zip(&self.scale);
            for ((input, value), (mean, scale)) in inputs.iter_mut().zip(values).zip(maps) {
                // The sum turns −0 into 0, so that equal samples have equal bits.
                *input = 0.0 + (value - mean) / scale;
            }
        }
    }
}

impl Survey {
    fn channel(&self, origin: f32, rows: f64) -> Channel {
        let shift = self.sum / rows;
        let mean = f64::from(origin) + shift;
        let deviation = (self.squares / rows - shift * shift).max(0.0).sqrt();
        let is_centred = deviation == 0.0 || mean.abs() < FAR_FROM_ZERO * deviation;
        match (self.holds, deviation as f32) {
            ([true, false, true, false], _) => Channel::Sign,
            ([false, true, true, false], _) => Channel::Bit,
            _ if self.largest == 0.0 || MODEST.contains(&self.largest) && is_centred => {
                Channel::Real
            }
            (_, 0.0) => Channel::Standardized { mean: mean as f32, scale: self.largest as f32 },
            (_, scale) => Channel::Standardized { mean: mean as f32, scale },
        }
    }
}
