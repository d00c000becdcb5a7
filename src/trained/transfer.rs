//! Moves a trained model to another graph.

use super::{TrainedModel, lowered};
use crate::data::{Scaling, Targets};
use crate::error::Setting;
use crate::plan::graph::EdgeType;
use crate::plan::model::Layer;
use crate::{Csr, Error, Graph, Result};

impl TrainedModel {
    /// The same model on another graph, of any size. An extensive prediction grows with the number
    /// of nodes.
    ///
    /// Samples of one size cannot show how their targets scale. So where the size changes and
    /// training did not record the scaling, `scaling` must give it.
    pub fn on_graph(self, graph: Graph, scaling: Option<Scaling>) -> Result<Self> {
        if self.model.has("flatten") && graph.adjacency() != self.graph.adjacency() {
            return Err(Error::Invalid(format!(
                "model `{}` has a weight for each node after `flatten`, so it runs only on the \
                 graph that it was trained on",
                self.model
            )));
        }
        let graph = self.with_trained_edge_types(graph)?;
        let growth = graph.nodes() as f64 / self.graph.nodes() as f64;
        let scaling = self.scaling_to(&graph, scaling)?;

        let plan = lowered(&self.model, &graph, self.weight_unit, &self.encoding, &self.targets)?;
        let mut moved = Self { graph, plan, targets: Targets { scaling, ..self.targets }, ..self };
        if moved.plan.parameters() != moved.parameters.len() {
            return Err(Error::Invalid(format!(
                "model `{}` has other weights on this graph",
                moved.model
            )));
        }
        moved.shrink_sum(growth);
        if scaling == Some(Scaling::Extensive) {
            moved.units.multiply(growth);
        }
        Ok(moved)
    }

    fn scaling_to(&self, graph: &Graph, given: Option<Scaling>) -> Result<Option<Scaling>> {
        let (targets, from, to) = (&self.targets, self.graph.nodes(), graph.nodes());
        let can_scale = targets.can_scale();
        match given.or(targets.scaling) {
            Some(_) if !can_scale => {
                Err(Error::setting(Setting::Scaling, format!("does not apply to {targets}")))
            }
            None if can_scale && from != to => Err(Error::UnknownScaling(format!(
                "the model was trained on {from} nodes and this graph has {to}, but the target's \
                 scaling is unknown"
            ))),
            scaling => Ok(scaling),
        }
    }

    /// The graph with its types of edges in the order that `shells` layers have weights for.
    fn with_trained_edge_types(&self, graph: Graph) -> Result<Graph> {
        let labels = |graph: &Graph| -> Vec<String> {
            graph.edge_types().iter().map(|edges| edges.label.clone()).collect()
        };
        let (trained, found) = (labels(&self.graph), labels(&graph));
        if trained == found || !self.model.has("shells") {
            return Ok(graph);
        }
        let matrix = |label: &String| -> Option<Csr> {
            Some(graph.edge_types().iter().find(|edges| edges.label == *label)?.adjacency.clone())
        };
        let types = trained.iter().map(|label| {
            matrix(label).map(|adjacency| EdgeType { label: label.clone(), adjacency })
        });
        match types.collect::<Option<Vec<_>>>() {
            Some(types) if types.len() == found.len() => Ok(Graph::with_edge_types(types)?),
            _ => Err(Error::Invalid(format!(
                "the model was trained on the edge types {trained:?}, but this graph has {found:?}"
            ))),
        }
    }

    /// Divides a `sum` readout by `growth`, so that the layers after it see values of the size that
    /// they were trained on.
    fn shrink_sum(&mut self, growth: f64) {
        let layers = self.model.layers();
        let readout = layers.iter().position(Layer::is_readout);
        let Some(sum) = readout.filter(|&index| layers[index].name() == "sum") else { return };
        let next = (sum..layers.len()).find(|&index| layers[index].width().is_some());
        let name = next.map(|index| format!("layers.{index}.weight"));
        match self.plan.tensors().iter().find(|tensor| Some(&tensor.name) == name.as_ref()) {
            Some(weight) => {
                let weights = self.parameters[weight.range.clone()].iter_mut();
                weights.for_each(|weight| *weight = (f64::from(*weight) / growth) as f32);
            }
            None => self.units.scale.iter_mut().for_each(|scale| *scale /= growth),
        }
    }
}
