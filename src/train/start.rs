//! A run's first weights.

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::data::Dataset;
use crate::plan::model::Layer;
use crate::plan::ops::Loss;
use crate::trained::TrainedModel;
use crate::{Plan, Result};

/// About so many nodes of the training set show where the first layer's sums lie.
const PROBED_NODES: usize = 1 << 12;

/// Draws the weights, and for species takes the mean of the first layer's sums out of its bias.
///
/// Other inputs are centred, but a species' channel is 0 or 1. Summed over neighbours, that offset
/// can leave every ReLU open or closed for all samples, and such a network learns nothing.
pub(super) fn first_weights(model: &TrainedModel, data: &Dataset, seed: u64) -> Result<Vec<f32>> {
    let (mut parameters, layers) = (model.plan.initial_parameters(seed), model.model.layers());
    let first = layers.iter().position(|layer| layer.width().is_some()).unwrap_or_default();
    let bias = model.plan.tensors().iter().find(|it| it.name == format!("layers.{first}.bias"));
    let Some(bias) = bias.filter(|_| data.encoding.species().is_some()) else {
        return Ok(parameters);
    };
    // As a model's last layer, it has no ReLU.
    let start = layers[..=first].iter().map(Layer::to_string).collect::<Vec<_>>().join(",");
    let graph = model.graph.in_units_of(model.weight_unit);
    let plan = Plan::new(&start.parse()?, &graph, data.encoding.width(), Loss::SquaredError)?;

    let train = &data.split.train.samples;
    let probed = train.iter().step_by((train.len() * graph.nodes()).div_ceil(PROBED_NODES));
    let inputs: Vec<_> = probed.flat_map(|&sample| data.sample(sample)).copied().collect();
    let mut sums = vec![0.0; inputs.len() / plan.input().elements() * plan.output().elements()];
    let mut unbiased = parameters[..plan.parameters()].to_vec();
    unbiased[bias.range.clone()].fill(0.0);
    // On the CPU, so that every device starts from the same weights.
    Cpu::new(Some(1))?.predictor(&plan, &unbiased)?.predict(&inputs, &mut sums)?;

    let width = bias.range.len();
    for (channel, bias) in parameters[bias.range.clone()].iter_mut().enumerate() {
        let total: f64 = sums[channel..].iter().step_by(width).map(|&it| f64::from(it)).sum();
        *bias -= (total / (sums.len() / width) as f64) as f32;
    }
    Ok(parameters)
}
