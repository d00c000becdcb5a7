//! The model and the recipe that suit a data set.

use super::descent::Algorithm;
use super::schedule::Decay;
use super::settings::{Recipe, Settings, patience};
use crate::backend::Optimizer;
use crate::data::{Dataset, Targets};
use crate::plan::model::{Layer, PRESETS};
use crate::{Graph, Model, Result};

const DEFAULT_PRESET: &str = "resgcn";
/// For graphs whose edges have types.
const SHELLS_MODEL: &str = "shells:64,dense:32,mean,dense:1";
/// For classifying the nodes of one sample: Kipf and Welling's model.
const NODE_CLASSIFIER: &str = "dropout:0.5,gcn:16,dropout:0.5,gcn:1";

const RATE: f64 = 0.01;
/// A shell's sum is not normalised, so one step moves it further with each neighbour. The rate is
/// this over the mean degree, but no lower than the least.
const SHELLS_RATE: f64 = 0.08;
const LEAST_RATE: f64 = 0.002;

/// The steps that a run aims for, within the bounds on its epochs.
const STEPS: usize = 7200;
const EPOCHS: std::ops::RangeInclusive<usize> = 30..=400;
const STEPS_PER_EPOCH: usize = 64;
const BATCH_SIZES: std::ops::RangeInclusive<usize> = 16..=1024;

/// The layers that a user wrote out, or `None` for a preset.
pub fn written_layers(model: &str) -> Result<Option<Model>> {
    let is_preset = PRESETS.iter().any(|(name, _)| model.trim().eq_ignore_ascii_case(name));
    Ok(Some(model.parse()?).filter(|_| !is_preset))
}

/// The presets that are worth comparing on a data set, after its default model if that is another.
pub fn models_to_compare(data: &Dataset) -> Vec<String> {
    let is_plane = data
        .graphs()
        .distinct()
        .iter()
        .all(|graph| graph.lattice().is_some_and(|lattice| lattice.periodic_plane().is_some()));
    let own = Some(template(data)).filter(|&model| model != DEFAULT_PRESET);
    let own = own.map(|model| fitted(model, &data.targets).expect("the defaults are well formed"));
    // The preset `gcn` is tied to its graph.
    let presets = if data.own_graphs.is_some() { ["sage", "resgcn"] } else { ["gcn", "resgcn"] };
    let presets = presets.into_iter().chain(is_plane.then_some("cnn"));
    own.iter().map(Model::to_string).chain(presets.map(str::to_owned)).collect()
}

/// The layers to train: as written, or a preset or default with its end fitted to the targets.
pub(super) fn model(data: &Dataset, model: Option<&str>) -> Result<Model> {
    match model {
        Some(model) => written_or_fitted(model, &data.targets),
        None => fitted(template(data), &data.targets),
    }
}

pub(super) fn written_or_fitted(model: &str, targets: &Targets) -> Result<Model> {
    written_layers(model)?.map_or_else(|| fitted(model, targets), Ok)
}

pub(super) fn recipe(data: &Dataset, model: &Model, settings: &Settings) -> Recipe {
    let samples = data.split.train.samples.len();
    let (fewest, most) = BATCH_SIZES.into_inner();
    let batch_size = (samples / STEPS_PER_EPOCH).next_power_of_two().clamp(fewest, most);
    let steps_per_epoch = samples.div_ceil(settings.batch_size.unwrap_or(batch_size));
    let epochs = (STEPS / steps_per_epoch).clamp(*EPOCHS.start(), *EPOCHS.end());
    let usual = Recipe {
        model: model.to_string(),
        epochs,
        batch_size,
        learning_rate: rate(data.graphs().distinct()),
        optimizer: Algorithm::FirstOrder(Optimizer::ADAM),
        warm_up: 0.1,
        decay: Decay::Cosine,
        weight_decay: 0.0,
        patience: patience(epochs),
        seed: 0,
    };
    if classifies_one_sample(data) {
        // A few labelled nodes are soon overfitted.
        return Recipe { epochs: 200, patience: patience(200), weight_decay: 5e-3, ..usual };
    }
    usual
}

fn rate(graphs: &[Graph]) -> f64 {
    let edges: usize = graphs.iter().map(|graph| graph.adjacency().nonzeros()).sum();
    let degree = edges as f64 / graphs.iter().map(Graph::nodes).sum::<usize>() as f64;
    let of_shells = (1e3 * SHELLS_RATE / degree).round() / 1e3;
    if graphs[0].edge_types().is_empty() { RATE } else { of_shells.clamp(LEAST_RATE, RATE) }
}

fn template(data: &Dataset) -> &'static str {
    if !data.graph.edge_types().is_empty() {
        SHELLS_MODEL
    } else if classifies_one_sample(data) {
        NODE_CLASSIFIER
    } else {
        DEFAULT_PRESET
    }
}

fn classifies_one_sample(data: &Dataset) -> bool {
    data.samples() == 1 && data.targets.classes.is_some()
}

/// A model with the targets' width at its end, and without its readout if nodes have targets.
fn fitted(template: &str, targets: &Targets) -> Result<Model> {
    let template: Model = template.parse()?;
    let layers = template.layers().iter().filter(|layer| !(targets.per_node && layer.is_readout()));
    let text = layers.map(Layer::to_string).collect::<Vec<_>>().join(",");
    let (start, _) = text.rsplit_once(':').expect("a template ends in a width");
    Ok(format!("{start}:{}", targets.width()).parse()?)
}
