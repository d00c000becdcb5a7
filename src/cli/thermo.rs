//! `monograph ising thermo`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use monograph::Result;
use monograph::monte_carlo::{
    Estimate, Observables, RESULT_FILES, Results, Settings, System, Walk,
};
use monograph::store::{RunKind, WALK_FILE};
use serde_json::{Value, json};

use super::Report;
use super::numbers::{count, temperatures, window};
use super::sampling::{Sampler, SystemArgs, Unit, finish, with_error};
use super::table::table;

#[derive(clap::Args)]
pub struct Args {
    /// Use this trained model as the Hamiltonian, on its own graph unless one is given.
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// The temperatures, or ranges such as 1:4:31 [default: 50 that suit the energies].
    #[arg(long, value_name = "T,…", value_delimiter = ',', value_parser = temperatures, allow_hyphen_values = true)]
    temperatures: Vec<Vec<f64>>,
    /// Visit only these total energies.
    #[arg(long, value_name = "LOW,HIGH", value_parser = window, allow_hyphen_values = true)]
    energy_window: Option<[f64; 2]>,
    /// The moves that each run tries, as in 2e8 [default: grows with the number of sites].
    #[arg(long, value_name = "N", value_parser = count)]
    steps: Option<u64>,
    /// The independent runs, whose scatter gives the error bars.
    #[arg(long, value_name = "N", default_value_t = Settings::default().runs)]
    runs: usize,
    /// The walkers in each run of a model that is not local. All runs' proposals form one batch.
    #[arg(long, value_name = "N", default_value_t = Settings::default().walkers)]
    walkers: usize,
    #[command(flatten)]
    system: SystemArgs,
}

impl Sampler for Walk<'_> {
    const KIND: RunKind = RunKind::Walk;
    const FILES: (&'static str, &'static str, &'static [&'static str]) =
        ("thermo", WALK_FILE, &RESULT_FILES);

    fn step(&mut self) -> Result<Option<f64>> {
        Ok(self.advance()?.then(|| self.progress().0 as f64 / self.progress().1 as f64))
    }

    fn save_to(&self, path: &Path) -> Result<()> {
        self.save(path)
    }
}

pub fn run(args: &Args) -> Result<Report> {
    args.system.with_system(args.model.as_deref(), |system, unit| walk(system, unit, args))
}

fn walk(system: System<'_>, unit: Unit, args: &Args) -> Result<Report> {
    let (folder, saved) = args.system.open_folder::<Walk<'_>>()?;
    let (temperatures, sites) = (args.temperatures.concat(), system.sites());
    let settings = Settings {
        runs: args.runs,
        walkers: args.walkers,
        steps: args.steps,
        window: args.energy_window,
        coldest: temperatures.iter().map(|it| it * unit.boltzmann()).reduce(f64::min),
        seed: args.system.compute.seed,
    };
    let mut walk = Walk::new(system, &settings)?;
    saved.iter().try_for_each(|path| walk.resume(path))?;
    let ((done, steps), runs, out) = (walk.progress(), args.runs, folder.path().display());
    note!(
        "Walk: {runs} runs of {:.1e} steps, from step {done}; saved in {out} for --resume",
        steps as f64
    );
    let (hint, started) = (unit.hint(&temperatures, walk.typical_change()), Instant::now());
    finish(&mut walk, &folder)?;
    let results =
        walk.results(Some(&temperatures[..]).filter(|it| !it.is_empty()), unit.boltzmann())?;
    results.write(folder.path(), unit.label())?;

    let mut json = as_json(&results);
    json["sites"] = sites.into();
    json["runs"] = runs.into();
    json["steps"] = steps.into();
    json["seconds"] = started.elapsed().as_secs_f64().into();
    json["out"] = out.to_string().into();
    Ok(Report { text: format!("{}{hint}Tables and plots are in {out}", as_text(&results)), json })
}

/// Each quantity with its values, and then each species with its shares.
fn columns(results: &Results) -> Vec<(&str, Vec<Option<Estimate>>)> {
    let all = |row: &Observables| [&row.quantities()[..], &row.composition].concat();
    let names = Observables::NAMES.into_iter().chain(results.species.iter().map(String::as_str));
    names
        .enumerate()
        .map(|(at, name)| (name, results.observables.iter().map(|it| all(it)[at]).collect()))
        .collect()
}

fn as_json(results: &Results) -> Value {
    let (rows, levels) = (&results.observables, &results.density);
    let mut json = json!({
        "temperatures": Value::from_iter(rows.iter().map(|row| row.temperature)),
        "lowest_energy": results.lowest_energy,
        "levels": Value::from_iter(levels.iter().map(|level| level.energy)),
        "ln_g": Value::from_iter(levels.iter().map(|level| level.ln_g.mean)),
        "ln_g_error": Value::from_iter(levels.iter().map(|level| level.ln_g.error)),
    });
    for (index, (name, estimates)) in columns(results).into_iter().enumerate() {
        let means = estimates.iter().map(|estimate| estimate.map(|it| it.mean)).collect();
        let errors = estimates.iter().map(|estimate| estimate.map(|it| it.error)).collect();
        match index < Observables::NAMES.len() {
            true => (json[name], json[format!("{name}_error")]) = (means, errors),
            false => (json["composition"][name], json["composition_error"][name]) = (means, errors),
        }
    }
    json
}

fn as_text(results: &Results) -> String {
    let rows = &results.observables;
    let mut lines = vec![vec!["T".to_owned()]];
    lines.extend(rows.iter().map(|row| vec![row.temperature.to_string()]));
    for (index, (name, estimates)) in columns(results).into_iter().enumerate() {
        if index < 2 || estimates.iter().any(Option::is_some) {
            let cells = estimates.into_iter().map(|it| it.map_or("-".to_owned(), with_error));
            let column = [name.replace('_', " ")].into_iter().chain(cells);
            lines.iter_mut().zip(column).for_each(|(line, cell)| line.push(cell));
        }
    }
    let gaps = match rows.iter().any(|row| row.energy.is_none()) {
        true => {
            "A dash needs energies that the walk did not cover: start anew with more --steps or a wider window.\n"
        }
        false => "",
    };
    let lowest = results.lowest_energy as f32;
    format!(
        "{}Values are per site, ± one standard error. The lowest total energy was {lowest}.\n{gaps}",
        table(&lines)
    )
}
