//! Trained models: saving, loading, and predicting in the targets' units, on any graph.
//!
//! ```no_run
//! use monograph::backend::{self, Device};
//! use monograph::trained::TrainedModel;
//!
//! let backend = backend::open(Device::Auto, None)?.backend;
//! let model = TrainedModel::load("runs/1")?.on_graph("torus:32x32".parse()?, None)?;
//! let energies = model.predictor(&*backend)?.predict(&[1.0; 32 * 32])?.to_vec();
//! # Ok::<(), monograph::Error>(())
//! ```

mod domain;
pub(crate) mod format;
mod predictor;
mod stream;
mod transfer;
pub(crate) mod units;
pub(crate) mod version_1;

use std::path::Path;

pub(crate) use domain::Domain;
pub use predictor::ModelPredictor;

use self::units::Units;
use crate::data::{Encoding, Scaling, Targets};
pub use crate::store::MODEL_FILE;
use crate::text::counted;
use crate::{Error, Graph, Model, Plan, Result};

/// A chunk of samples with this many values keeps a device busy, and takes little memory.
const CHUNK_VALUES: usize = 1 << 21;

/// A network with its weights, its graph, and all that it takes to read samples and to give
/// predictions in the targets' units.
#[derive(Clone, Debug)]
pub struct TrainedModel {
    pub(crate) model: Model,
    pub(crate) graph: Graph,
    /// The weight of an edge that the network sees as 1.
    pub(crate) weight_unit: f64,
    pub(crate) plan: Plan,
    pub(crate) encoding: Encoding,
    pub(crate) targets: Targets,
    pub(crate) units: Units,
    pub(crate) domain: Domain,
    pub(crate) parameters: Vec<f32>,
    /// The names of the training samples' columns, if they had any.
    pub(crate) column_names: Vec<String>,
    /// The same for the targets.
    pub(crate) target_names: Vec<String>,
}

impl TrainedModel {
    /// A model with no parameters yet.
    pub(crate) fn untrained(
        model: Model,
        graph: Graph,
        weight_unit: f64,
        encoding: Encoding,
        targets: Targets,
    ) -> Result<Self> {
        let plan = lowered(&model, &graph, weight_unit, &encoding, &targets)?;
        let (units, parameters) = (Units::identity(targets.width()), Vec::new());
        Ok(Self {
            model,
            graph,
            weight_unit,
            domain: Domain::default(),
            plan,
            encoding,
            targets,
            units,
            parameters,
            column_names: Vec::new(),
            target_names: Vec::new(),
        })
    }

    /// Opens the model in a run's folder, or a model file itself.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        format::load(path.as_ref(), None)
    }

    /// [`TrainedModel::load`], then [`TrainedModel::on_graph`]. The file need not hold a graph.
    pub fn load_on(path: impl AsRef<Path>, graph: Graph, scaling: Option<Scaling>) -> Result<Self> {
        format::load(path.as_ref(), Some(&graph))?.on_graph(graph, scaling)
    }

    /// Writes a model file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        format::save(self, &self.parameters, path.as_ref())
    }

    /// The same model, which no longer refuses a graph, a composition or values that are unlike
    /// those of its training.
    pub fn extrapolating(self) -> Self {
        Self { domain: Domain::default(), ..self }
    }

    /// The layers.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The graph that it predicts on.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// What it takes on each node: spins, species or real values.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// What it predicts.
    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    /// The weights, in the order of [`Plan::tensors`].
    pub fn parameters(&self) -> &[f32] {
        &self.parameters
    }

    /// How many samples to hand to a device at once.
    pub(crate) fn chunk_samples(&self) -> usize {
        (CHUNK_VALUES / self.plan.input().elements().max(self.plan.output().elements())).max(1)
    }

    /// Turns the network's outputs for some samples into predictions: quantities or labels.
    pub(crate) fn decode(&self, inputs: &[f32], outputs: &[f32], predictions: &mut [f64]) {
        let width = self.targets.width();
        if let Some(classes) = &self.targets.classes {
            for (label, logits) in predictions.iter_mut().zip(outputs.chunks(width)) {
                *label = likeliest(classes, logits.iter().map(|&logit| logit.into()));
            }
            return;
        }
        self.units.offsets(inputs, predictions);
        let terms = outputs.iter().zip(self.units.scale.iter().cycle());
        for (value, (&output, scale)) in predictions.iter_mut().zip(terms) {
            *value += f64::from(output) * scale;
        }
    }
}

/// The plan, if the layers give what the targets need.
fn lowered(
    model: &Model,
    graph: &Graph,
    weight_unit: f64,
    encoding: &Encoding,
    targets: &Targets,
) -> Result<Plan> {
    crate::memory::ensure_room_to_lower(model, graph)?;
    let plan = Plan::new(model, &graph.in_units_of(weight_unit), encoding.width(), targets.loss())?;
    let (output, width) = (plan.output(), targets.width());
    if (output.rows, output.columns) != (targets.rows(graph), width) {
        let gives = counted(output.columns, "value");
        let item = if model.has_readout() { "sample" } else { "node" };
        let ending = match targets.per_node {
            true => {
                format!("have no mean, sum, flatten or pool, and end in a width of {width}")
            }
            false => {
                format!("have a readout and end in a width of {width}, as mean,dense:{width}")
            }
        };
        return Err(Error::Invalid(format!(
            "model `{model}` gives {gives} for each {item}, but the targets are {targets}; \
                 it must {ending}"
        )));
    }
    Ok(plan)
}

/// The label of the class with the highest score.
pub(crate) fn likeliest(classes: &[i64], scores: impl Iterator<Item = f64>) -> f64 {
    let best = classes.iter().zip(scores).max_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(f64::NAN, |(&label, _)| label as f64)
}
