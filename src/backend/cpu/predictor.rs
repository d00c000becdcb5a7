//! Inference on the CPU.

use super::Cpu;
use super::engine::Engine;
use super::memory::{Aligned, Shared};
use super::tile::Batch;
use crate::backend::{Predictor, shapes};
use crate::{Plan, Result};

/// The batch that work is divided for. No prediction depends on it.
const TYPICAL_BATCH: usize = 4096;

pub(super) struct CpuPredictor<'a> {
    cpu: &'a Cpu,
    plan: &'a Plan,
    engine: Engine<'a>,
    weights: Aligned,
}

impl<'a> CpuPredictor<'a> {
    pub fn new(cpu: &'a Cpu, plan: &'a Plan, parameters: &[f32]) -> Result<Self> {
        let engine = Engine::new(cpu, plan, plan.inference(), TYPICAL_BATCH, 2)?;
        let weights = Aligned::zeroed(engine.program.packing.size());
        let mut predictor = Self { cpu, plan, engine, weights };
        predictor.set_parameters(parameters)?;
        Ok(predictor)
    }
}

impl Predictor for CpuPredictor<'_> {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        shapes::check_parameters(self.plan, parameters)?;
        self.weights.copy_from_slice(&self.engine.program.packing.pack(parameters));
        Ok(())
    }

    fn predict(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        let batch = Batch {
            size: shapes::check_prediction(self.plan, inputs, outputs)?,
            order: None,
            inputs,
            targets: &[],
            row_weights: &[],
            predictions: Shared::new(outputs),
            weights: &self.weights,
            transposed_weights: &[],
            saved: Shared::new(&mut []),
            dropout_key: 0,
        };
        // Waking a thread takes longer than a few small samples do.
        if self.engine.is_one_task(batch.size) {
            self.engine.run_here(&batch);
        } else {
            self.cpu.pool.install(|| self.engine.run(&batch));
        }
        Ok(())
    }
}
