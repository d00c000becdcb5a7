//! An executable with parameters of its own.

use super::{Batch, Executable, Parameters, Vector, View, ViewMut};
use crate::Result;

/// A model that is ready for inference.
pub struct Predictor {
    executable: Box<dyn Executable>,
    parameters: Box<dyn Parameters>,
}

impl Predictor {
    pub(super) fn new(
        executable: Box<dyn Executable>,
        parameters: Box<dyn Parameters>,
    ) -> Result<Self> {
        let mut predictor = Self { executable, parameters };
        // An empty batch prepares the pass, so that a model which cannot run is refused here.
        predictor.predict(&[], &mut []).map(|()| predictor)
    }

    /// Replaces the parameters.
    pub fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        self.parameters.write(Vector::Values, parameters.into())
    }

    /// Sets `outputs` to the predictions for any number of samples.
    pub fn predict(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        self.predict_views(inputs.into(), outputs.into())
    }

    /// The same for arrays that may be on a GPU.
    pub fn predict_views(&mut self, inputs: View<'_>, outputs: ViewMut<'_>) -> Result<()> {
        self.executable.forward(&*self.parameters, Batch::new(inputs), outputs)
    }
}
