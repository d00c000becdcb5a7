//! A network whose energy is a sum over sites, each of which sees only its neighbourhood.
//!
//! Its first layer is linear in what the neighbours hold, so each site keeps that layer's sums, and a
//! move adds to those of the sites around it. The sums are whole numbers and cannot drift.
//!
//! A [`LocalNetwork`] says what each site adds where. [`Tables`] wrap that around one cell, and a
//! [`Cache`] holds the sums of one configuration.

mod aligned;
mod cache;
mod cell;
mod crystal;
mod graph;
mod head;
mod links;
mod perceptron;
mod screen;
mod squares;
mod tables;
mod tiling;

use monograph_plan::model::Model;
use monograph_plan::{Nonlinearity, Plan};

pub use self::aligned::Vector;
pub use self::cache::Cache;
pub use self::crystal::headroom;
pub use self::head::{Activate, Head};
pub use self::perceptron::{Layer, Perceptron};
pub use self::screen::Screen;
pub use self::squares::Squares;
pub use self::tables::{Link, Stencil, Tables};
pub use self::tiling::Tiling;
use crate::torus::Offset;

/// A dense layer.
#[derive(Clone, Debug)]
pub struct Dense {
    /// `[output, input]`.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
    /// What follows it.
    pub nonlinearity: Nonlinearity,
}

/// One of some networks of the same shape, whose outputs add up to a site's energy.
#[derive(Clone, Debug)]
pub struct Member {
    /// The last has one output.
    pub layers: Vec<Dense>,
    /// The energy of an output of 1.
    pub scale: f64,
}

/// A network on a periodic box of equal cells. A graph is one such cell.
#[derive(Clone, Debug)]
pub struct LocalNetwork {
    species: usize,
    repeats: [usize; 3],
    head: Head,
    /// What a site adds to a neighbour's sums, as `[occupant, lane]`. Occupant 0 adds nothing.
    pairs: Vec<Vec<i32>>,
    /// What it adds together with another site, as `[occupant, the other's occupant, lane]`. They come
    /// in twos: for a triplet's first leg, and for its second.
    triplets: Vec<Vec<i32>>,
    /// One for each site of a cell.
    sites: Vec<Terms>,
}

/// What one site is part of.
#[derive(Clone, Debug, Default)]
struct Terms {
    /// Its sums while every site holds occupant 0.
    first_sums: Vec<i32>,
    /// The energy of each occupant on it, beside the network's.
    energies: Vec<f64>,
    /// The site whose sums it adds to, and which of the pairs it adds.
    pairs: Vec<(Offset, usize)>,
    /// The same, and between them the other site.
    triplets: Vec<(Offset, Offset, usize)>,
}

impl Dense {
    /// The layers with weights of a model that has only `shells` and `dense` ones. The inputs of
    /// `shells` are its own channels, and then each shell's.
    pub fn of_model(model: &Model, plan: &Plan, parameters: &[f32]) -> Vec<Self> {
        let layer = |index: usize| {
            let [weight, bias] = ["weight", "bias"].map(|kind| {
                plan.tensors().iter().find(|it| it.name == format!("layers.{index}.{kind}"))
            });
            let (stacked, bias) =
                (&parameters[weight?.range.clone()], &parameters[bias?.range.clone()]);
            let inputs = *weight?.shape.last()?;
            let of_unit = |unit| stacked.chunks(inputs).skip(unit).step_by(bias.len()).flatten();
            let weights = (0..bias.len()).flat_map(of_unit).copied().collect();
            Some(Self {
                weights,
                bias: bias.to_vec(),
                nonlinearity: model.nonlinearity_after(index),
            })
        };
        (0..model.layers().len()).filter_map(layer).collect()
    }

    fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len()
    }
}

impl LocalNetwork {
    /// How many sites it has.
    pub fn sites(&self) -> usize {
        self.sites.len() * self.repeats.iter().product::<usize>()
    }

    /// What turns a site's sums into its energy.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The most sites whose sums a flip changes.
    pub fn links(&self) -> usize {
        self.sites.iter().map(|terms| terms.pairs.len()).fold(1, usize::max).min(self.sites())
    }

    /// About how many bytes its [`Tables`] take.
    pub fn table_bytes(&self, region_sites: usize) -> usize {
        let terms: usize = self.sites.iter().map(|it| it.pairs.len() + it.triplets.len()).sum();
        let rows = self.pairs.len() + self.triplets.len() * self.species;
        let cells = self.tiling(region_sites).tile.iter().product::<usize>();
        let changes = self.species.pow(2) * self.head.vectors() * size_of::<Vector>();
        (terms * size_of::<u32>()).saturating_mul(cells + 2).saturating_add(rows * changes)
    }

    /// How many bytes a [`Cache`] takes.
    pub fn cache_bytes(&self) -> usize {
        self.sites() * (self.head.vectors() * size_of::<Vector>() + size_of::<f32>())
    }

    /// How its cell is cut into regions with about so many sites that move.
    pub fn tiling(&self, region_sites: usize) -> Tiling {
        let offsets = self.sites.iter().flat_map(|terms| {
            let of_triplets = terms.triplets.iter().flat_map(|it| [it.0, it.1]);
            terms.pairs.iter().map(|it| it.0).chain(of_triplets)
        });
        let reach = offsets.fold([0; 3], |reach: [usize; 3], (cells, _)| {
            std::array::from_fn(|axis| reach[axis].max(cells[axis].unsigned_abs() as usize))
        });
        Tiling::new(self.repeats, reach, self.sites.len(), region_sites)
    }
}
