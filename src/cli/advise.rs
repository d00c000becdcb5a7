//! `monograph advise`.

use std::path::PathBuf;

use monograph::advise::{
    Advisor, Choice, Columns, Fallback, Log, MESH_FEATURES, Rule, Settings, Votes, mesh_features,
};
use monograph::io::ensure_distinct;
use monograph::text::significant;
use monograph::{Error, Result};
use serde_json::{Map, Value, json};

use super::Report;
use super::compute::Compute;
use super::help::examples;
use super::table::table;
use super::words::{default_word, one_of};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fit an advisor to a CSV file of past runs.
    #[command(after_help = examples(&[
        "advise fit --runs runs.csv --parameter omega --cost seconds --safe 1 --out advisor.json",
    ]))]
    Fit(FitArgs),
    /// Choose the parameter's value for a new problem.
    #[command(after_help = examples(&[
        "advise choose advisor.json --features cells=40000,aspect=12.5",
        "advise choose advisor.json --mesh wing.msh",
    ]))]
    Choose(ChooseArgs),
    /// Print the four features of Gmsh meshes, as CSV.
    #[command(after_help = examples(&["advise features wing.msh duct.msh"]))]
    Features {
        /// Gmsh meshes (MSH 2.2 or 4.1).
        #[arg(value_name = "MESH", required = true)]
        meshes: Vec<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct FitArgs {
    /// A row for each run. Its other columns are features, but for an optional `failed`.
    #[arg(long, value_name = "F")]
    runs: PathBuf,
    /// The column with the parameter's value.
    #[arg(long, value_name = "COLUMN")]
    parameter: String,
    /// The column with the cost, where less is better.
    #[arg(long, value_name = "COLUMN")]
    cost: String,
    /// Columns to leave out, such as other results of a run.
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The value to fall back on.
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    safe: f64,
    /// A run is good if it costs at most this much more than the best on its problem.
    #[arg(long, value_name = "PERCENT", default_value_t = Settings::GOOD_WITHIN)]
    good_within: f64,
    /// The advisor's file.
    #[arg(long, value_name = "F")]
    out: PathBuf,
    #[command(flatten)]
    compute: Compute,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("problem").required(true).multiple(true))]
pub struct ChooseArgs {
    /// The file that `advise fit` wrote.
    #[arg(value_name = "F")]
    advisor: PathBuf,
    /// The problem's features.
    #[arg(long, group = "problem", value_name = "NAME=V,…", value_delimiter = ',', value_parser = named_value)]
    features: Vec<(String, f64)>,
    /// A Gmsh mesh, which gives the features that `advise features` prints.
    #[arg(long, group = "problem", value_name = "F")]
    mesh: Option<PathBuf>,
    /// How to choose among the values predicted good.
    #[arg(long, value_parser = one_of::<Rule>(), default_value = default_word::<Rule>())]
    rule: Rule,
    #[command(flatten)]
    compute: Compute,
}

fn named_value(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let pair = text.rsplit_once('=').map(|(name, value)| (name.trim(), value.trim().parse()));
    match pair {
        Some((name, Ok(value))) => Ok((name.to_owned(), value)),
        _ => Err("write NAME=NUMBER, with a decimal point"),
    }
}

pub fn run(command: Command) -> Result<Report> {
    match command {
        Command::Fit(args) => fit(args),
        Command::Choose(args) => choose(args),
        Command::Features { meshes } => features(&meshes),
    }
}

fn fit(args: FitArgs) -> Result<Report> {
    args.compute.use_cpu()?;
    ensure_distinct(&args.out, &[&args.runs])?;
    let FitArgs { parameter, cost, ignore, .. } = args;
    let log = Log::read(&args.runs, &Columns { parameter, cost, ignore })?;
    if !log.labels.is_empty() {
        note!("Read as labels, not as features: {}", log.labels.join(", "));
    }
    let settings =
        Settings { safe: args.safe, good_within: args.good_within, seed: args.compute.seed };
    let (advisor, summary) = Advisor::fit(&log, settings)?;
    advisor.save(&args.out)?;

    let candidates = advisor.candidates();
    let ranges =
        advisor.features().iter().map(|feature| (&*feature.name, feature.min, feature.max));
    let parameter = (advisor.parameter(), candidates[0], candidates[candidates.len() - 1]);
    let inputs = ranges.chain([parameter]).zip(&summary.importance);
    let rows = inputs.clone().map(|((name, min, max), importance)| {
        vec![name.to_owned(), significant(min), significant(max), format!("{importance:.2}")]
    });
    let Votes { failed, acceptable, good } = summary.outcomes;
    let runs = failed + acceptable + good;
    let text = format!(
        "{runs} runs on {} problems, with {} values: {good} good, {acceptable} acceptable, {failed} \
         failed\nAccuracy: {:.1}%, cross-validated by problem in {} folds (the commonest class: \
         {:.1}%)\n\n{}",
        summary.problems,
        candidates.len(),
        100.0 * summary.accuracy,
        summary.folds,
        100.0 * summary.outcomes.probabilities().into_iter().fold(0.0, f64::max),
        headed(["Input", "Min", "Max", "Importance"], rows)
    );
    let json = json!({
        "runs": runs,
        "problems": summary.problems,
        "outcomes": summary.outcomes,
        "accuracy": summary.accuracy,
        "folds": summary.folds,
        "importance": object(inputs.map(|((name, ..), &importance)| (name, importance))),
        "features": advisor.features(),
        "candidates": candidates,
    });
    Ok(Report { text, json })
}

fn choose(args: ChooseArgs) -> Result<Report> {
    args.compute.use_cpu()?;
    let advisor = Advisor::load(&args.advisor)?;
    let mut features: Vec<_> =
        args.features.iter().map(|(name, value)| (&**name, *value)).collect();
    if let Some(mesh) = &args.mesh {
        let is_used = |name: &str| advisor.find_feature(name).is_some();
        if !MESH_FEATURES.into_iter().any(is_used) {
            let names = MESH_FEATURES.join(", ");
            let cause = format!("its runs had none of a mesh's features, which are named {names}");
            return Err(Error::Content { path: args.advisor, cause });
        }
        let measured = MESH_FEATURES.into_iter().zip(mesh_features(mesh)?);
        features.extend(measured.filter(|(name, _)| is_used(name)));
    }
    let choice = advisor.choose(&features, args.rule)?;

    let outside =
        if let Some(Fallback::OutOfRange(own)) = &choice.fallback { &own[..] } else { &[] };
    let scores = choice.candidates.iter().map(|candidate| {
        let [failed, acceptable, good] = candidate.votes.probabilities();
        json!({"value": candidate.value, "failed": failed, "acceptable": acceptable, "good": good})
    });
    let json = json!({
        "parameter": advisor.parameter(),
        "value": choice.value,
        "fallback": choice.fallback.is_some(),
        "reason": choice.fallback.as_ref().map(Fallback::to_string),
        "out_of_range": outside.iter().map(|(feature, _)| &feature.name).collect::<Vec<_>>(),
        "features": object(features),
        "candidates": scores.collect::<Vec<_>>(),
    });
    Ok(Report { text: describe(&choice, advisor.parameter()), json })
}

fn describe(choice: &Choice, parameter: &str) -> String {
    let mut text = format!("{parameter} = {}\n", choice.value);
    if let Some(reason) = &choice.fallback {
        text += &format!("This is the safe value: {reason}.\n");
    }
    if !choice.candidates.is_empty() {
        let rows = choice.candidates.iter().map(|candidate| {
            let shares = candidate.votes.probabilities().map(|share| format!("{share:.2}"));
            [candidate.value.to_string()].into_iter().chain(shares).collect()
        });
        text += &format!("\n{}", headed(["Value", "Failed", "Acceptable", "Good"], rows));
    }
    text
}

fn features(meshes: &[PathBuf]) -> Result<Report> {
    let (mut text, mut rows) = (format!("problem,{}\n", MESH_FEATURES.join(",")), Vec::new());
    for mesh in meshes {
        let (name, values) = (mesh.to_string_lossy(), mesh_features(mesh)?);
        let numbers = values.map(|value| format!("{value:?}")).join(",");
        // Quotes hold a name together, and ./ keeps a spreadsheet from running it as a formula.
        let guard = if name.starts_with(['=', '+', '-', '@']) { "./" } else { "" };
        text += &format!("\"{guard}{}\",{numbers}\n", name.replace('"', "\"\""));
        let mut row = object(MESH_FEATURES.into_iter().zip(values));
        row.insert("problem".to_owned(), name.into());
        rows.push(row);
    }
    Ok(Report { text, json: json!({"meshes": rows}) })
}

fn headed(headings: [&str; 4], rows: impl Iterator<Item = Vec<String>>) -> String {
    table(&[headings.map(str::to_owned).to_vec()].into_iter().chain(rows).collect::<Vec<_>>())
}

fn object<'a>(pairs: impl IntoIterator<Item = (&'a str, f64)>) -> Map<String, Value> {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
}
