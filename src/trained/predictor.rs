//! Predictions for samples in memory.

use super::TrainedModel;
use crate::backend::{Backend, Predictor};
use crate::io::Real;
use crate::{Error, Result};

/// A trained model that is ready on a device. It keeps its buffers, so many small calls are cheap.
pub struct ModelPredictor<'a> {
    model: &'a TrainedModel,
    device: Predictor,
    species_codes: Vec<f32>,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
    predictions: Vec<f64>,
}

/// What a prediction gives for each sample or node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    /// Quantities, or the label of the likeliest class.
    Targets,
    /// The probability of each class.
    Probabilities,
}

impl TrainedModel {
    /// The values in a row of an answer.
    pub(super) fn columns(&self, answer: Answer) -> Result<usize> {
        match (answer, &self.targets.classes) {
            (Answer::Targets, _) => Ok(self.targets.columns),
            (Answer::Probabilities, Some(classes)) => Ok(classes.len()),
            (Answer::Probabilities, None) => Err(Error::Invalid(format!(
                "only classes have probabilities, and this model predicts {}",
                self.targets
            ))),
        }
    }

    /// Moves the model to a device. Unless it is [extrapolating](TrainedModel::extrapolating), its
    /// graph must be like that of training, and so must the samples.
    pub fn predictor<'a>(&'a self, backend: &'a dyn Backend) -> Result<ModelPredictor<'a>> {
        self.domain.check_graph(&self.model, &self.graph).map_err(Error::OutsideDomain)?;
        Ok(ModelPredictor {
            model: self,
            device: backend.predictor(&self.plan, &self.parameters)?,
            species_codes: self.encoding.species_codes(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            predictions: Vec::new(),
        })
    }
}

impl ModelPredictor<'_> {
    /// Predicts for `[samples, nodes, channels]`, written as the training samples were; spins may
    /// be ±1 or 0/1, and species are their [codes](crate::data::Encoding::species_codes).
    /// The result is `[samples, rows, columns]`, in the targets' units or labels.
    pub fn predict<T: Real>(&mut self, samples: &[T]) -> Result<&[f64]> {
        self.answer(Answer::Targets, 0, samples)
    }

    /// Like [`ModelPredictor::predict`], but gives `[samples, rows, classes]`: the probability of
    /// each of the targets' [classes](crate::data::Targets::class_names).
    pub fn probabilities<T: Real>(&mut self, samples: &[T]) -> Result<&[f64]> {
        self.answer(Answer::Probabilities, 0, samples)
    }

    /// A message counts samples from `first_sample`.
    pub(super) fn answer<T: Real>(
        &mut self,
        answer: Answer,
        first_sample: usize,
        samples: &[T],
    ) -> Result<&[f64]> {
        let model = self.model;
        let (input, output) = (model.plan.input(), model.plan.output());
        let length = input.rows * model.encoding.channels();
        if !samples.len().is_multiple_of(length) {
            let found = samples.len();
            return Err(Error::Invalid(format!("{found} values are no whole samples of {length}")));
        }
        let (chunk, predicted) = (model.chunk_samples(), output.rows * model.columns(answer)?);
        self.predictions.resize(samples.len() / length * predicted, 0.0);

        let chunks =
            samples.chunks(chunk * length).zip(self.predictions.chunks_mut(chunk * predicted));
        for ((samples, predictions), first) in chunks.zip((first_sample..).step_by(chunk)) {
            let count = samples.len() / length;
            self.inputs.resize(count * input.elements(), 0.0);
            self.outputs.resize(count * output.elements(), 0.0);
            let (codes, place) = (&self.species_codes, [first, input.rows]);
            model
                .encoding
                .encode(codes, samples, place, &mut self.inputs)
                .map_err(Error::Invalid)?;
            model
                .domain
                .check_samples(&model.encoding, &self.inputs, place)
                .map_err(Error::OutsideDomain)?;
            self.device.predict(&self.inputs, &mut self.outputs)?;
            if let Some(index) = self.outputs.iter().position(|output| !output.is_finite()) {
                let sample = first + index / output.elements();
                return Err(Error::Invalid(format!("the network overflows on sample {sample}")));
            }
            match answer {
                Answer::Targets => model.decode(&self.inputs, &self.outputs, predictions),
                Answer::Probabilities => softmax(&self.outputs, output.columns, predictions),
            }
        }
        Ok(&self.predictions)
    }
}

fn softmax(logits: &[f32], classes: usize, probabilities: &mut [f64]) {
    for (logits, row) in logits.chunks(classes).zip(probabilities.chunks_mut(classes)) {
        let largest = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
        row.iter_mut()
            .zip(logits)
            .for_each(|(to, &logit)| *to = (f64::from(logit) - largest).exp());
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|probability| *probability /= sum);
    }
}
