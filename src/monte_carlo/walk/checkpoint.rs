//! Saves a walk, and goes on from it bit for bit.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::survey::steps_per_record;
use super::{Settings, State, Walk};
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
        let mut stored: Json = store::json::load(path, KIND)?;
        migrate(&mut stored);
        let mut saved: State = serde_json::from_value(stored).map_err(|error| Error::Content {
            path: path.to_owned(),
            cause: format!("it is damaged, or holds no {KIND}: {error}"),
        })?;

        let (old, new) = (&saved.survey, &self.state.survey);
        // A network's energies differ a little from one device to another.
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-3 * new.typical_change;
        let mut walkers = saved.runs.iter().flat_map(|run| &run.walkers);
        let fits = walkers.all(|walker| self.system.fillings[0].allows(&walker.occupants));
        if !fits
            || old.nodes != new.nodes
            || !old.fingerprint.iter().zip(&new.fingerprint).all(is_close)
        {
            return refuse(Mismatch::System);
        }
        let changes =
            Vec::from_iter(Change::between(fixed(&saved.settings), fixed(&self.state.settings)));
        if !changes.is_empty() {
            return refuse(Mismatch::Settings(changes));
        }
        saved.steps = self.state.settings.steps.unwrap_or(saved.steps).max(saved.steps_done);
        if let Some(annealing) = &saved.annealing {
            self.hamiltonian.load(&mut annealing.replicas.clone())?;
        }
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

/// Brings a walk of version 1 into today's form: its tally was a grid of bins, and its spins were ±1.
/// It is `None` for any other.
fn migrate(state: &mut Json) -> Option<()> {
    let tallied = match state.get("survey")?.get("magnetisation")?.as_str()? {
        "Absolute" => "AbsoluteMagnetisation",
        "Signed" => "Magnetisation",
        _ => "Nothing",
    };
    let is_costly = state["survey"]["is_costly"].as_bool()?;
    state["survey"]["tallied"] = tallied.into();
    for run in state["runs"].as_array_mut()? {
        let [lowest, width] = ["lowest", "width"].map(|key| run["bins"][key].as_f64());
        let mut lines = Vec::new();
        for (index, bin) in run["tally"].as_array()?.iter().enumerate() {
            let (visits, energy) = (bin["visits"].as_f64()?, bin["energy"].as_f64()?);
            let spins = ["magnetisation", "magnetisation_squared"].map(|key| &bin[key]);
            lines.extend((visits > 0.0).then_some(json!({
                "anchor": lowest? + index as f64 * width?,
                "visits": visits,
                "moments": [energy, energy * energy / visits],
                "sums": if tallied == "Nothing" { &[][..] } else { &spins },
            })));
        }
        for walker in run["walkers"].as_array_mut()? {
            walker["occupants"] =
                walker["states"].as_array()?.iter().map(|it| it.as_u64().unwrap_or(0)).collect();
        }
        run["tally"] = lines.into();
        run["tallied"] = tallied.into();
        run["steps_per_record"] = steps_per_record(is_costly, is_costly).into();
        run["resolution"] = 0.0.into();
    }
    Some(())
}
