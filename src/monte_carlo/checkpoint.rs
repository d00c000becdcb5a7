//! Saves a walk, and goes on from it bit for bit.

use std::path::Path;

use super::walk::State;
use super::{Settings, Walk};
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
        let refuse = |cause: String| Error::Content { path: path.to_owned(), cause };
        let mut saved: State = store::json::load(path, KIND)?;

        let (old, new) = (&saved.survey, &self.state.survey);
        // A network's energies differ a little from one device to another.
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-3 * new.typical_change;
        if old.nodes != new.nodes || !old.fingerprint.iter().zip(&new.fingerprint).all(is_close) {
            return Err(refuse(
                "it is a walk on another graph, model, sign or composition".to_owned(),
            ));
        }
        let Settings { runs, walkers, window, seed, .. } = saved.settings;
        let Settings { steps, coldest, .. } = self.state.settings;
        if self.state.settings != (Settings { steps, coldest, ..saved.settings }) {
            let window = window
                .map_or(String::new(), |[low, high]| format!(" --energy-window={low},{high}"));
            return Err(refuse(format!(
                "it was started with --runs {runs} --walkers {walkers} --seed {seed}{window}"
            )));
        }
        saved.steps = steps.unwrap_or(saved.steps).max(saved.steps_done);
        self.state = saved;
        Ok(())
    }
}
