//! Saves a walk, and goes on from it bit for bit.

use std::path::Path;

use super::walk::State;
use super::{Settings, Walk};
use crate::error::{Change, Mismatch, Setting, Value};
use crate::{Error, Result, store};

const KIND: &str = "walk";

impl Walk<'_> {
    /// Writes the walk's state, atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        store::json::save(path, KIND, &self.state)
    }

    /// Takes on a saved state of the same system with the same settings, but for the steps: more of
    /// them lengthen the tally. The saved walk keeps its coldest temperature.
    pub fn resume(&mut self, path: &Path) -> Result<()> {
        let refuse = |mismatch| Err(Error::CannotResume { path: path.to_owned(), mismatch });
        let mut saved: State = store::json::load(path, KIND)?;

        let (old, new) = (&saved.survey, &self.state.survey);
        // A network's energies differ a little from one device to another.
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-3 * new.typical_change;
        if old.nodes != new.nodes || !old.fingerprint.iter().zip(&new.fingerprint).all(is_close) {
            return refuse(Mismatch::System);
        }
        let changes =
            Vec::from_iter(Change::between(fixed(&saved.settings), fixed(&self.state.settings)));
        if !changes.is_empty() {
            return refuse(Mismatch::Settings(changes));
        }
        saved.steps = self.state.settings.steps.unwrap_or(saved.steps).max(saved.steps_done);
        self.state = saved;
        Ok(())
    }
}

/// The settings that cannot change when a walk is resumed.
fn fixed(settings: &Settings) -> [(Setting, Value); 4] {
    let Settings { runs, walkers, window, seed, steps: _, coldest: _ } = *settings;
    [
        (Setting::Runs, runs.into()),
        (Setting::Walkers, walkers.into()),
        (Setting::Seed, Value::Whole(seed)),
        (Setting::Window, window.map_or(Value::Unset, Value::Range)),
    ]
}
