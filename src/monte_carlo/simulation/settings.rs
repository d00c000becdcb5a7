//! What a user asks of a simulation.

use serde::{Deserialize, Serialize};

use crate::error::Setting;
use crate::{Error, Result};

const MOST_TEMPERATURES: usize = 10_000;

/// Where to sample, and for how long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The temperatures, in any order.
    pub temperatures: Vec<f64>,
    /// The energy of a unit of temperature.
    pub boltzmann: f64,
    /// The sweeps of each replica, with those that reach equilibrium. By default a run ends once heat
    /// capacities are known to 1%, or after a fixed amount of work.
    pub sweeps: Option<u64>,
    /// The independent replicas at each temperature. Half start from disorder, and half from order. By
    /// default there are two, or as many as fill a GPU.
    pub runs: Option<usize>,
    /// Whether to add the temperatures that replica exchange needs, between and above the others.
    pub extra_temperatures: bool,
    /// Whether to run each member of a model's ensemble too, which shows the model's own error.
    pub band: bool,
    /// The seed of all random choices.
    pub seed: u64,
}

impl Settings {
    /// The defaults for some temperatures.
    pub fn at(temperatures: &[f64], boltzmann: f64) -> Self {
        let temperatures = temperatures.to_vec();
        Self {
            temperatures,
            boltzmann,
            sweeps: None,
            runs: None,
            extra_temperatures: true,
            band: true,
            seed: 0,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_sound = |&it: &f64| it > 0.0 && (1e-100..1e100).contains(&(it * self.boltzmann));
        let (setting, rule) = if !(1..=MOST_TEMPERATURES).contains(&self.temperatures.len()) {
            (Setting::Temperatures, format!("must have from 1 to {MOST_TEMPERATURES} values"))
        } else if let Some(bad) = self.temperatures.iter().find(|it| !is_sound(it)) {
            (
                Setting::Temperatures,
                format!("must give a kT from 1e-100 to 1e100, which {bad:e} does not"),
            )
        } else if self.sweeps.is_some_and(|it| !(1..1 << 40).contains(&it)) {
            (Setting::Sweeps, "must be from 1 to 10¹²".to_owned())
        } else if self.runs.is_some_and(|it| it < 2) {
            (Setting::Runs, "must be at least 2".to_owned())
        } else {
            return Ok(());
        };
        Err(Error::setting(setting, rule))
    }

    /// 1 / kT.
    pub(super) fn beta(&self, temperature: f64) -> f64 {
        (temperature * self.boltzmann).recip()
    }

    /// Those of the distinct temperatures, from hot to cold.
    pub(super) fn betas(&self) -> Vec<f64> {
        let mut betas = Vec::from_iter(self.temperatures.iter().map(|&it| self.beta(it)));
        betas.sort_by(f64::total_cmp);
        betas.dedup();
        betas
    }
}
