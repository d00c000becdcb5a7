//! The transition temperature, as the peak of the heat capacity.
//!
//! Between two rungs, the energy is the cubic that has their energies and, as its slopes, their heat
//! capacities. So a sharp peak that falls between them still shows.

use monograph_monte_carlo::Draws;

use crate::monte_carlo::Estimate;

/// The peak is the centroid of what lies above this share of the highest value.
const TOP: f64 = 0.9;
/// The standard errors by which it must rise above both ends.
const PROMINENT: f64 = 3.0;
/// Past this Δβ ΔE, two rungs tell nothing of where between them a peak lies.
const RESOLVED: f64 = 4.0;
const POINTS_BETWEEN: usize = 32;
const RESAMPLES: usize = 100;

/// A rung. Its energy and its heat capacity are for each site.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// kT.
    pub temperature: f64,
    pub energy: Estimate,
    pub capacity: Estimate,
}

/// kT at the peak among rungs in ascending order, if there is one between the ends.
pub(super) fn transition(samples: &[Sample], sites: f64) -> Option<Estimate> {
    let mean = peak(samples)?;
    let upper = samples.partition_point(|it| it.temperature < mean).clamp(1, samples.len() - 1);
    let [cold, hot] = [samples[upper - 1], samples[upper]];
    let highest = |end: &Sample| end.capacity.mean + PROMINENT * end.capacity.error;
    // A latent heat shows as a slope of the energy, even if no rung has a large heat capacity.
    let is_steep = |(cold, hot): (&Sample, &Sample)| {
        let rise = hot.energy.mean
            - cold.energy.mean
            - PROMINENT * hot.energy.error.hypot(cold.energy.error);
        let least = (cold.capacity.mean - PROMINENT * cold.capacity.error)
            .max(rise / (hot.temperature - cold.temperature));
        least > highest(&samples[0]).max(highest(&samples[samples.len() - 1]))
    };
    let mut spans = samples[..upper + 1]
        .iter()
        .flat_map(|cold| samples[upper..].iter().map(move |hot| (cold, hot)));
    spans.any(|span| span.0.temperature < span.1.temperature && is_steep(span)).then_some(())?;

    let mut draws = Draws::new(0);
    let mut jitter = |Estimate { mean, error }| {
        // Box and Muller's normal variate.
        let [draw] = draws.take();
        let angle = std::f64::consts::TAU * f64::from(draw.choices[0]) / f64::from(u32::MAX);
        Estimate {
            mean: mean + error * (2.0 * f64::from(draw.threshold)).sqrt() * angle.cos(),
            error,
        }
    };
    let mut resample = |_| {
        let moved = samples.iter().map(|it| Sample {
            energy: jitter(it.energy),
            capacity: jitter(it.capacity),
            ..*it
        });
        Some((peak(&Vec::from_iter(moved))? - mean).powi(2))
    };
    let error = ((0..RESAMPLES).filter_map(&mut resample).sum::<f64>() / RESAMPLES as f64).sqrt();
    let gap = (cold.temperature.recip() - hot.temperature.recip())
        * (hot.energy.mean - cold.energy.mean)
        * sites;
    let unresolved =
        (gap / RESOLVED).min(1.0).powi(2) * (hot.temperature - cold.temperature) / 12f64.sqrt();
    Some(Estimate { mean, error }.widened(unresolved))
}

fn peak(samples: &[Sample]) -> Option<f64> {
    let mut curve = Vec::new();
    for [cold, hot] in samples.array_windows() {
        let width = hot.temperature - cold.temperature;
        let excess = (hot.energy.mean - cold.energy.mean) / width
            - cold.capacity.mean.midpoint(hot.capacity.mean);
        // Between close rungs, the energies' difference is mostly noise.
        let noise = 2.0 * hot.energy.error.hypot(cold.energy.error) / width;
        let bulge = if excess.abs() > noise { excess - noise * noise / excess } else { 0.0 };
        curve.extend((0..POINTS_BETWEEN).map(|point| {
            let x = (point as f64 + 0.5) / POINTS_BETWEEN as f64;
            let capacity = (1.0 - x) * cold.capacity.mean
                + x * hot.capacity.mean
                + 6.0 * x * (1.0 - x) * bulge;
            [cold.temperature + x * width, capacity, width]
        }));
    }
    let height = curve.iter().map(|point| point[1]).reduce(f64::max).filter(|&it| it > 0.0)?;
    let top = curve
        .split(|point| point[1] < TOP * height)
        .find(|it| it.iter().any(|it| it[1] == height))?;
    let weight = |&[_, capacity, width]: &[f64; 3]| (capacity - TOP * height) * width;
    Some(top.iter().map(|it| it[0] * weight(it)).sum::<f64>() / top.iter().map(weight).sum::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An energy that rises by tanh((T − 2.23) / `width`).
    fn step(width: f64, temperatures: &[f64]) -> Option<Estimate> {
        let sample = |&temperature: &f64| {
            let energy = ((temperature - 2.23) / width).tanh();
            let [energy, capacity] = [energy, (1.0 - energy * energy) / width]
                .map(|mean| Estimate { mean, error: 1e-3 });
            Sample { temperature, energy, capacity }
        };
        transition(&Vec::from_iter(temperatures.iter().map(sample)), 200.0)
    }

    #[test]
    fn a_peak_is_found_between_rungs_but_not_at_an_end() {
        let grid = Vec::from_iter((15..30).map(|tenths| f64::from(tenths) / 10.0));
        for (width, error) in [(0.4, 0.01), (0.005, 0.03)] {
            let found = step(width, &grid).unwrap();
            assert!(
                (found.mean - 2.23).abs() <= 2.0 * found.error && found.error < error,
                "{found:?}"
            );
        }
        assert_eq!(step(0.4, &grid[..7]), None);
        assert_eq!(step(0.4, &grid[..1]), None);
    }
}
