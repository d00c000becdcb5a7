//! What a model of format version 1 meant, in today's terms.

use crate::data::{Channel, Encoding};
use crate::{Graph, Model};

/// `cheb` divided by the weights that come into a node, which matters on a directed graph.
pub(crate) fn layers(model: Model, graph: &Graph) -> Model {
    if !model.has("cheb") || graph.adjacency().is_symmetric() {
        return model;
    }
    let written = model.layers().iter().map(|layer| match layer.to_string() {
        text if layer.name() == "cheb" && !text.ends_with(":in") => text + ":in",
        text => text,
    });
    written.collect::<Vec<_>>().join(",").parse().expect("`cheb` takes that word")
}

/// A channel's mean was in float32, and was written with no more digits than that needs.
pub(super) fn encoding(mut encoding: Encoding) -> Encoding {
    if let Encoding::Values { channels } = &mut encoding {
        for channel in channels {
            if let Channel::Standardized { mean, .. } = channel {
                *mean = (*mean as f32).into();
            }
        }
    }
    encoding
}
