//! The CPU back end: each thread carries a cache-sized tile of samples through the whole plan.
//!
//! `schedule` cuts the work into pieces that depend on the plan and the batch size alone, `engine`
//! hands them to threads, `tile` runs ops on one piece, `dispatch` chooses each op's kernel, and
//! `kernels` does the arithmetic.

mod blocks;
mod constants;
mod dispatch;
mod engine;
mod fusion;
mod heavy;
mod instruction_set;
mod kernels;
mod layout;
mod memory;
mod operands;
mod predictor;
mod schedule;
mod spmm;
mod stages;
mod tile;
mod trainer;
mod weights;

pub use instruction_set::InstructionSet;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::blocks::CpuRunner;
use self::predictor::CpuPredictor;
use self::trainer::CpuTrainer;
use super::{
    Backend, BlockJob, Optimizer, Predictor, Runner, Scalar, State, Trainer, TrainingSet, shapes,
};
use crate::{Csr, Error, Plan, Result};

/// A pool of threads, and the vector instructions that they use.
pub struct Cpu {
    pool: ThreadPool,
    instructions: InstructionSet,
}

impl Cpu {
    /// Uses the widest vectors that the processor has. `None` takes a thread for every core.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        Self::with_instructions(threads, InstructionSet::widest())
    }

    /// Uses one of [`InstructionSet::available`].
    pub fn with_instructions(threads: Option<usize>, instructions: InstructionSet) -> Result<Self> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .thread_name(|index| format!("monograph-{index}"))
            .build()
            .map_err(|error| Error::Device(format!("cannot start threads: {error}")))?;
        Ok(Self { pool, instructions })
    }
}

impl Backend for Cpu {
    fn kind(&self) -> &'static str {
        "cpu"
    }

    fn description(&self) -> String {
        let threads = self.pool.current_num_threads();
        let plural = if threads == 1 { "" } else { "s" };
        format!("{threads} thread{plural}, {}", self.instructions)
    }

    fn spmm(&self, matrix: &Csr, channels: usize, input: &[f32], output: &mut [f32]) -> Result<()> {
        let samples = shapes::check_spmm(matrix, channels, input, output)?;
        self.pool
            .install(|| spmm::run(self.instructions, matrix, samples, channels, input, output));
        Ok(())
    }

    fn runner<'a>(&'a self, job: BlockJob<'a>) -> Result<Box<dyn Runner + 'a>> {
        Ok(match job.scalar {
            Scalar::F32 => Box::new(CpuRunner::<f32>::new(self, job)?),
            Scalar::F64 => Box::new(CpuRunner::<f64>::new(self, job)?),
        })
    }

    fn predictor<'a>(
        &'a self,
        plan: &'a Plan,
        parameters: &[f32],
    ) -> Result<Box<dyn Predictor + 'a>> {
        Ok(Box::new(CpuPredictor::new(self, plan, parameters)?))
    }

    fn trainer<'a>(
        &'a self,
        plan: &'a Plan,
        data: TrainingSet<'a>,
        batch_size: usize,
        optimizer: Optimizer,
        state: &State,
    ) -> Result<Box<dyn Trainer + 'a>> {
        Ok(Box::new(CpuTrainer::new(self, plan, data, batch_size, optimizer, state)?))
    }
}
