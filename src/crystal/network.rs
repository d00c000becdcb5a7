//! The network that turns a site's counts into its energy.

use std::fmt;
use std::str::FromStr;

use monograph_monte_carlo::network::Dense;
use serde::{Serialize, Serializer};

use crate::plan::model::Layer;
use crate::plan::{Nonlinearity, Smooth};
use crate::{Csr, Error, Graph, Loss, Model, Plan, Result};

/// A model whose output is a sum over sites, each of which sees only its neighbourhood: `shells`,
/// any `dense` layers, and a readout, as in `shells:16:relu2,dense:1,sum`.
#[derive(Clone, Debug, PartialEq)]
pub struct SiteNetwork {
    /// Counting does the sparse products of `shells` ahead of time, which leaves a `dense` layer.
    layers: Model,
}

impl SiteNetwork {
    /// One hidden layer. The square of a ReLU is smooth, holds any product of two counts exactly, and
    /// costs a Monte Carlo move next to nothing.
    pub(super) fn of_width(width: usize) -> Self {
        format!("shells:{width}:relu2,dense:1,sum").parse().expect("it is a site network")
    }

    /// The width of its first layer.
    pub fn width(&self) -> usize {
        self.layers.layers()[0].width().expect("all its layers are dense")
    }

    /// Whether it has the form of [`SiteNetwork::of_width`].
    pub(super) fn is_sum_of_squares(&self) -> bool {
        let activations =
            (0..self.layers.layers().len()).map(|it| self.layers.nonlinearity_after(it));
        activations.eq([Nonlinearity::Smooth(Smooth::Relu2), Nonlinearity::Identity])
    }

    /// Its layers with these parameters, for sites with so many counts.
    pub(super) fn dense_layers(&self, columns: usize, parameters: &[f32]) -> Result<Vec<Dense>> {
        Ok(Dense::of_model(&self.layers, &self.plan(1, columns)?, parameters))
    }

    /// Its plan for one sample, which is so many sites with so many counts each.
    pub(super) fn plan(&self, sites: usize, columns: usize) -> Result<Plan> {
        let no_edges = Graph::new(Csr::new(sites, sites, &[])?)?;
        Ok(Plan::new(&self.layers, &no_edges, columns, Loss::Upstream)?)
    }
}

impl FromStr for SiteNetwork {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let model: Model = text.parse()?;
        let mut layers = model.layers().to_vec();
        // One linear layer after the readout could as well come before it.
        let readout = layers.iter().rposition(|layer| matches!(layer.name(), "sum" | "mean"));
        if let Some(readout) = readout.filter(|&at| at + 2 >= layers.len()) {
            layers.remove(readout);
        }
        let is_site_network = layers[0].name() == "shells"
            && layers[1..].iter().all(|layer| layer.name() == "dense")
            && model.width() == 1;
        if !is_site_network {
            let cause = "a crystal's energy is a sum over its sites, so its model is one `shells` \
                layer, `dense` layers down to a width of 1, and `sum`, as in shells:16:silu,dense:1,sum";
            let (text, cause) = (text.to_owned(), cause.to_owned());
            return Err(crate::plan::Error::Model { text, cause }.into());
        }
        let layers = Vec::from_iter(layers.iter().map(Layer::to_string)).join(",");
        Ok(Self { layers: layers.replacen("shells", "dense", 1).parse()? })
    }
}

impl fmt::Display for SiteNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},sum", self.layers.to_string().replacen("dense", "shells", 1))
    }
}

impl Serialize for SiteNetwork {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
