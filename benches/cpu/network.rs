//! The baselines: `gcn` or `conv` layers on faer's products, perhaps with `mean,dense:1`.
//!
//! They are built to be fast. Each thread takes a chunk of samples through the whole network in
//! its own buffers, and the loops between products use the widest vectors there are.

use faer::Accum;
use monograph::backend::{Optimizer, State};
use monograph::plan::Tensor;
use monograph_harness::bench::{Problem, step_result, transposed};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::spread::{Spread, add_scaled, multiply, view};

/// A bias's gradient is summed in blocks, since one float32 sum of a large graph's rows drifts.
const SUM_ROWS: usize = 512;

pub struct Network<'a> {
    problem: &'a Problem,
    spread: &'a Spread,
    /// The samples in a chunk.
    chunk: usize,
    /// In the spread's layout, chunk by chunk.
    inputs: Vec<f32>,
    state: State,
    workers: Vec<Worker>,
    outputs: Vec<f32>,
}

/// `weight` is `[tap, input, output]`, and the bias follows it.
#[derive(Clone)]
struct Layer {
    inputs: usize,
    outputs: usize,
    /// Where each of its values lies among the parameters.
    places: Vec<usize>,
    values: Vec<f32>,
    gradient: Vec<f32>,
    spread: Vec<f32>,
    output: Vec<f32>,
}

#[derive(Clone)]
struct Worker {
    layers: Vec<Layer>,
    head: Option<Layer>,
    loss: f32,
}

impl<'a> Network<'a> {
    pub fn new(problem: &'a Problem, spread: &'a Spread, chunk: usize) -> Self {
        let (size, channels) = (problem.inputs.len() / problem.case.batch, problem.case.channels);
        let laid_out = |values: &[f32]| {
            if spread.is_node_major() {
                transposed(values, values.len() / size, channels)
            } else {
                values.to_vec()
            }
        };
        let tensors = problem.plan.as_ref().map_or(&[][..], |plan| plan.tensors());
        let mut layers: Vec<_> =
            tensors.chunks(2).map(|pair| Layer::new(&pair[0], &pair[1])).collect();
        let head = layers.pop_if(|_| problem.case.trains());
        Self {
            problem,
            spread,
            chunk,
            inputs: problem.inputs.chunks(chunk * size).flat_map(laid_out).collect(),
            state: State::new(problem.parameters.clone()),
            workers: vec![Worker { layers, head, loss: 0.0 }; rayon::current_num_threads()],
            outputs: vec![
                f32::NAN;
                problem.case.batch * problem.output_shape().iter().product::<usize>()
            ],
        }
    }

    pub fn run(&mut self) {
        let Self { problem, spread, chunk, .. } = *self;
        let samples = problem.case.batch;
        let (input_size, output_size) = (self.inputs.len() / samples, self.outputs.len() / samples);
        let mut chunks: Vec<_> = (self.inputs.chunks(chunk * input_size))
            .zip(self.outputs.chunks_mut(chunk * output_size))
            .zip(problem.targets.chunks(chunk))
            .map(|((inputs, outputs), targets)| Chunk { inputs, outputs, targets })
            .collect();
        let (share, parameters) =
            (chunks.len().div_ceil(self.workers.len()), &self.state.parameters);
        self.workers.iter_mut().for_each(|worker| worker.load(parameters));
        self.workers.par_iter_mut().zip(chunks.par_chunks_mut(share)).for_each(
            |(worker, chunks)| {
                Arch::new().dispatch(Share { worker, chunks, problem, spread });
            },
        );
        if problem.case.trains() {
            self.update();
        }
    }

    /// The outputs, or what a first step is judged by.
    pub fn result(&self) -> Vec<f32> {
        if self.problem.case.trains() {
            let loss = self.workers.iter().map(|worker| worker.loss).sum();
            return step_result(loss, self.state.clone());
        }
        let [rows, columns] = self.problem.output_shape();
        let restored = |values: &[f32]| {
            if self.spread.is_node_major() {
                transposed(values, rows, columns)
            } else {
                values.to_vec()
            }
        };
        self.outputs.chunks(self.chunk * rows * columns).flat_map(restored).collect()
    }

    fn update(&mut self) {
        let Optimizer::Adam { beta1, beta2, epsilon } = Optimizer::ADAM else { unreachable!() };
        let (step, mut gradient) = (Problem::step(), vec![0.0; self.state.parameters.len()]);
        for layer in self.workers.iter().flat_map(|worker| worker.layers.iter().chain(&worker.head))
        {
            layer
                .places
                .iter()
                .zip(&layer.gradient)
                .for_each(|(&place, term)| gradient[place] += term);
        }
        let State { parameters, first_moment, second_moment, .. } = &mut self.state;
        for (((p, m), v), g) in
            parameters.iter_mut().zip(first_moment).zip(second_moment).zip(gradient)
        {
            (*m, *v) = (beta1 * *m + (1.0 - beta1) * g, beta2 * *v + (1.0 - beta2) * g * g);
            *p -= step.rate * *m / ((step.variance_correction * *v).sqrt() + epsilon);
        }
    }
}

struct Chunk<'a> {
    inputs: &'a [f32],
    outputs: &'a mut [f32],
    targets: &'a [f32],
}

/// One thread's chunks. All that it calls is inlined, and so compiled for each instruction set.
struct Share<'a, 'b> {
    worker: &'a mut Worker,
    chunks: &'a mut [Chunk<'b>],
    problem: &'a Problem,
    spread: &'a Spread,
}

impl WithSimd for Share<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { worker, chunks, problem, spread } = self;
        let (nodes, trains) = (problem.graph.nodes(), problem.case.trains());
        for Chunk { inputs, outputs, targets } in chunks {
            match &mut worker.layers[..] {
                [] => spread.apply(inputs, outputs, [nodes, problem.case.channels], false),
                [layer] if !trains => layer.forward(spread, nodes, inputs, Some(outputs)),
                _ => worker.step(problem, spread, inputs, targets),
            }
        }
    }
}

impl Worker {
    fn load(&mut self, parameters: &[f32]) {
        self.loss = 0.0;
        for layer in self.layers.iter_mut().chain(&mut self.head) {
            layer
                .values
                .iter_mut()
                .zip(&layer.places)
                .for_each(|(value, &place)| *value = parameters[place]);
            layer.gradient.fill(0.0);
        }
    }

    /// Each layer's output is replaced by its gradient.
    #[inline(always)]
    fn step(&mut self, problem: &Problem, spread: &Spread, inputs: &[f32], targets: &[f32]) {
        let (nodes, mut x) = (problem.graph.nodes(), inputs);
        for layer in &mut self.layers {
            layer.forward(spread, nodes, x, None);
            x = &layer.output;
        }
        let last = self.layers.last_mut().expect("there are layers");
        let head = self.head.as_mut().expect("a step has a readout");
        let steps = if spread.is_node_major() { [targets.len(), 1] } else { [1, nodes] };
        self.loss += head.read_out(&mut last.output, steps, targets, problem.case.batch);

        let mut layers = &mut self.layers[..];
        while let [below @ .., layer] = layers {
            layer.backward(spread, nodes, below.last_mut().map(|below| &mut below.output[..]));
            layers = below;
        }
    }
}

impl Layer {
    fn new(weight: &Tensor, bias: &Tensor) -> Self {
        let (outputs, inputs) = (weight.shape[0], weight.shape[1]);
        let taps = weight.range.len() / (outputs * inputs);
        let place = |index: usize| {
            let (tap, input, output) =
                (index / (inputs * outputs), index / outputs % inputs, index % outputs);
            weight.range.start + (output * inputs + input) * taps + tap
        };
        let places: Vec<_> = (0..weight.range.len()).map(place).chain(bias.range.clone()).collect();
        let (values, gradient) = (vec![0.0; places.len()], vec![0.0; places.len()]);
        Self { inputs, outputs, places, values, gradient, spread: Vec::new(), output: Vec::new() }
    }

    /// Into `end` with no ReLU, or else into its own output.
    #[inline(always)]
    fn forward(&mut self, spread: &Spread, nodes: usize, x: &[f32], end: Option<&mut [f32]>) {
        let (depth, floor) =
            (self.inputs * spread.taps(), if end.is_some() { f32::MIN } else { 0.0 });
        self.spread.resize(x.len() * spread.taps(), 0.0);
        self.output.resize(x.len() / self.inputs * self.outputs, 0.0);
        spread.apply(x, &mut self.spread, [nodes, self.inputs], false);
        let (y, (weight, bias)) =
            (end.unwrap_or(&mut self.output), self.values.split_at(depth * self.outputs));
        multiply(y, Accum::Replace, view(&self.spread, depth), view(weight, self.outputs));
        for row in y.chunks_exact_mut(self.outputs) {
            for (value, bias) in row.iter_mut().zip(bias) {
                *value = if *value + bias < floor { floor } else { *value + bias };
            }
        }
    }

    /// Replaces the activations `below` with their gradient, masked by their ReLU.
    #[inline(always)]
    fn backward(&mut self, spread: &Spread, nodes: usize, below: Option<&mut [f32]>) {
        let depth = self.inputs * spread.taps();
        let (of_weight, of_bias) = self.gradient.split_at_mut(depth * self.outputs);
        let gradient = view(&self.output, self.outputs);
        multiply(of_weight, Accum::Add, view(&self.spread, depth).transpose(), gradient);
        let mut sum = vec![0.0; self.outputs];
        for rows in self.output.chunks(SUM_ROWS * self.outputs) {
            sum.fill(0.0);
            for row in rows.chunks_exact(self.outputs) {
                add_scaled(&mut sum, 1.0, row);
            }
            add_scaled(of_bias, 1.0, &sum);
        }
        let Some(below) = below else { return };
        let weight = view(&self.values[..depth * self.outputs], self.outputs);
        multiply(&mut self.spread, Accum::Replace, gradient, weight.transpose());
        self.output.resize(below.len(), 0.0);
        spread.apply(&self.spread, &mut self.output, [nodes, self.inputs], true);
        mask(below, 1.0, &self.output);
    }

    /// The mean, this layer and the loss, forward and backward. `steps` are the rows from one node
    /// to the next and from one sample to the next.
    #[inline(always)]
    fn read_out(
        &mut self,
        values: &mut [f32],
        steps: [usize; 2],
        targets: &[f32],
        batch: usize,
    ) -> f32 {
        let (width, mut loss) = (self.inputs, 0.0);
        let (nodes, (weight, bias)) =
            (values.len() / (width * targets.len()), self.values.split_at(width));
        for (sample, target) in targets.iter().enumerate() {
            let rows = (0..nodes).map(|node| (node * steps[0] + sample * steps[1]) * width);
            self.output.clear();
            self.output.resize(width, 0.0);
            for start in rows.clone() {
                add_scaled(&mut self.output, 1.0 / nodes as f32, &values[start..][..width]);
            }
            let prediction: f32 =
                self.output.iter().zip(weight).map(|(mean, weight)| mean * weight).sum();
            let error = prediction + bias[0] - target;
            let slope = 2.0 * error / batch as f32;
            loss += error * error / batch as f32;
            add_scaled(&mut self.gradient, slope, &self.output);
            self.gradient[width] += slope;
            for start in rows {
                mask(&mut values[start..][..width], slope / nodes as f32, weight);
            }
        }
        loss
    }
}

#[inline(always)]
fn mask(activations: &mut [f32], factor: f32, gradient: &[f32]) {
    for (value, gradient) in activations.iter_mut().zip(gradient) {
        *value = if *value > 0.0 { factor * gradient } else { 0.0 };
    }
}
