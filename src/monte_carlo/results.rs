//! Combines the runs into means with error bars.

use std::collections::BTreeMap;

use super::spectrum::{Averages, Spectrum, ln_sum};
use super::walk::State;
use super::{Magnetisation, Walk};
use crate::error::{Setting, Value};
use crate::{Error, Result};

const DEFAULT_TEMPERATURES: u32 = 50;
/// The default temperatures' step is about the typical change of energy over this.
const STEPS_PER_TYPICAL_CHANGE: f64 = 40.0;

/// A mean over independent runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
}

/// Quantities per site at one temperature. Heat capacity and entropy are in units of Boltzmann's
/// constant. A quantity is `None` where the walk did not cover the energies that it depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Observables {
    /// The temperature.
    pub temperature: f64,
    /// ⟨E⟩ / N.
    pub energy: Option<Estimate>,
    /// (⟨E²⟩ − ⟨E⟩²) / (N (kT)²).
    pub heat_capacity: Option<Estimate>,
    /// (ln Z + ⟨E⟩ / kT) / N, which needs the energies of random configurations too.
    pub entropy: Option<Estimate>,
    /// ⟨M⟩ / N, where M is the sum of the spins or, without fields, its magnitude. A fixed
    /// composition has none.
    pub magnetisation: Option<Estimate>,
    /// (⟨M²⟩ − ⟨M⟩²) / (N kT), with the same M.
    pub susceptibility: Option<Estimate>,
}

/// The states at one energy level, or in one band.
#[derive(Clone, Debug, PartialEq)]
pub struct Density {
    /// Their mean total energy.
    pub energy: f64,
    /// The logarithm of their number. If the window leaves out the energies of random
    /// configurations, it is the logarithm of their share of the window.
    pub ln_g: Estimate,
}

/// What a walk found.
#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    /// The levels that two runs or more visited, in ascending order.
    pub density: Vec<Density>,
    /// The quantities at each temperature.
    pub observables: Vec<Observables>,
    /// The lowest total energy that any run saw.
    pub lowest_energy: f64,
}

impl Estimate {
    fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (values.len() > 1).then(|| Self { mean, error: (squares / count / (count - 1.0)).sqrt() })
    }
}

impl Observables {
    /// The names of the quantities, in the order of [`Observables::quantities`].
    pub const NAMES: [&str; 5] =
        ["energy", "heat_capacity", "entropy", "magnetisation", "susceptibility"];

    /// All but the temperature.
    pub fn quantities(&self) -> [Option<Estimate>; 5] {
        [self.energy, self.heat_capacity, self.entropy, self.magnetisation, self.susceptibility]
    }
}

impl Walk<'_> {
    /// The results so far, at these temperatures or at 50 that suit the system's energies and are
    /// no colder than the walk.
    /// `boltzmann` is the energy of a unit of temperature.
    pub fn results(&self, temperatures: Option<&[f64]>, boltzmann: f64) -> Result<Results> {
        let State { survey, runs, settings, .. } = &self.state;
        let defaults = round_steps(
            survey.typical_change / boltzmann / STEPS_PER_TYPICAL_CHANGE,
            settings.coldest.unwrap_or(0.0) / boltzmann,
        );
        let temperatures = temperatures.unwrap_or(&defaults);
        if let Some(bad) = temperatures
            .iter()
            .find(|&&temperature| !(temperature * boltzmann).is_normal() || temperature < 0.0)
        {
            return Err(Error::Invalid(format!(
                "a temperature must be positive and finite, not {bad}"
            )));
        }
        let lowest_energy = runs.iter().map(|run| run.lowest).fold(f64::MAX, f64::min);
        let spectra: Vec<_> =
            runs.iter().filter_map(|run| Spectrum::of(run, survey, lowest_energy)).collect();
        if spectra.len() < self.quorum() {
            return Err(Error::NotConverged {
                cause: format!(
                    "only {} of {} runs crossed the range of energies",
                    spectra.len(),
                    runs.len()
                ),
                choices: vec![
                    Setting::Steps.choice(Value::Higher, ""),
                    Setting::Window.choice(Value::Any, "to leave the lowest energies out"),
                    Setting::Coldest.choice(Value::Higher, "for a model"),
                ],
            });
        }
        let observe = |&temperature: &f64| self.observe(&spectra, temperature, boltzmann);
        let observables = temperatures.iter().map(observe).collect();
        Ok(Results { density: self.density(&spectra), observables, lowest_energy })
    }

    /// The runs that must cover a temperature.
    fn quorum(&self) -> usize {
        self.state.runs.len().div_ceil(2).max(2)
    }

    fn observe(&self, spectra: &[Spectrum], temperature: f64, boltzmann: f64) -> Observables {
        let (survey, beta) = (&self.state.survey, (temperature * boltzmann).recip());
        let covering =
            spectra.iter().filter_map(|run| Some((run.averages(beta)?, run.is_absolute)));
        let covering: Vec<_> = covering.collect();
        let per_site = |quantity: &dyn Fn(&Averages, bool) -> Option<f64>| {
            let values = covering
                .iter()
                .filter_map(|(averages, is_absolute)| quantity(averages, *is_absolute));
            let values: Vec<_> = values.map(|value| value / survey.nodes as f64).collect();
            Estimate::of(&values).filter(|_| values.len() >= self.quorum())
        };
        let is_magnetic = survey.magnetisation != Magnetisation::Conserved;
        Observables {
            temperature,
            energy: per_site(&|run, _| Some(run.energy)),
            heat_capacity: per_site(&|run, _| Some(run.energy_variance * beta * beta)),
            entropy: per_site(&|run, is_absolute| is_absolute.then_some(run.entropy)),
            magnetisation: per_site(&|run, _| is_magnetic.then_some(run.magnetisation)),
            susceptibility: per_site(&|run, _| {
                is_magnetic.then_some(run.magnetisation_variance * beta)
            }),
        }
    }

    fn density(&self, spectra: &[Spectrum]) -> Vec<Density> {
        let levels = self.state.survey.levels;
        let is_absolute = spectra.iter().any(|spectrum| spectrum.is_absolute);
        let mut found = BTreeMap::<usize, (Vec<f64>, Vec<f64>)>::new();
        for spectrum in spectra.iter().filter(|spectrum| spectrum.is_absolute == is_absolute) {
            for lines in spectrum.lines.chunk_by(|a, b| levels.of(a.energy) == levels.of(b.energy))
            {
                let ln_g = ln_sum(lines.iter().map(|line| line.ln_g));
                let (energies, logarithms) = found.entry(levels.of(lines[0].energy)).or_default();
                energies
                    .push(lines.iter().map(|line| line.energy * (line.ln_g - ln_g).exp()).sum());
                logarithms.push(ln_g);
            }
        }
        let level = |(energies, logarithms): (Vec<f64>, Vec<f64>)| {
            Some(Density {
                energy: Estimate::of(&energies)?.mean,
                ln_g: Estimate::of(&logarithms)?,
            })
        };
        found.into_values().filter_map(level).collect()
    }
}

/// The first multiples, from `least` on, of the step of 1, 2 or 5 times a power of ten that is
/// closest to `step`.
fn round_steps(step: f64, least: f64) -> Vec<f64> {
    let exponent = step.log10().floor() as i32;
    let digit = match step / 10f64.powi(exponent) {
        ..1.3 => 1.0,
        ..2.8 => 2.0,
        ..6.5 => 5.0,
        _ => 10.0,
    };
    // Dividing by the power keeps 0.3 from becoming 0.30000000000000004.
    let (up, down) = (10f64.powi(exponent.max(0)), 10f64.powi(-exponent.min(0)));
    let first = (least * down / up / digit).ceil().max(1.0);
    (0..DEFAULT_TEMPERATURES).map(|count| (first + f64::from(count)) * digit * up / down).collect()
}
