//! A run of steps on one graph. Its order and its settings go to the device first, every full batch
//! then replays one CUDA graph, and the host waits only at the end.

use monograph_codegen::library::Kernel;

use super::arguments::{self, Batch, Cursor, Progress, UpdateKernel};
use super::parameters::{CudaParameters, on_device};
use super::program::{MAX_BATCH, Program, check_batch};
use super::{Address, Cuda, DeviceArray, Driver, Precision};
use crate::backend::{LossScale, Optimizer, Steps, Vector};
use crate::{Error, Result};

pub(super) struct Replay<D: Driver> {
    /// A step on a full batch. It is dropped before the memory that it refers to.
    full_step: Option<(Recorded, D::Recording)>,
    cuda: Cuda<D>,
    cursor: DeviceArray<D, Cursor>,
    order: DeviceArray<D, u32>,
    steps: DeviceArray<D, arguments::Step>,
    losses: DeviceArray<D>,
}

/// All that a recording holds and that may differ from one run to the next.
#[derive(PartialEq)]
struct Recorded {
    arrays: [Address; 9],
    batch_size: usize,
    loss_factor: f32,
    optimizer: Optimizer,
}

impl<D: Driver> Replay<D> {
    pub fn new(cuda: &Cuda<D>) -> Self {
        let driver = cuda.driver();
        Self {
            full_step: None,
            cuda: cuda.clone(),
            cursor: DeviceArray::empty(driver),
            order: DeviceArray::empty(driver),
            steps: DeviceArray::empty(driver),
            losses: DeviceArray::empty(driver),
        }
    }

    /// Call it before anything else may move the program's memory.
    pub fn forget(&mut self) {
        self.full_step = None;
    }

    /// `factors` are those on a sample's loss in a full batch, and in a short last one.
    ///
    /// # Safety
    /// The arrays of `data` are live, and hold every sample of the order.
    pub unsafe fn run(
        &mut self,
        program: &mut Program<D>,
        parameters: &mut CudaParameters<D>,
        (data, order, factors): (Batch, &[u32], [f32; 2]),
        Steps { optimizer, batch_size, each }: Steps<'_>,
        losses: &mut [f32],
    ) -> Result<()> {
        check_batch(batch_size.min(order.len()))?;
        let LossScale { factor: loss_scale, clean_steps } = parameters.loss_scale;
        let gradient = Progress { step: 0, loss_scale, clean_steps };
        let data = Batch {
            order: self.order.hold("the order of samples", order)?,
            steps: self.steps.hold("the schedule", &Vec::from_iter(each.iter().map(on_device)))?,
            cursor: self
                .cursor
                .hold("the step counter", &[Cursor { gradient, ..Cursor::default() }])?,
            spacing: batch_size.min(MAX_BATCH) as i32,
            is_loss_scaled: self.cuda.options.precision == Precision::Float16,
            has_dropout: true,
            ..data
        };
        self.losses.reserve("the schedule", each.len())?;
        let (on_device, to) = (parameters.optimizer(optimizer), self.losses.address(0));
        let arguments::Optimizer { weights, first_moment, second_moment, .. } = on_device;
        let Batch { inputs, targets, row_weights, order: listed, steps, .. } = data;
        let arrays =
            [inputs, targets, row_weights, listed, steps, to, weights, first_moment, second_moment];
        let wanted = Recorded { arrays, batch_size, loss_factor: factors[0], optimizer };
        self.full_step.take_if(|(recorded, _)| *recorded != wanted);

        let (cuda, driver) = (&self.cuda, self.cuda.driver());
        // The launches of the current step, whichever that is.
        let mut step = |size: usize, loss_factor| {
            let batch = Batch { size: size as i32, loss_factor, ..data };
            let mut work = program.work(batch, parameters.address(Vector::Values))?;
            let update =
                UpdateKernel { batch, gradient: work.gradient, optimizer: on_device, losses: to };
            work.launches.push(cuda.kernel(Kernel::Update).on(work.gradient.grid(), update));
            Ok::<_, Error>(work.launches)
        };
        let (full_batches, rest) = (order.len() / batch_size, order.len() % batch_size);
        if full_batches > 0 && self.full_step.is_none() {
            // SAFETY: the caller vouches for the data, and the program has just made the rest.
            self.full_step =
                Some((wanted, unsafe { driver.record(step(batch_size, factors[0])?)? }));
        }
        if let Some((_, recording)) = &self.full_step {
            // SAFETY: the order holds these batches, and the recording has this run's arrays. The
            // program's own have not moved, since it has seen no larger batch.
            (0..full_batches).try_for_each(|_| unsafe { driver.replay(recording) })?;
        }
        if rest > 0 {
            // SAFETY: as for the recording.
            unsafe { cuda.launch_all(&step(rest, factors[1])?)? };
        }
        if data.is_loss_scaled {
            let mut cursor = [Cursor::default()];
            self.cursor.download(&mut cursor)?;
            let Progress { loss_scale: factor, clean_steps, .. } = cursor[0].gradient;
            parameters.loss_scale = LossScale { factor, clean_steps };
        }
        self.losses.download(losses)
    }
}
