//! Any layers, on sums of 32 bits. Each site's energy is kept, and found anew when its sums change.

use monograph_plan::Nonlinearity;

use super::head::{Activate, LANE_GROUP, all_lanes, member_lanes, units};
use super::links::{Flip, with_panel_width};
use super::{Dense, Member, Vector};
use crate::simd::vectorised;

/// The sites that share each load of a weight.
const SIDE_BY_SIDE: usize = 4;
/// A unit's largest sum, in steps. It leaves room for rounding.
const LARGEST_SUM: f64 = (1u32 << 30) as f64;

/// The first layer's activation, any hidden layers, and a dot product.
#[derive(Clone, Debug)]
pub struct Perceptron {
    /// For each lane, the first layer's output for a sum of 1.
    pub steps: Vec<f32>,
    /// What follows the first layer.
    pub nonlinearity: Nonlinearity,
    /// The layers after it.
    pub layers: Vec<Layer>,
    /// The energy of each of the last layer's lanes.
    pub output: Vec<f32>,
    /// What each site adds to the energy.
    pub constant: f64,
    activate: Activate,
}

/// The same layer of every member. Each reads and writes lanes of its own.
#[derive(Clone, Debug)]
pub struct Layer {
    /// The lanes from one member's first input to the next one's.
    pub stride: usize,
    /// A member's inputs.
    pub inputs: usize,
    /// Its outputs, padded to a multiple of 16.
    pub outputs: usize,
    /// `[member, input, output]`.
    pub weights: Vec<f32>,
    /// `[member, output]`.
    pub bias: Vec<f32>,
    /// What follows it.
    pub nonlinearity: Nonlinearity,
}

/// The activations of some sites, and then their energies.
#[derive(Default)]
pub(super) struct Workspace {
    values: Vec<f32>,
    next: Vec<f32>,
    pub energies: Vec<f32>,
}

impl Perceptron {
    /// No sum of a member's unit is further from zero than `bound` says.
    pub(super) fn new(
        members: &[Member],
        bound: impl Fn(&Member, usize) -> f64,
        activate: Activate,
    ) -> Self {
        let mut steps = vec![0.0; all_lanes(members)];
        for (lane, member, unit) in units(members) {
            steps[lane] = ((bound(member, unit) / LARGEST_SUM) as f32).max(f32::MIN_POSITIVE);
        }
        let shape = &members[0].layers;
        let last = &shape[shape.len() - 1];
        let ends_linear = shape.len() > 1 && last.nonlinearity == Nonlinearity::Identity;
        let (mut layers, mut stride) = (Vec::new(), member_lanes(members));
        for depth in 1..shape.len() - usize::from(ends_linear) {
            let layer = Layer::new(members.iter().map(|member| &member.layers[depth]), stride);
            stride = layer.outputs;
            layers.push(layer);
        }
        let mut output = vec![0.0; layers.last().map_or(steps.len(), |layer| layer.bias.len())];
        let mut constant = 0.0;
        for (member, output) in members.iter().zip(output.chunks_mut(stride)) {
            let last = member.layers.last().filter(|_| ends_linear);
            let (weights, bias) = last.map_or((&[1.0][..], 0.0), |it| (&it.weights, it.bias[0]));
            let scaled = weights.iter().map(|&weight| (member.scale * f64::from(weight)) as f32);
            output.iter_mut().zip(scaled).for_each(|(to, weight)| *to = weight);
            constant += member.scale * f64::from(bias);
        }
        Self { steps, nonlinearity: shape[0].nonlinearity, layers, output, constant, activate }
    }

    /// The multiplications that a site's energy takes.
    pub fn products(&self) -> usize {
        self.layers.iter().map(|layer| layer.weights.len()).sum::<usize>() + self.output.len()
    }

    /// Adds a flip to the sums.
    pub(super) fn add(&self, flip: &Flip<'_>, sums: &mut [Vector]) {
        let add = |a: Vector, b: Vector| std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]));
        vectorised(
            #[inline(always)]
            || with_panel_width!(flip.vectors, N => { flip.add_to::<N>(sums, add) }),
        );
    }

    /// Sets the workspace's energies to those of some sites, but for the constant.
    pub(super) fn evaluate(&self, sums: &[Vector], sites: &[u32], workspace: &mut Workspace) {
        let Workspace { values, next, energies } = workspace;
        let (lanes, rows) = (self.steps.len(), sites.len().next_multiple_of(SIDE_BY_SIDE));
        let sums = sums.as_flattened();
        vectorised(
            #[inline(always)]
            || {
                let mut inputs = first(values, rows * lanes);
                for (row, &site) in inputs.chunks_exact_mut(lanes).zip(sites) {
                    let terms = sums[site as usize * lanes..][..lanes].iter().zip(&self.steps);
                    row.iter_mut().zip(terms).for_each(|(to, (&sum, it))| *to = sum as f32 * it);
                }
                (self.activate)(self.nonlinearity, inputs);
                for layer in &self.layers {
                    let length = rows * layer.bias.len();
                    layer.apply(inputs, first(next, length));
                    std::mem::swap(values, next);
                    inputs = &mut values[..length];
                    (self.activate)(layer.nonlinearity, inputs);
                }
                energies.clear();
                for row in inputs.chunks_exact(self.output.len()).take(sites.len()) {
                    energies.push(dot(row, &self.output, |value| value));
                }
            },
        );
    }
}

impl Layer {
    fn new<'a>(of_members: impl Iterator<Item = &'a Dense> + Clone, stride: usize) -> Self {
        let shape = of_members.clone().next().expect("there is a member");
        let (inputs, outputs) = (shape.inputs(), shape.bias.len().next_multiple_of(LANE_GROUP));
        let padded = |values: &[f32], first: usize, step: usize| {
            let own = values.iter().copied().skip(first).step_by(step);
            Vec::from_iter(own.chain(std::iter::repeat(0.0)).take(outputs))
        };
        let transposed = |it: &'a Dense| (0..inputs).flat_map(|at| padded(&it.weights, at, inputs));
        let weights = of_members.clone().flat_map(transposed).collect();
        let bias = of_members.flat_map(|dense| padded(&dense.bias, 0, 1)).collect();
        Self { stride, inputs, outputs, weights, bias, nonlinearity: shape.nonlinearity }
    }

    #[inline(always)]
    fn apply(&self, inputs: &[f32], outputs: &mut [f32]) {
        let width = self.bias.len();
        let input_width = inputs.len() / (outputs.len() / width);
        let tiles = inputs.chunks_exact(SIDE_BY_SIDE * input_width);
        for (inputs, outputs) in tiles.zip(outputs.chunks_exact_mut(SIDE_BY_SIDE * width)) {
            for (group, bias) in self.bias.as_chunks::<LANE_GROUP>().0.iter().enumerate() {
                let first = group * LANE_GROUP;
                let (member, column) = (first / self.outputs, first % self.outputs);
                let weights = &self.weights[member * self.inputs * self.outputs + column..];
                let rows: [&[f32]; SIDE_BY_SIDE] = std::array::from_fn(|row| {
                    &inputs[row * input_width + member * self.stride..][..self.inputs]
                });
                let mut sums = [*bias; SIDE_BY_SIDE];
                for input in 0..self.inputs {
                    let weights = &weights[input * self.outputs..][..LANE_GROUP];
                    for (sums, row) in sums.iter_mut().zip(rows) {
                        (0..LANE_GROUP).for_each(|lane| sums[lane] += row[input] * weights[lane]);
                    }
                }
                for (row, sums) in outputs.chunks_exact_mut(width).zip(&sums) {
                    row[first..][..LANE_GROUP].copy_from_slice(sums);
                }
            }
        }
    }
}

/// The dot product of a multiple of 16 values, in a fixed order.
#[inline(always)]
pub(super) fn dot<T: Copy>(values: &[T], weights: &[f32], to_float: impl Fn(T) -> f32) -> f32 {
    let mut sums = [0.0; LANE_GROUP];
    let groups = values.as_chunks::<LANE_GROUP>().0.iter();
    for (values, weights) in groups.zip(weights.as_chunks::<LANE_GROUP>().0) {
        (0..LANE_GROUP).for_each(|lane| sums[lane] += to_float(values[lane]) * weights[lane]);
    }
    let halves: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let quarters: [f32; 4] = std::array::from_fn(|lane| halves[lane] + halves[lane + 4]);
    (quarters[0] + quarters[2]) + (quarters[1] + quarters[3])
}

#[inline(always)]
fn first(values: &mut Vec<f32>, length: usize) -> &mut [f32] {
    values.resize(values.len().max(length), 0.0);
    &mut values[..length]
}
