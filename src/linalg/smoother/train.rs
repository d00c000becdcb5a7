//! Trains a smoother: the perceptron forward, power iterations for the loss, and both backward.

use std::f64::consts::PI;
use std::iter;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::features::{self, Ranges};
use super::sweep::{Batch, Gradient, gradient_block};
use super::{Modes, Smoother, damping_of, plan_of};
use crate::backend::{Backend, Optimizer, State, TrainingSet};
use crate::{Csr, Error, Model, Result};

const PERCEPTRON: &str = "dense:32,dense:32,dense:1";
const LEARNING_RATE: f64 = 0.01;
/// The share of the steps over which the learning rate rises.
const WARM_UP: f64 = 0.05;
/// A batch takes matrices until it has this many rows.
const BATCH_ROWS: usize = 4096;

/// How to train a smoother.
#[derive(Clone, Copy, Debug)]
pub struct Training {
    /// The modes to damp.
    pub modes: Modes,
    /// The steps of Adam.
    pub steps: usize,
    /// Chooses the first weights, the batches and the vectors of the power iterations.
    pub seed: u64,
}

/// What one step learns from.
struct Minibatch {
    /// The steps before it.
    taken: usize,
    batch: Batch,
    /// The features of the batch's rows.
    inputs: Vec<f32>,
    /// Chooses the vectors of the power iterations.
    seed: u64,
}

impl Training {
    /// Enough steps for the built-in families.
    pub const STEPS: usize = 500;

    /// Trains on some matrices. `observe` gets the steps done and their total.
    pub fn run(
        &self,
        backend: &dyn Backend,
        matrices: &[Csr],
        mut observe: impl FnMut(usize, usize),
    ) -> Result<Smoother> {
        if matrices.is_empty() {
            return Err(Error::Invalid("a smoother needs a matrix to train on".to_owned()));
        }
        let of_rows = |matrix| features::of_rows(backend, matrix);
        let mut features = matrices.iter().map(of_rows).collect::<Result<Vec<_>>>()?;
        let ranges = Ranges::of(&features);
        features.iter_mut().for_each(|features| ranges.standardize(features));

        let model: Model = PERCEPTRON.parse()?;
        let plan = plan_of(&model)?;
        let mut state = State::new(plan.initial_parameters(self.seed));
        let mut predictor = backend.predictor(&plan, &state.parameters)?;
        let (mut rng, mut waiting) = (Xoshiro256PlusPlus::seed_from_u64(self.seed), Vec::new());
        let draw = |taken| {
            let chosen = next_batch(matrices, &mut waiting, &mut rng);
            let batch = Batch::new(&Vec::from_iter(chosen.iter().map(|&index| &matrices[index])))?;
            let inputs = chosen.iter().flat_map(|&index| &features[index]).copied().collect();
            Ok::<_, Error>(Minibatch { taken, batch, inputs, seed: rng.next_u64() })
        };
        let mut minibatches = (0..self.steps).map(draw).peekable();
        let block = gradient_block(self.modes, self.power_iterations());

        while let Some(first) = minibatches.next() {
            // A runner is costly to make, and serves for as long as the pattern stays the same.
            let first = first?;
            let topology = first.batch.topology.clone();
            let mut gradient = Gradient::new(backend, &block, &topology)?;
            let fits = |next: &Result<Minibatch>| {
                next.as_ref().is_ok_and(|it| it.batch.topology == topology)
            };
            for minibatch in
                iter::once(Ok(first)).chain(iter::from_fn(|| minibatches.next_if(fits)))
            {
                let Minibatch { taken, batch, inputs, seed } = minibatch?;
                let rows = inputs.len() / plan.input().elements();
                let mut outputs = vec![0.0; rows];
                predictor.predict(&inputs, &mut outputs)?;
                let targets = targets(&mut gradient, &batch, &outputs, seed)?;

                let data = TrainingSet { inputs: &inputs, targets: &targets, row_weights: &[0.5] };
                let mut trainer = backend.trainer(&plan, data, rows, Optimizer::ADAM, &state)?;
                let step = Optimizer::ADAM.step(taken as u64, self.learning_rate(taken));
                trainer.run(&Vec::from_iter(0..rows as u32), &[step], &mut [0.0])?;
                state = trainer.state()?;
                predictor.set_parameters(&state.parameters)?;
                observe(taken + 1, self.steps);
            }
        }
        drop(predictor);
        Ok(Smoother { model, plan, parameters: state.parameters, ranges, modes: self.modes })
    }

    /// Among all modes the largest singular values crowd together, and take longer to part.
    fn power_iterations(&self) -> usize {
        match self.modes {
            Modes::All => 128,
            Modes::High => 24,
        }
    }

    fn learning_rate(&self, taken: usize) -> f64 {
        let progress = (taken as f64 + 0.5) / self.steps as f64;
        LEARNING_RATE * (progress / WARM_UP).min(0.5 + 0.5 * (PI * progress).cos())
    }
}

/// Targets for which half the mean squared error has the damping factor's gradient.
fn targets(gradient: &mut Gradient, batch: &Batch, outputs: &[f32], seed: u64) -> Result<Vec<f32>> {
    let omega: Vec<_> = outputs.iter().copied().map(damping_of).collect();
    let (factor, gradient) = gradient.at(batch, &omega, seed)?;
    // Dividing by a large factor keeps a few badly scaled matrices from swamping Adam's moments.
    let scale = outputs.len() as f64 / factor.max(1.0);
    let slopes = gradient.iter().zip(&omega).map(|(by_omega, omega)| scale * by_omega * omega);
    let targets: Vec<_> =
        outputs.iter().zip(slopes).map(|(output, slope)| output - slope as f32).collect();
    if !targets.iter().all(|target| target.is_finite()) {
        let cause = "because a damping factor is too large for float32".to_owned();
        return Err(Error::Diverged { cause, learning_rate: None });
    }
    Ok(targets)
}

/// Takes matrices from those that are waiting, which are all of them again when none is left.
fn next_batch(matrices: &[Csr], waiting: &mut Vec<usize>, rng: &mut impl Rng) -> Vec<usize> {
    if waiting.is_empty() {
        waiting.extend(0..matrices.len());
        waiting.shuffle(rng);
    }
    let (mut chosen, mut rows) = (Vec::new(), 0);
    while rows < BATCH_ROWS
        && let Some(index) = waiting.pop()
    {
        chosen.push(index);
        rows += matrices[index].rows();
    }
    chosen
}
