//! A case's random data, and the CPU back end's answer, which every contender must give.

use std::ops::Range;

use monograph::backend::{Backend, Optimizer, State, Step, Trainer, TrainingSet};
use monograph::{Csr, Error, Graph, Plan, Result};

use super::{Case, Task, random};

pub struct Problem {
    pub case: Case,
    pub graph: Graph,
    /// L̄.
    pub matrix: Csr,
    /// An SpMM has none.
    pub plan: Option<Plan>,
    pub parameters: Vec<f32>,
    pub inputs: Vec<f32>,
    /// A step's targets.
    pub targets: Vec<f32>,
    /// The outputs, or for a step what [`step_result`] gives.
    pub expected: Vec<f32>,
}

impl Problem {
    pub fn new(case: &Case, cpu: &dyn Backend) -> Result<Self> {
        let graph = case.build_graph()?;
        let plan = case.build_plan(&graph)?;
        let mut problem = Self {
            case: case.clone(),
            matrix: graph.kipf_welling(),
            parameters: plan.as_ref().map_or(Vec::new(), |plan| plan.initial_parameters(0)),
            inputs: random(case.batch * graph.nodes() * case.channels, -1.0..1.0),
            // Around zero, the gradient's terms would cancel and leave mostly rounding to compare.
            targets: random(case.batch, 1.0..2.0),
            expected: Vec::new(),
            graph,
            plan,
        };
        problem.expected = problem.solve(cpu)?;
        Ok(problem)
    }

    /// The settings of every step. The rate is so small that timing leaves the ReLUs as they are.
    pub fn step() -> Step {
        Optimizer::ADAM.step(0, 1e-8)
    }

    /// What an SpMM must read and write, besides the matrix.
    pub fn bytes(&self) -> Option<usize> {
        self.plan.is_none().then(|| 2 * size_of_val(&self.inputs[..]))
    }

    /// The rows and columns of a sample's output.
    pub fn output_shape(&self) -> [usize; 2] {
        let of_plan = |plan: &Plan| [plan.output().rows, plan.output().columns];
        self.plan.as_ref().map_or([self.graph.nodes(), self.case.channels], of_plan)
    }

    /// A trainer on these copies of the inputs and targets, after a step on the first copy, and
    /// that step's result.
    pub fn trainer<'a>(
        &'a self,
        backend: &'a dyn Backend,
        inputs: &'a [f32],
        targets: &'a [f32],
    ) -> Result<(Trainer<'a>, Vec<f32>)> {
        let plan = self.plan.as_ref().expect("a step has a model");
        let data = TrainingSet { inputs, targets, row_weights: &[1.0] };
        let (batch, state) = (self.case.batch, State::new(self.parameters.clone()));
        let mut trainer = backend.trainer(plan, data, batch, Optimizer::ADAM, &state)?;
        let mut loss = [f32::NAN];
        trainer.run(&Vec::from_iter(0..batch as u32), &[Self::step()], &mut loss)?;
        let result = step_result(loss[0], trainer.state()?);
        Ok((trainer, result))
    }

    /// Fails unless each part is within a relative `tolerance` of the answer, in the 2-norm.
    pub fn check(&self, found: &[f32], tolerance: f64) -> Result<()> {
        assert_eq!(found.len(), self.expected.len());
        for (name, part) in self.parts() {
            let (mut error, mut size) = (0.0, 0.0);
            for (&found, &expected) in found[part.clone()].iter().zip(&self.expected[part]) {
                error += f64::from(found - expected).powi(2);
                size += f64::from(expected).powi(2);
            }
            if error.is_nan() || error > tolerance.powi(2) * size {
                let relative = (error / size).sqrt();
                return Err(Error::Invalid(format!("wrong: {name} is off by {relative:.1e}")));
            }
        }
        Ok(())
    }

    fn parts(&self) -> Vec<(String, Range<usize>)> {
        let (Task::Step(_), Some(plan)) = (&self.case.task, &self.plan) else {
            return vec![("the output".to_owned(), 0..self.expected.len())];
        };
        let gradients = (plan.tensors().iter())
            .map(|tensor| (format!("the gradient of {}", tensor.name), tensor.range.clone()));
        gradients.chain([("the loss".to_owned(), plan.parameters()..self.expected.len())]).collect()
    }

    fn solve(&self, cpu: &dyn Backend) -> Result<Vec<f32>> {
        let [rows, columns] = self.output_shape();
        let mut outputs = vec![f32::NAN; self.case.batch * rows * columns];
        match (&self.case.task, &self.plan) {
            (Task::Step(_), _) => return Ok(self.trainer(cpu, &self.inputs, &self.targets)?.1),
            (_, Some(plan)) => {
                cpu.predictor(plan, &self.parameters)?.predict(&self.inputs, &mut outputs)?
            }
            (_, None) => cpu.spmm(&self.matrix, columns, &self.inputs, &mut outputs)?,
        }
        Ok(outputs)
    }
}

/// What a first step is judged by: Adam's first moment, which is then a multiple of the gradient,
/// followed by the loss.
pub fn step_result(loss: f32, state: State) -> Vec<f32> {
    state.first_moment.into_iter().chain([loss]).collect()
}

/// Turns `[outer, inner, channel]` into `[inner, outer, channel]`.
pub fn transposed(values: &[f32], outer: usize, channels: usize) -> Vec<f32> {
    let (size, mut result) = (values.len() / outer, Vec::with_capacity(values.len()));
    for start in (0..size).step_by(channels) {
        values.chunks(size).for_each(|row| result.extend_from_slice(&row[start..][..channels]));
    }
    result
}
