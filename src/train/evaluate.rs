//! Scores a network on the parts of a data set.

use super::objective::Objective;
use super::score::Scorer;
use crate::Result;
use crate::backend::{Backend, Predictor};
use crate::data::{Dataset, Part};
use crate::trained::TrainedModel;

pub(super) struct Evaluator<'a> {
    data: &'a Dataset,
    model: &'a TrainedModel,
    objective: &'a Objective,
    device: Predictor,
    gathered: Vec<f32>,
    outputs: Vec<f32>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        data: &'a Dataset,
        model: &'a TrainedModel,
        objective: &'a Objective,
        parameters: &[f32],
    ) -> Result<Self> {
        let device = backend.predictor(&model.plan, parameters)?;
        Ok(Self { data, model, objective, device, gathered: Vec::new(), outputs: Vec::new() })
    }

    /// The mean loss on a part, and the errors.
    pub fn evaluate(&mut self, parameters: &[f32], part: &Part) -> Result<(f64, Scorer)> {
        let (data, model) = (self.data, self.model);
        let (rows, width) = (data.rows(), data.targets.width());
        let (mut loss, mut scorer) = (0.0, Scorer::new(&data.targets));
        let mut predicted = vec![0.0; data.targets.columns];
        self.device.set_parameters(parameters)?;

        let samples = if part.is_empty() { &[][..] } else { &part.samples };
        for samples in samples.chunks(model.chunk_samples()) {
            self.outputs.resize(samples.len() * rows * width, 0.0);
            self.device.predict(gather(data, samples, &mut self.gathered), &mut self.outputs)?;
            for (&sample, outputs) in samples.iter().zip(self.outputs.chunks(rows * width)) {
                for &row in &part.rows {
                    let position = sample as usize * rows + row as usize;
                    let outputs = &outputs[row as usize * width..][..width];
                    loss += self.objective.loss(position, outputs);
                    model.decode(data.inputs_at(position), outputs, &mut predicted);
                    scorer.add(&predicted, data.targets_at(position));
                }
            }
        }
        Ok((loss / part.len() as f64, scorer))
    }
}

/// The inputs of some samples, which are in increasing order. A run without gaps is not copied.
fn gather<'a>(data: &'a Dataset, samples: &[u32], buffer: &'a mut Vec<f32>) -> &'a [f32] {
    let (first, last) = (samples[0] as usize, samples[samples.len() - 1] as usize);
    if last - first + 1 == samples.len() {
        let length = data.sample(0).len();
        return &data.inputs[first * length..(last + 1) * length];
    }
    buffer.clear();
    samples.iter().for_each(|&sample| buffer.extend_from_slice(data.sample(sample)));
    buffer
}
