//! Saves a simulation, and goes on from it bit for bit.

use std::path::Path;

use super::ladder::Ladder;
use super::{Settings, Simulation, State};
use crate::error::{Change, Mismatch, Setting, Value};
use crate::{Error, Result, store};

const KIND: &str = "simulation";

impl Simulation<'_> {
    /// Writes the simulation's state, atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        store::json::save(path, KIND, &self.state)
    }

    /// Takes on a saved state of the same system with the same settings, but for the sweeps and the
    /// band. More sweeps lengthen the run, and the band is then found anew.
    pub fn resume(&mut self, path: &Path) -> Result<()> {
        let refuse = |mismatch| Err(Error::CannotResume { path: path.to_owned(), mismatch });
        let (mut saved, new): (State, _) = (store::json::load(path, KIND)?, &self.state);
        let changes = Vec::from_iter(Change::between(fixed(&saved.settings), fixed(&new.settings)));
        if !changes.is_empty() {
            return refuse(Mismatch::Settings(changes));
        }
        // A network's energies differ a little from one device to another.
        let slack =
            self.loaded.as_ref().map_or(0.0, |(.., it)| it.resolution + 1e-3 * it.typical_change);
        let is_close =
            saved.fingerprint.iter().zip(&new.fingerprint).all(|(a, b)| (a - b).abs() <= slack);
        if saved.fillings != new.fillings
            || saved.settings.boltzmann != new.settings.boltzmann
            || !is_close
        {
            return refuse(Mismatch::System);
        }
        if let Some(sweeps) = new.settings.sweeps.filter(|&it| Some(it) != saved.settings.sweeps) {
            let mut has_grown = false;
            for ladder in &mut saved.means {
                if let Ladder::Exchanging(exchange) = ladder {
                    has_grown |= exchange.lengthen(sweeps);
                }
            }
            if has_grown {
                (saved.members, saved.member) = (Vec::new(), None);
            }
            saved.settings.sweeps = Some(sweeps);
        }
        saved.settings.band = new.settings.band;
        (self.state, self.loaded) = (saved, None);
        Ok(())
    }
}

/// The settings that cannot change when a simulation is resumed.
fn fixed(settings: &Settings) -> [(Setting, Value); 4] {
    let Settings { temperatures, runs, extra_temperatures, seed, .. } = settings;
    [
        (
            Setting::Temperatures,
            Value::Word(Vec::from_iter(temperatures.iter().map(f64::to_string)).join(",")),
        ),
        (Setting::Runs, runs.map_or(Value::Unset, Value::from)),
        (Setting::ExtraTemperatures, Value::Switch(*extra_temperatures)),
        (Setting::Seed, Value::Whole(*seed)),
    ]
}
