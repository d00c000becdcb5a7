//! The cases, most important first, and who takes a turn in each.

use std::collections::HashSet;

use monograph::backend::cuda::{Options, Path, Precision, Properties, Tuning};
use monograph::ising::Experiment;
use monograph::{Error, Graph, Plan};
use monograph_harness::baselines::{Family, is_supported};
use monograph_harness::bench::{Case, Task, W1, gcn_stack, workloads};
use rayon::prelude::*;

use crate::collector;

const EXPERIMENT: &str = "Experiment";
const TUNING: &str = "Tuning";
const SMALL: &str = "torus:8x8";
const SIDES: [usize; 6] = [8, 16, 32, 64, 256, 1000];
/// The nodes of a sweep's whole batch: 64 MB for each activation of 32 channels.
const BATCH_NODES: usize = 1 << 19;
/// Past this, a dense L̄ is hundreds of times slower than a sparse one.
const MAX_DENSE_NODES: usize = 4096;

pub struct Turn {
    /// Its place in the report.
    pub case: Case,
    pub name: &'static str,
    pub options: Options,
    /// `None` is Monograph.
    pub family: Option<Family>,
    /// Of the kernels that it loads.
    pub sources: Vec<String>,
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::from(workloads("Workloads, step", Task::Step));
    let [w1, _, w3] = workloads("Workloads, SpMM", |_| Task::Spmm);
    cases.extend([w1, w3].map(|case| Case { channels: 32, ..case }));
    cases.extend([(1 << 16, 16), (1_000_000, 1)].map(|(nodes, batch)| {
        let graph = format!("power-law:{nodes}");
        Case::new("Workloads, SpMM", &graph, Task::Spmm, &graph, [batch, 32])
    }));
    cases.extend(workloads("Workloads, inference", Task::Inference));

    let step = Task::Step(W1.to_owned());
    cases.extend(Case::by_nodes("Sweep: SpMM", &Task::Spmm, 32, &SIDES, BATCH_NODES));
    cases.extend(Case::by_nodes("Sweep: step", &step, 1, &SIDES, BATCH_NODES));
    cases.extend([1, 3, 8, 32, 128].map(|channels| {
        let shape = [BATCH_NODES / 2 / channels, channels];
        Case::new("Sweep: SpMM, by channels", channels, Task::Spmm, SMALL, shape)
    }));
    cases.extend([4, 16, 64, 128].map(|width| {
        Case::new("Sweep: step, by channels", width, Task::Step(gcn_stack(width)), SMALL, [6300, 1])
    }));
    let batches = [1, 32, 1024, 25_200];
    cases.extend(
        batches.map(|batch| {
            Case::new("Sweep: step, by batch", batch, step.clone(), SMALL, [batch, 1])
        }),
    );
    let layers = [("gcn:32", 1), ("gcn:32", 32), ("gcn:128", 128), ("conv:16", 16)];
    cases.extend(layers.map(|(layer, channels)| {
        let (name, task) = (format!("{layer} from {channels}"), Task::Inference(layer.to_owned()));
        Case::new("Sweep: one layer, forward", name, task, SMALL, [6300, channels])
    }));
    cases.extend(workloads(TUNING, Task::Step).into_iter().take(2));
    cases
}

/// What `monograph train` runs by default. These are only compiled ahead: the command times itself.
pub fn experiment_cases() -> Vec<Case> {
    let case = |task| Case::new(EXPERIMENT, "Ising", task, Experiment::LATTICE, [6300, 1]);
    [Task::Step, Task::Inference].map(|task| case(task("resgcn".to_owned()))).into()
}

/// A case of each kind, at a size that the emulator runs in a second.
pub fn rehearsal_cases() -> Vec<Case> {
    let is_kept = |case: &Case| match case.table.as_str() {
        "Workloads, step" | "Workloads, SpMM" => case.name.starts_with('W'),
        table if table.starts_with("Sweep: SpMM") => {
            ["1", "64", "256"].contains(&case.name.as_str())
        }
        _ => case.name == "W1",
    };
    let shrink =
        |case: Case| Case { batch: 2, graph: case.graph.replace("256x256", "3x5"), ..case };
    cases().into_iter().filter(is_kept).map(shrink).collect()
}

/// For each case, the turns that are wanted. A sweep of tunings takes only the first so many.
pub fn all_turns(
    cases: &[Case],
    properties: &Properties,
    most_tunings: usize,
    is_wanted: impl Fn(&Turn) -> bool,
) -> Vec<Vec<Turn>> {
    let of_case = |case| turns(case, properties, most_tunings);
    let mut all: Vec<_> = cases.par_iter().map(of_case).collect();
    all.iter_mut().for_each(|turns| turns.retain(&is_wanted));
    all
}

/// Each source once, in the order of the turns.
pub fn sources(turns: &[Vec<Turn>]) -> Vec<&str> {
    let (all, mut seen) = (turns.iter().flatten().flat_map(|turn| &turn.sources), HashSet::new());
    all.map(String::as_str).filter(|&source| seen.insert(source)).collect()
}

fn turns(case: &Case, properties: &Properties, most_tunings: usize) -> Vec<Turn> {
    let graph = case.build_graph().expect("the suite's graphs are well formed");
    let Some(plan) = case.build_plan(&graph).expect("the suite's models suit their graphs") else {
        let (case, options) = (case.clone(), Options::default());
        let ours = Turn { case, name: "Monograph", options, family: None, sources: Vec::new() };
        let baselines = baselines(&ours.case, &graph, options, properties);
        return [ours].into_iter().chain(baselines).collect();
    };
    let mut turns = Vec::new();
    for precision in Precision::ALL {
        let options = |path, tuning| Options { precision, path, tuning, ..Options::default() };
        let ours = |path, tuning| ours(case, &plan, options(path, tuning), properties);
        if case.table == TUNING {
            let table = format!("{TUNING}: {}, {precision}", case.name);
            let placed = |turn: Turn| {
                let name = describe(turn.options.tuning);
                Turn { case: Case { table: table.clone(), name, ..turn.case }, ..turn }
            };
            // Several tunings may give one kernel.
            let mut seen = HashSet::new();
            let tuned = tunings().filter_map(|tuning| ours(Path::Fused, tuning));
            let distinct = tuned.filter(|turn| seen.insert(turn.sources.clone()));
            turns.extend(distinct.map(placed).take(most_tunings));
        } else if case.table == EXPERIMENT {
            turns.extend(ours(Path::Auto, Tuning::default()));
        } else {
            let paths = [Path::Fused, Path::OpByOp].into_iter();
            turns.extend(paths.filter_map(|path| ours(path, Tuning::default())));
            let (Task::Step(model) | Task::Inference(model)) = &case.task else { continue };
            if model.parse().is_ok_and(|model| is_supported(&model, precision)) {
                let options = options(Path::Auto, Tuning::default());
                turns.extend(baselines(case, &graph, options, properties));
            }
        }
    }
    turns
}

/// `None` if the plan cannot be fused. Any other failure comes again in the turn, as its result.
fn ours(case: &Case, plan: &Plan, options: Options, properties: &Properties) -> Option<Turn> {
    let sources = match collector::of_model(properties, options, case, plan) {
        Err(Error::Invalid(_)) if options.path == Path::Fused => return None,
        result => result.unwrap_or_default(),
    };
    let name = if options.path == Path::OpByOp { "op by op" } else { "fused" };
    Some(Turn { case: case.clone(), name, options, family: None, sources })
}

fn baselines(case: &Case, graph: &Graph, options: Options, properties: &Properties) -> Vec<Turn> {
    let sources = collector::of_baselines(properties).unwrap_or_default();
    let turn = |family: Family| {
        let (case, sources) = (case.clone(), sources.clone());
        Turn { case, name: family.name(), options, family: Some(family), sources }
    };
    let fits = |family: &Family| !family.is_dense() || graph.nodes() <= MAX_DENSE_NODES;
    Family::ALL.into_iter().filter(fits).map(turn).collect()
}

/// The generator's own choice, then each block with its choice of register tiles, then the rest.
/// Two blocks of 256 threads, or one of 512, put 16 warps on a multiprocessor.
fn tunings() -> impl Iterator<Item = Tuning> {
    let tiles = [None, Some((4, 4)), Some((8, 4)), Some((8, 8))].into_iter();
    let grid = tiles.flat_map(|register_tile| {
        [1, 2, 4, 8].into_iter().flat_map(move |samples| {
            [64, 128, 256, 512].map(|threads| Tuning {
                samples: Some(samples),
                threads: Some(threads),
                register_tile,
            })
        })
    });
    [Tuning::default()].into_iter().chain(grid)
}

fn describe(tuning: Tuning) -> String {
    let Tuning { samples: Some(samples), threads: Some(threads), register_tile } = tuning else {
        return "default".to_owned();
    };
    let tile =
        register_tile.map_or("chosen".to_owned(), |(rows, columns)| format!("{rows}x{columns}"));
    format!("samples {samples}, threads {threads}, tile {tile}")
}
