//! Predictions for samples in memory.

use super::{MadeFor, TrainedModel};
use crate::backend::{Backend, Batch, Executable, Parameters};
use crate::error::{Setting, Value};
use crate::io::Real;
use crate::{Error, Result};

/// A trained model that is ready on a device. It keeps its buffers, so many small calls are cheap.
pub struct ModelPredictor<'a> {
    model: &'a TrainedModel,
    executable: Box<dyn Executable>,
    parameters: Box<dyn Parameters>,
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

    /// Refuses a model that was saved from samples with graphs of their own, until it is put
    /// [on a graph](TrainedModel::on_graph).
    pub fn ensure_graph(&self) -> Result<()> {
        if self.made_for == MadeFor::OneGraph || self.own_graphs.is_some() {
            return Ok(());
        }
        Err(Error::Ambiguous {
            cause: "the model has no graph, since each of its samples had its own".to_owned(),
            choices: vec![Setting::Graph.choice(Value::Any, "for samples that share one")],
        })
    }

    /// Moves the model to a device. Unless it is [extrapolating](TrainedModel::extrapolating), its
    /// graph must be like that of training, and so must the samples.
    pub fn predictor(&self, backend: &dyn Backend) -> Result<ModelPredictor<'_>> {
        self.ensure_graph()?;
        self.domain.check_graphs(&self.model, self.graphs()).map_err(Error::OutsideDomain)?;
        Ok(ModelPredictor {
            model: self,
            executable: backend.compile(self.plans.clone())?,
            parameters: backend.parameters(self.plan(), &self.parameters)?,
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
    /// The result is `[samples, rows, columns]`, in the targets' units or labels. A model
    /// [on graphs of their own](TrainedModel::on_graphs) takes all its samples at once.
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
        let (graphs, channels) = (model.graphs(), model.encoding.channels());
        let (width, columns) = (model.encoding.width(), model.columns(answer)?);
        let (found, length) = (samples.len(), model.graph.nodes() * channels);
        let chunk = match model.own_graphs.as_ref().map(|own| own.nodes() * channels) {
            Some(all) if found == all => all,
            None if found.is_multiple_of(length) => model.chunk_samples() * length,
            Some(all) => {
                return Err(Error::Invalid(format!("the graphs take {all} values, not {found}")));
            }
            None => {
                return Err(Error::Invalid(format!(
                    "{found} values are no whole samples of {length}"
                )));
            }
        };
        self.predictions.clear();

        for (samples, first) in
            samples.chunks(chunk).zip((first_sample..).step_by(model.chunk_samples()))
        {
            let count = graphs.samples(samples.len() / channels);
            self.inputs.resize(samples.len() / channels * width, 0.0);
            self.outputs.resize(model.plans.outputs_of(count - 1).end, 0.0);
            let (codes, place) = (&self.species_codes, (first, graphs));
            model
                .encoding
                .encode(codes, samples, place, &mut self.inputs)
                .map_err(Error::Invalid)?;
            model
                .domain
                .check_samples(&model.encoding, &self.inputs, place)
                .map_err(Error::OutsideDomain)?;
            self.executable.forward(
                &*self.parameters,
                Batch::new(&self.inputs),
                (&mut self.outputs).into(),
            )?;
            if let Some(index) = self.outputs.iter().position(|output| !output.is_finite()) {
                let sample = first
                    + (0..count).take_while(|&it| model.plans.outputs_of(it).end <= index).count();
                return Err(Error::Invalid(format!("the network overflows on sample {sample}")));
            }
            self.decode(answer, count, columns);
        }
        Ok(&self.predictions)
    }

    /// Adds the answers for the `count` samples that have just been through the network.
    fn decode(&mut self, answer: Answer, count: usize, columns: usize) {
        let Self { model, inputs, outputs, predictions, .. } = self;
        let (width, done) = (model.targets.width(), predictions.len());
        predictions.resize(done + outputs.len() / width * columns, 0.0);
        let predictions = &mut predictions[done..];
        match answer {
            Answer::Probabilities => softmax(outputs, width, predictions),
            Answer::Targets if model.targets.per_node || model.own_graphs.is_none() => {
                model.decode(inputs, outputs, predictions);
            }
            Answer::Targets => {
                (0..count).zip(predictions.chunks_mut(columns)).for_each(|(sample, to)| {
                    let plans = &model.plans;
                    model.decode(
                        &inputs[plans.inputs_of(sample)],
                        &outputs[plans.outputs_of(sample)],
                        to,
                    );
                })
            }
        }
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
