//! One run's density of states, and the canonical averages that follow from it.

use super::{Run, Survey};

/// A temperature is not covered if this much of its weight lies in a level where the walk was cut off.
const EDGE_WEIGHT: f64 = 1e-3;

/// The states in a narrow range of energy.
pub(super) struct Line {
    pub energy: f64,
    pub ln_g: f64,
    magnetisation: f64,
    magnetisation_squared: f64,
}

pub(super) struct Spectrum {
    /// In ascending order of energy, and never empty.
    pub lines: Vec<Line>,
    /// The energies below and above which a cut-off spectrum must have no weight.
    trusted: [f64; 2],
    /// Whether g sums to the number of configurations. Otherwise it sums to 1.
    pub is_absolute: bool,
}

/// Canonical averages of the whole system.
pub(super) struct Averages {
    pub energy: f64,
    pub energy_variance: f64,
    pub entropy: f64,
    pub magnetisation: f64,
    pub magnetisation_variance: f64,
}

impl Spectrum {
    /// `lowest` is the lowest energy that any run saw. There is no spectrum for a run that tallied
    /// nothing, or that was trapped at low energies.
    pub fn of(run: &Run, survey: &Survey, lowest: f64) -> Option<Self> {
        let visited = run.tally.iter().enumerate().filter(|(_, bin)| bin.visits > 0.0);
        let line = |(index, bin): (usize, &super::run::Bin)| {
            let centre = run.bins.centre(index);
            Line {
                energy: centre + bin.energy / bin.visits,
                ln_g: run.weights.ln_g(centre) + bin.visits.ln(),
                magnetisation: bin.magnetisation / bin.visits,
                magnetisation_squared: bin.magnetisation_squared / bin.visits,
            }
        };
        let lines: Vec<_> = visited.map(line).collect();
        let (first, last) = (lines.first()?.energy, lines.last()?.energy);
        if last < survey.mean_energy && !run.stopped[1] {
            return None;
        }
        let edge = 0.5 * survey.typical_change;
        let is_cut_below = run.stopped[0]
            || first > lowest + run.bins.width * if run.bins.discrete { 0.5 } else { 2.0 };
        let trusted = [
            if is_cut_below { first + edge } else { f64::MIN },
            if run.stopped[1] { last - edge } else { f64::MAX },
        ];
        let mut spectrum = Self { lines, trusted, is_absolute: false };
        spectrum.is_absolute = spectrum.averages(0.0).is_some();
        let ln_total = if spectrum.is_absolute { survey.ln_states } else { 0.0 };
        let shift = ln_total - ln_sum(spectrum.lines.iter().map(|line| line.ln_g));
        spectrum.lines.iter_mut().for_each(|line| line.ln_g += shift);
        Some(spectrum)
    }

    /// The averages at the inverse temperature `beta`, if the spectrum covers it.
    pub fn averages(&self, beta: f64) -> Option<Averages> {
        // Energies are measured from the lowest, since an alloy's total is far from zero.
        let origin = self.lines[0].energy;
        let exponents = || self.lines.iter().map(|line| line.ln_g - beta * (line.energy - origin));
        let ln_partition = ln_sum(exponents());
        let weights: Vec<_> = exponents().map(|exponent| (exponent - ln_partition).exp()).collect();
        let mean = |value: &dyn Fn(&Line) -> f64| {
            self.lines.iter().zip(&weights).map(|(line, weight)| weight * value(line)).sum::<f64>()
        };
        let [low, high] = self.trusted;
        let at_edges = mean(&|line| f64::from(line.energy <= low || line.energy >= high));
        let (excess, magnetisation) =
            (mean(&|line| line.energy - origin), mean(&|line| line.magnetisation));
        (at_edges < EDGE_WEIGHT).then(|| Averages {
            energy: origin + excess,
            energy_variance: mean(&|line| (line.energy - origin - excess).powi(2)),
            entropy: ln_partition + beta * excess,
            magnetisation,
            magnetisation_variance: (mean(&|line| line.magnetisation_squared)
                - magnetisation.powi(2))
            .max(0.0),
        })
    }
}

/// ln Σ exp(x), with no overflow.
pub(super) fn ln_sum(exponents: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = exponents.clone().fold(f64::MIN, f64::max);
    largest + exponents.map(|exponent| (exponent - largest).exp()).sum::<f64>().ln()
}
