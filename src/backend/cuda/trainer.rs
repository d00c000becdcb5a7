//! Training steps on the GPU. The data stays on the device, and a run waits only at its end.

use monograph_codegen::fused::Pass;
use monograph_codegen::library::Kernel;

use super::arguments::{self, Batch, Cursor, Progress, UpdateKernel};
use super::program::{MAX_BATCH, Program, check_batch};
use super::{Cuda, DeviceArray, Driver, Launch, Precision, profiled};
use crate::backend::{LossScale, Optimizer, State, Step, Trainer, TrainingSet, shapes};
use crate::{Plan, Result};

pub(super) struct CudaTrainer<'a, D: Driver> {
    cuda: &'a Cuda<D>,
    /// A step on a full batch. It is dropped before the memory and the code that it refers to.
    full_step: Option<D::Recording>,
    program: Program<D>,
    samples: usize,
    batch_size: usize,
    optimizer: Optimizer,
    is_loss_scaled: bool,
    loss_scale: LossScale,
    inputs: DeviceArray<D>,
    targets: DeviceArray<D>,
    row_weights: DeviceArray<D>,
    first_moment: DeviceArray<D>,
    second_moment: DeviceArray<D>,
    cursor: DeviceArray<D, Cursor>,
    order: DeviceArray<D, u32>,
    steps: DeviceArray<D, arguments::Step>,
    losses: DeviceArray<D>,
}

impl<'a, D: Driver> CudaTrainer<'a, D> {
    pub fn new(
        cuda: &'a Cuda<D>,
        plan: &'a Plan,
        data: TrainingSet<'a>,
        batch_size: usize,
        optimizer: Optimizer,
        state: &State,
    ) -> Result<Self> {
        let _range = profiled("prepare training");
        let samples = data.check(plan, batch_size, state)?;
        let driver = cuda.driver();
        let program = Program::new(cuda, plan, Pass::Training, &state.parameters)?;
        let moment = |values: &[f32]| {
            DeviceArray::copy_of(driver, "the optimizer's state", &program.packing.pack(values))
        };
        Ok(Self {
            cuda,
            full_step: None,
            samples,
            batch_size,
            optimizer,
            is_loss_scaled: cuda.options.precision == Precision::Float16,
            loss_scale: state.loss_scale,
            inputs: DeviceArray::copy_of(driver, "the training set", data.inputs)?,
            targets: DeviceArray::copy_of(driver, "the training set", data.targets)?,
            row_weights: DeviceArray::copy_of(driver, "the training set", data.row_weights)?,
            first_moment: moment(&state.first_moment)?,
            second_moment: moment(&state.second_moment)?,
            cursor: DeviceArray::new(driver, "the step counter", 1)?,
            order: DeviceArray::empty(driver),
            steps: DeviceArray::empty(driver),
            losses: DeviceArray::empty(driver),
            program,
        })
    }

    fn upload_run(&mut self, order: &[u32], steps: &[Step]) -> Result<()> {
        if order.len() > self.order.length() || steps.len() > self.losses.length() {
            self.full_step = None;
        }
        self.order.reserve("the order of samples", order.len())?;
        self.steps.reserve("the schedule", steps.len())?;
        self.losses.reserve("the schedule", steps.len())?;
        self.order.upload(order)?;
        let on_device = |&Step { rate, variance_correction, weight_decay, dropout_key }| {
            arguments::Step { rate, variance_correction, weight_decay, dropout_key }
        };
        self.steps.upload(&Vec::from_iter(steps.iter().map(on_device)))?;
        let LossScale { factor: loss_scale, clean_steps } = self.loss_scale;
        let gradient = Progress { step: 0, loss_scale, clean_steps };
        self.cursor.upload(&[Cursor { gradient, ..Cursor::default() }])
    }

    /// The launches of the current step, whichever that is, on a batch of `size`.
    fn step(&mut self, size: usize) -> Result<Vec<Launch<D::Function>>> {
        check_batch(size)?;
        let batch = Batch {
            inputs: self.inputs.address(0),
            targets: self.targets.address(0),
            row_weights: self.row_weights.address(0),
            order: self.order.address(0),
            steps: self.steps.address(0),
            cursor: self.cursor.address(0),
            spacing: self.batch_size.min(MAX_BATCH) as i32,
            size: size as i32,
            is_loss_scaled: self.is_loss_scaled,
            ..Batch::default()
        };
        let mut work = self.program.work(batch)?;
        let (is_adam, beta1, beta2, epsilon) = match self.optimizer {
            Optimizer::Sgd { momentum } => (false, momentum, 0.0, 0.0),
            Optimizer::Adam { beta1, beta2, epsilon } => (true, beta1, beta2, epsilon),
        };
        let update = UpdateKernel {
            batch,
            gradient: work.gradient,
            weights: self.program.weights.address(0),
            first_moment: self.first_moment.address(0),
            second_moment: self.second_moment.address(0),
            losses: self.losses.address(0),
            is_adam,
            beta1,
            beta2,
            epsilon,
        };
        work.launches.push(self.cuda.kernel(Kernel::Update).on(work.gradient.grid(), update));
        Ok(work.launches)
    }
}

impl<D: Driver> Trainer for CudaTrainer<'_, D> {
    fn run(&mut self, order: &[u32], steps: &[Step], losses: &mut [f32]) -> Result<()> {
        let _range = profiled("train");
        shapes::check_run(self.samples, self.batch_size, order, steps, losses)?;
        self.upload_run(order, steps)?;
        let driver = self.cuda.driver();
        let (full_batches, rest) = (order.len() / self.batch_size, order.len() % self.batch_size);
        if full_batches > 0 && self.full_step.is_none() {
            let launches = self.step(self.batch_size)?;
            // SAFETY: the launches refer to this trainer's own code and memory.
            self.full_step = Some(unsafe { driver.record(launches)? });
        }
        if let Some(step) = &self.full_step {
            // SAFETY: the order has been checked and holds these batches. Nothing has moved since
            // the recording: `upload_run` would have dropped it, and no batch is larger than its.
            (0..full_batches).try_for_each(|_| unsafe { driver.replay(step) })?;
        }
        if rest > 0 {
            let launches = self.step(rest)?;
            // SAFETY: as above.
            unsafe { self.cuda.launch_all(&launches)? };
        }
        if self.is_loss_scaled {
            let mut cursor = [Cursor::default()];
            self.cursor.download(&mut cursor)?;
            let Progress { loss_scale: factor, clean_steps, .. } = cursor[0].gradient;
            self.loss_scale = LossScale { factor, clean_steps };
        }
        self.losses.download(losses)
    }

    fn state(&self) -> Result<State> {
        let packing = &self.program.packing;
        let read = |array: &DeviceArray<D>| {
            let mut packed = vec![0.0; packing.trainable()];
            array.download(&mut packed).map(|()| packing.unpack(&packed))
        };
        Ok(State {
            parameters: read(&self.program.weights)?,
            first_moment: read(&self.first_moment)?,
            second_moment: read(&self.second_moment)?,
            loss_scale: self.loss_scale,
        })
    }
}
