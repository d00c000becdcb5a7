//! The map from a network's outputs to the targets' units.

use std::borrow::Cow;

use crate::Model;
use crate::data::{Scaling, Targets};
use crate::plan::model::Trait;

/// prediction = output × scale + mean + composition · means, in float64. Each vector has an item
/// or a row for each output.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Units {
    pub mean: Vec<f64>,
    pub scale: Vec<f64>,
    /// `[output, channel]`, or empty. It multiplies each channel's mean over the nodes that the
    /// prediction is for, which for a species is its share.
    pub composition: Vec<f64>,
    /// For a target of whole samples that came in several sizes.
    pub growth: Option<Growth>,
}

/// How the [`Units`] depend on a sample's number of nodes, n.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Growth {
    /// Over n, this is added to the mean.
    pub finite_size: Vec<f64>,
    /// Whether the prediction is then multiplied by n.
    pub is_extensive: bool,
    /// Whether the network's output is exempt from that, as it sums over the nodes by itself.
    pub is_summed: bool,
}

impl Growth {
    pub fn new(model: &Model, targets: &Targets, finite_size: Vec<f64>) -> Self {
        let is_summed = model.layer_with(Trait::Extensive).is_some();
        Self { finite_size, is_extensive: targets.scaling == Some(Scaling::Extensive), is_summed }
    }
}

impl Units {
    pub fn identity(width: usize) -> Self {
        Self {
            mean: vec![0.0; width],
            scale: vec![1.0; width],
            composition: Vec::new(),
            growth: None,
        }
    }

    /// Those for samples of one size, which the other methods need.
    pub fn at(&self, nodes: usize) -> Cow<'_, Self> {
        let Some(Growth { finite_size, is_extensive, is_summed }) = &self.growth else {
            return Cow::Borrowed(self);
        };
        let mean = self.mean.iter().zip(finite_size).map(|(mean, term)| mean + term / nodes as f64);
        let (scale, composition) = (self.scale.clone(), self.composition.clone());
        let mut units = Self { mean: mean.collect(), scale, composition, growth: None };
        if *is_extensive {
            units.multiply(nodes as f64);
        }
        if *is_summed {
            units.scale.clone_from(&self.scale);
        }
        Cow::Owned(units)
    }

    /// Sets some rows of `offsets` to the predictions for an output of zero, from the `inputs` of
    /// the nodes that those rows are for.
    pub fn offsets(&self, inputs: &[f32], offsets: &mut [f64]) {
        offsets.iter_mut().zip(self.mean.iter().cycle()).for_each(|(offset, &mean)| *offset = mean);
        if self.composition.is_empty() {
            return;
        }
        let width = self.mean.len();
        let (channels, rows) = (self.composition.len() / width, offsets.len() / width);
        for (inputs, row) in inputs.chunks(inputs.len() / rows).zip(offsets.chunks_mut(width)) {
            for (index, mean) in means(inputs, channels).enumerate() {
                let coefficients = self.composition[index..].iter().step_by(channels);
                row.iter_mut().zip(coefficients).for_each(|(sum, factor)| *sum += factor * mean);
            }
        }
    }

    pub fn multiply(&mut self, factor: f64) {
        let values = self.mean.iter_mut().chain(&mut self.scale).chain(&mut self.composition);
        values.for_each(|value| *value *= factor);
    }
}

/// Each channel's mean over some nodes.
pub(crate) fn means(inputs: &[f32], channels: usize) -> impl Iterator<Item = f64> {
    let nodes = inputs.chunks_exact(channels);
    (0..channels).map(move |channel| {
        nodes.clone().map(|node| f64::from(node[channel])).sum::<f64>() / nodes.len() as f64
    })
}

/// The share of some nodes that each species has, from their channels of 0 and 1.
pub(crate) fn shares(inputs: &[f32], species: usize) -> impl Iterator<Item = f64> {
    let nodes = inputs.chunks_exact(species);
    (0..species).map(move |channel| {
        nodes.clone().filter(|node| node[channel] > 0.0).count() as f64 / nodes.len() as f64
    })
}
