//! Inference on the GPU.

use monograph_codegen::fused::Pass;

use super::arguments::Batch;
use super::program::{MAX_BATCH, Program};
use super::{Address, Cuda, DeviceArray, Driver, profiled};
use crate::backend::{Predictor, shapes};
use crate::{Error, Plan, Result};

/// A plan that is ready for inference on a GPU.
pub struct CudaPredictor<'a, D: Driver> {
    cuda: &'a Cuda<D>,
    plan: &'a Plan,
    program: Program<D>,
    /// Copies of the host's arrays, kept from one call to the next.
    inputs: DeviceArray<D>,
    outputs: DeviceArray<D>,
}

impl<'a, D: Driver> CudaPredictor<'a, D> {
    pub(super) fn new(cuda: &'a Cuda<D>, plan: &'a Plan, parameters: &[f32]) -> Result<Self> {
        shapes::check_parameters(plan, parameters)?;
        let program = Program::new(cuda, plan, Pass::Inference, parameters)?;
        let [inputs, outputs] = [(); 2].map(|()| DeviceArray::empty(cuda.driver()));
        Ok(Self { cuda, plan, program, inputs, outputs })
    }

    /// Starts the predictions for the arrays' first `samples` samples, and does not wait. Only a
    /// call with more samples than any before it allocates.
    pub fn predict_resident(
        &mut self,
        samples: usize,
        inputs: &DeviceArray<D>,
        outputs: &mut DeviceArray<D>,
    ) -> Result<()> {
        let most = (inputs.length() / self.plan.input().elements())
            .min(outputs.length() / self.plan.output().elements())
            .min(MAX_BATCH);
        if samples > most {
            return Err(Error::Invalid(format!("these arrays take {most} samples, not {samples}")));
        }
        // SAFETY: both arrays are long enough.
        unsafe { self.launch(samples, inputs.address(0), outputs.address(0)) }
    }

    /// # Safety
    /// Both addresses have room for the samples.
    unsafe fn launch(&mut self, samples: usize, inputs: Address, outputs: Address) -> Result<()> {
        if samples == 0 {
            return Ok(());
        }
        let batch =
            Batch { inputs, predictions: outputs, size: samples as i32, ..Batch::default() };
        let work = self.program.work(batch)?;
        // SAFETY: the caller vouches for the batch, and the program has just made the rest.
        unsafe { self.cuda.launch_all(&work.launches) }
    }
}

impl<D: Driver> Predictor for CudaPredictor<'_, D> {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        shapes::check_parameters(self.plan, parameters)?;
        self.program.weights.upload(&self.program.packing.pack(parameters))
    }

    fn predict(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        let _range = profiled("predict");
        shapes::check_prediction(self.plan, inputs, outputs)?;
        let (input_size, output_size) =
            (self.plan.input().elements(), self.plan.output().elements());
        let chunk = self.cuda.samples_in_workspace(input_size + output_size);
        let chunks = inputs.chunks(chunk * input_size).zip(outputs.chunks_mut(chunk * output_size));
        for (inputs, outputs) in chunks {
            self.inputs.reserve("the input", inputs.len())?;
            self.outputs.reserve("the output", outputs.len())?;
            self.inputs.upload(inputs)?;
            let (from, to) = (self.inputs.address(0), self.outputs.address(0));
            // SAFETY: both arrays have just been made long enough.
            unsafe { self.launch(inputs.len() / input_size, from, to)? };
            self.outputs.download(outputs)?;
        }
        Ok(())
    }
}
