//! `monograph ising thermo`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use monograph::Result;
use monograph::data::Scaling;
use monograph::ising::{Experiment, Hamiltonian, Sign};
use monograph::monte_carlo::{
    BOLTZMANN_EV, Estimate, Observables, RESULT_FILES, Results, Settings, System, Walk,
};
use monograph::store::{RunFolder, RunKind, WALK_FILE};
use monograph::trained::TrainedModel;
use serde_json::{Value, json};

use super::compute::Compute;
use super::graph::GraphArgs;
use super::table::table;
use super::words::{default_word, one_of};
use super::{Report, folder, progress};

const DEFAULT_PARENT: &str = "thermo";
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Use this trained model as the Hamiltonian, on its own graph unless one is given.
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// The temperatures, in the energy's unit [default: 50 that suit the energies].
    #[arg(long, value_name = "T,…", value_delimiter = ',', value_parser = positive, allow_negative_numbers = true)]
    temperatures: Option<Vec<f64>>,
    /// Energies are in eV, and temperatures in kelvin.
    #[arg(long)]
    kelvin: bool,
    /// The sign of the exact Hamiltonian.
    #[arg(long, value_parser = one_of::<Sign>(), default_value = default_word::<Sign>())]
    #[arg(conflicts_with = "model")]
    sign: Sign,
    /// Each species' share, as in Cu=2,Au=1 [default: equal shares or free spins, if training
    /// covers them, and otherwise its mean composition].
    #[arg(long, value_name = "NAME=SHARE,…", value_delimiter = ',', value_parser = share, requires = "model", allow_hyphen_values = true)]
    composition: Vec<(String, f64)>,
    /// Whether the model predicts a total energy or one per site, if training did not record it.
    #[arg(long, value_parser = one_of::<Scaling>(), requires = "model")]
    scaling: Option<Scaling>,
    /// Use the model on a graph or at a composition that is unlike those of its training.
    #[arg(long, requires = "model")]
    extrapolate: bool,
    /// Visit only these total energies.
    #[arg(long, value_name = "LOW,HIGH", value_parser = window, allow_hyphen_values = true)]
    energy_window: Option<[f64; 2]>,
    /// The moves that each run tries, as in 2e8 [default: grows with the number of sites].
    #[arg(long, value_name = "N", value_parser = positive)]
    steps: Option<f64>,
    /// The independent runs, whose scatter gives the error bars.
    #[arg(long, value_name = "N", default_value_t = Settings::default().runs)]
    runs: usize,
    /// The walkers in each run of a model. All runs' proposals form one batch.
    #[arg(long, value_name = "N", default_value_t = Settings::default().walkers)]
    walkers: usize,
    /// The folder for tables, plots and the walk's state [default: thermo/1, thermo/2, …].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on from the saved state, with more steps or other temperatures if you like.
    #[arg(long)]
    resume: bool,
    /// Replace an earlier result in the folder.
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    #[command(flatten)]
    graph: GraphArgs,
    #[command(flatten)]
    compute: Compute,
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    let number =
        text.trim().parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
    number.ok_or("expected a positive number")
}

fn share(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, share)| Some((name.trim().to_owned(), share.trim().parse().ok()?)));
    parsed.ok_or("expected a species and its share, as in Cu=0.5")
}

fn window(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    let parsed = text
        .split_once(',')
        .and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
    parsed.ok_or("expected two energies, as in -128,0")
}

pub fn run(args: &Args) -> Result<Report> {
    let Some(folder) = &args.model else {
        args.compute.use_cpu()?;
        let hamiltonian = Hamiltonian::new(&args.graph.read_or(Experiment::LATTICE)?, args.sign)?;
        return simulate(System::exact(&hamiltonian), args);
    };
    let backend = args.compute.open()?;
    let model = match args.graph.read()? {
        Some(graph) => TrainedModel::load_on(folder, graph, args.scaling)?,
        None => {
            let model = TrainedModel::load(folder)?;
            model.ensure_graph()?;
            let graph = model.graph().clone();
            model.on_graph(graph, args.scaling)?
        }
    };
    let model = if args.extrapolate { model.extrapolating() } else { model };
    let (system, atoms) = System::learned(&model, &*backend, &args.composition)?;
    note!("Model: {} on {} sites", model.model(), model.graph().nodes());
    if !atoms.is_empty() {
        let counts: Vec<_> = atoms.iter().map(|(name, atoms)| format!("{name}={atoms}")).collect();
        note!("Composition: {}", counts.join(","));
    }
    simulate(system, args)
}

fn simulate(system: System, args: &Args) -> Result<Report> {
    let folder = folder::open(
        RunKind::Walk,
        args.out.as_deref(),
        DEFAULT_PARENT,
        args.resume,
        args.overwrite,
    )?;
    let checkpoint = folder.claim(WALK_FILE)?;
    RESULT_FILES.iter().try_for_each(|name| folder.claim(name).map(drop))?;
    let (steps, seed) = (args.steps.map(|steps| steps as u64), args.compute.seed);
    let (boltzmann, label) =
        if args.kelvin { (BOLTZMANN_EV, "Temperature (K)") } else { (1.0, "Temperature") };
    let coldest = args.temperatures.iter().flatten().copied().reduce(f64::min);
    let settings = Settings {
        runs: args.runs,
        walkers: args.walkers,
        steps,
        window: args.energy_window,
        coldest: coldest.map(|temperature| temperature * boltzmann),
        seed,
    };
    let mut walk = Walk::new(system, &settings)?;
    if args.resume && checkpoint.exists() {
        walk.resume(&checkpoint)?;
    }
    let (done, steps) = walk.progress();
    let out = folder.path().display();
    note!(
        "Walk: {} runs of {:.1e} steps, from step {done}; saved in {out} for --resume",
        args.runs,
        steps as f64
    );

    let started = Instant::now();
    finish(&mut walk, &folder)?;
    let results = walk.results(args.temperatures.as_deref(), boltzmann)?;
    results.write(folder.path(), label)?;

    let mut json = as_json(&results);
    json["runs"] = args.runs.into();
    json["steps"] = steps.into();
    json["seconds"] = started.elapsed().as_secs_f64().into();
    json["out"] = out.to_string().into();
    Ok(Report { text: format!("{}Tables and plots are in {out}", as_text(&results)), json })
}

/// Walks to the end with a bar or, into a log, a line for each tenth. Saves on the way.
fn finish(walk: &mut Walk, folder: &RunFolder) -> Result<()> {
    // Any results that are there belong to another walk, or to an earlier state of this one.
    let save = |walk: &Walk| {
        folder.remove(&RESULT_FILES).and_then(|()| walk.save(&folder.path().join(WALK_FILE)))
    };
    let (mut show, mut saved, mut logged) = (progress::counter("Walking"), Instant::now(), 0);
    while walk.advance()? {
        let (done, steps) = walk.progress();
        show(done as usize, steps as usize);
        if saved.elapsed() > SAVE_INTERVAL {
            save(walk)?;
            saved = Instant::now();
            let tenths = done / steps.div_ceil(10);
            if !std::io::stderr().is_terminal() && std::mem::replace(&mut logged, tenths) < tenths {
                note!("Walked {}%", 10 * tenths);
            }
        }
    }
    save(walk)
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
    for (index, name) in Observables::NAMES.into_iter().enumerate() {
        let estimates = || rows.iter().map(|row| row.quantities()[index]);
        json[name] = estimates().map(|estimate| estimate.map(|it| it.mean)).collect();
        json[format!("{name}_error")] =
            estimates().map(|estimate| estimate.map(|it| it.error)).collect();
    }
    json
}

fn as_text(results: &Results) -> String {
    let rows = &results.observables;
    let has_values =
        |&index: &usize| index < 2 || rows.iter().any(|row| row.quantities()[index].is_some());
    let shown: Vec<_> = (0..Observables::NAMES.len()).filter(has_values).collect();
    let line = |first: String, cell: &dyn Fn(usize) -> String| {
        std::iter::once(first).chain(shown.iter().map(|&index| cell(index))).collect::<Vec<_>>()
    };
    let mut lines =
        vec![line("T".to_owned(), &|index| Observables::NAMES[index].replace('_', " "))];
    lines.extend(rows.iter().map(|row| {
        line(row.temperature.to_string(), &|index| {
            row.quantities()[index].map_or("-".to_owned(), with_error)
        })
    }));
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

/// Shows the error's first two digits, and six decimals at most.
fn with_error(Estimate { mean, error }: Estimate) -> String {
    let decimals = (1.0 - error.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{mean:.decimals$} ± {error:.decimals$}")
}
