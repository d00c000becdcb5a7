//! Combines the runs into means with error bars.

use std::collections::BTreeMap;

use monograph_monte_carlo::walk::Tallied;

use super::spectrum::{Averages, Spectrum, ln_sum};
use super::{State, Walk};
use crate::error::{Setting, Value};
use crate::monte_carlo::Estimate;
use crate::monte_carlo::contents::Share;
use crate::{Error, Result};

const DEFAULT_TEMPERATURES: u32 = 50;
/// The default temperatures' step is about the typical change of energy over this.
const STEPS_PER_TYPICAL_CHANGE: f64 = 40.0;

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
    /// At chemical potentials, the share of each of [`Results::species`].
    pub composition: Vec<Option<Estimate>>,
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
    /// The species whose amounts vary.
    pub species: Vec<String>,
    /// The lowest total energy that any run saw. Like those of the levels, it includes −Σ μ n.
    pub lowest_energy: f64,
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
        let annealed = survey.lowest.filter(|&it| runs.iter().all(|run| run.distance(it) == 0.0));
        let lowest_energy =
            runs.iter().map(|run| run.lowest).chain(annealed).fold(f64::MAX, f64::min);
        let spectra =
            Vec::from_iter(runs.iter().filter_map(|run| Spectrum::of(run, survey, lowest_energy)));
        let observe = |&temperature: &f64| self.observe(&spectra, temperature, boltzmann);
        let observables = temperatures.iter().map(observe).collect::<Result<Vec<_>>>()?;
        let crossed = spectra.iter().filter(|spectrum| !spectrum.is_trapped).count();
        if crossed < 2 && observables.iter().all(|row| row.energy.is_none()) {
            return Err(Error::NotConverged {
                cause: format!(
                    "only {crossed} of {} runs crossed the range of energies",
                    settings.runs
                ),
                choices: vec![
                    Setting::Steps.choice(Value::Higher, ""),
                    Setting::Window.choice(Value::Any, "to leave the lowest energies out"),
                    Setting::Coldest.choice(Value::Higher, "for a model"),
                ],
            });
        }
        let species = self.varying().into_iter().map(|share| share.name).collect();
        Ok(Results { density: self.density(&spectra), observables, species, lowest_energy })
    }

    fn varying(&self) -> Vec<Share> {
        let mut shares = self.system.allowed.shares(&self.system.fillings[0]);
        shares.retain(|_| self.state.survey.tallied == Tallied::Composition);
        shares
    }

    fn observe(
        &self,
        spectra: &[Spectrum<'_>],
        temperature: f64,
        boltzmann: f64,
    ) -> Result<Observables> {
        let (survey, beta) = (&self.state.survey, (temperature * boltzmann).recip());
        let covering =
            spectra.iter().filter_map(|run| Some((run.averages(beta)?, run.is_absolute)));
        let (covering, sites) = (Vec::from_iter(covering), self.system.sites());
        let per = |sites: usize, quantity: &dyn Fn(&Averages, bool) -> Option<f64>| {
            let values = covering
                .iter()
                .filter_map(|(averages, is_absolute)| quantity(averages, *is_absolute));
            let values = Vec::from_iter(values.map(|value| value / sites as f64));
            Estimate::of_runs(&values)
        };
        let potentials = self.system.fillings[0].potentials();
        let work =
            |run: &Averages| run.means.iter().zip(&potentials).map(|(n, it)| n * it).sum::<f64>();
        let spins = |run: &Averages| match (survey.tallied, &run.means[..]) {
            (Tallied::Magnetisation | Tallied::AbsoluteMagnetisation, &[sum, square]) => {
                Some([sum, square])
            }
            _ => None,
        };
        if let (Tallied::Composition, Some((run, _))) = (survey.tallied, covering.first()) {
            self.system.check_composition(&run.means)?;
        }
        let share = |Share { components, sites, .. }| {
            per(sites, &|run, _| Some(components.iter().map(|&at| run.means[at]).sum()))
        };
        let energy = per(sites, &|run, _| Some(run.energy + work(run)));
        Ok(Observables {
            temperature,
            energy: energy.map(|it| it.widened(survey.resolution / sites as f64)),
            heat_capacity: per(sites, &|run, _| Some(run.energy_variance * beta * beta)),
            entropy: per(sites, &|run, is_absolute| is_absolute.then_some(run.entropy)),
            magnetisation: per(sites, &|run, _| Some(spins(run)?[0])),
            susceptibility: per(sites, &|run, _| {
                spins(run).map(|[sum, square]| (square - sum * sum).max(0.0) * beta)
            }),
            composition: self.varying().into_iter().map(share).collect(),
        })
    }

    fn density(&self, spectra: &[Spectrum<'_>]) -> Vec<Density> {
        let levels = &self.state.survey.levels;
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
                ln_g: Estimate::of_runs(&logarithms)?,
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
