//! Training steps on the CPU.

use super::Cpu;
use super::engine::Engine;
use super::memory::Shared;
use super::tile::Batch;
use super::weights::Weights;
use crate::backend::{Optimizer, State, Step, Trainer, TrainingSet, shapes};
use crate::{Plan, Result};

pub(super) struct CpuTrainer<'a> {
    cpu: &'a Cpu,
    plan: &'a Plan,
    engine: Engine<'a>,
    weights: Weights,
    data: TrainingSet<'a>,
    samples: usize,
    batch_size: usize,
    optimizer: Optimizer,
}

impl<'a> CpuTrainer<'a> {
    pub fn new(
        cpu: &'a Cpu,
        plan: &'a Plan,
        data: TrainingSet<'a>,
        batch_size: usize,
        optimizer: Optimizer,
        state: &State,
    ) -> Result<Self> {
        let samples = data.check(plan, batch_size, state)?;
        let engine = Engine::new(cpu, plan, plan.training(), batch_size, Weights::COPIES)?;
        let weights = Weights::new(plan, &engine.program, state);
        Ok(Self { cpu, plan, engine, weights, data, samples, batch_size, optimizer })
    }

    fn step(&mut self, order: &[u32], step: Step) -> f32 {
        self.weights.transpose(self.plan.weights(), &self.engine.program);
        let loss = self.engine.run(&Batch {
            size: order.len(),
            order: Some(order),
            inputs: self.data.inputs,
            targets: self.data.targets,
            row_weights: self.data.row_weights,
            predictions: Shared::new(&mut []),
            weights: &self.weights.packed,
            transposed_weights: &self.weights.transposed,
            saved: Shared::new(&mut self.weights.saved),
            dropout_key: step.dropout_key,
        });
        let Engine { program, gradients, .. } = &mut self.engine;
        self.weights.update(program, self.optimizer, step, order.len(), gradients);
        loss as f32
    }
}

impl Trainer for CpuTrainer<'_> {
    fn run(&mut self, order: &[u32], steps: &[Step], losses: &mut [f32]) -> Result<()> {
        shapes::check_run(self.samples, self.batch_size, order, steps, losses)?;
        self.cpu.pool.install(|| {
            for ((order, &step), loss) in order.chunks(self.batch_size).zip(steps).zip(losses) {
                *loss = self.step(order, step);
            }
        });
        Ok(())
    }

    fn state(&self) -> Result<State> {
        Ok(self.weights.state(&self.engine.program.packing))
    }
}
