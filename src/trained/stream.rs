//! Predictions from one file into another, a chunk at a time.

use std::collections::BTreeSet;
use std::path::Path;

use super::TrainedModel;
use super::predictor::Answer;
use crate::backend::Backend;
use crate::data::shapes::{self, Reading};
use crate::data::{Channel, Encoding};
use crate::error::{Setting, Value};
use crate::io::{self, Array, ArrayReader, ArrayWriter, Categories, Headings, Real, WordWriter};
use crate::text::counted;
use crate::{Error, Graphs, Result};

impl TrainedModel {
    /// Predicts for the samples in a `.npy`, `.npz` or CSV file, and gives the shape of what it
    /// wrote to `out`. A `.npy` file may be larger than memory. `out` appears only when it is
    /// complete; `observe` is told the samples done and their total.
    pub fn predict_file(
        &self,
        backend: &dyn Backend,
        samples: &Path,
        out: &Path,
        observe: impl FnMut(usize, usize),
    ) -> Result<Vec<usize>> {
        self.answer_file(Answer::Targets, backend, [samples, out], observe)
    }

    /// Like [`TrainedModel::predict_file`], for the probability of each class.
    pub fn predict_probabilities_file(
        &self,
        backend: &dyn Backend,
        samples: &Path,
        out: &Path,
        observe: impl FnMut(usize, usize),
    ) -> Result<Vec<usize>> {
        self.answer_file(Answer::Probabilities, backend, [samples, out], observe)
    }

    fn answer_file(
        &self,
        answer: Answer,
        backend: &dyn Backend,
        paths: [&Path; 2],
        observe: impl FnMut(usize, usize),
    ) -> Result<Vec<usize>> {
        match &self.encoding {
            Encoding::Values { channels } if channels.iter().any(Channel::is_far_from_zero) => {
                self.answer_file_in::<f64>(answer, backend, paths, observe)
            }
            _ => self.answer_file_in::<f32>(answer, backend, paths, observe),
        }
    }

    /// Reads the samples as `T`.
    fn answer_file_in<T: Real>(
        &self,
        answer: Answer,
        backend: &dyn Backend,
        [samples, out]: [&Path; 2],
        mut observe: impl FnMut(usize, usize),
    ) -> Result<Vec<usize>> {
        let columns = self.columns(answer)?;
        let refuse = |cause| Error::Content { path: samples.to_owned(), cause };
        io::ensure_distinct(out, &[samples])?;
        self.ensure_graph()?;
        let source = match self.encoding.species() {
            Some(names) if self.encoding.species_numbers().is_none() => {
                let mut array =
                    positions(io::read_categories(samples, "x")?, names).map_err(refuse)?;
                array.order_by_nodes(&self.graph).map_err(|error| error.in_file(samples))?;
                Source::Named(array)
            }
            _ => {
                Source::Numbers(ArrayReader::open_as(samples, "x")?.ordered_by_nodes(&self.graph)?)
            }
        };
        let reading = self.reading(source.shape()).map_err(|error| error.in_file(samples))?;
        self.check_columns(source.columns()).map_err(refuse)?;
        let shape = self.prediction_shape(reading, columns);
        let length = self.nodes() * reading.channels;

        let mut predictor = self.predictor(backend)?;
        let names = if answer == Answer::Targets { &self.target_names[..] } else { &[] };
        let headings = if self.targets.per_node && self.graph.node_names().is_some() {
            Headings::of_nodes(&self.graph, &shape, usize::from(reading.is_batch), names)
        } else {
            Headings::of_columns(if columns > 1 && shape.len() == 2 { names } else { &[] })
        };
        let mut writer = match &self.targets.names[..] {
            names @ [_, ..] if answer == Answer::Targets => {
                Sink::Names(WordWriter::create(out, &shape, headings, names)?)
            }
            _ => Sink::Numbers(ArrayWriter::create(out, &shape)?.with_headings(headings)?),
        };
        let mut done = 0;
        let mut predict = |values: &[T]| {
            let predictions =
                predictor.answer(answer, done, values).map_err(|error| error.in_file(samples))?;
            done += self.graphs().samples(values.len() / reading.channels);
            observe(done, reading.samples);
            match &mut writer {
                Sink::Names(writer) => writer.write(predictions),
                Sink::Numbers(writer) => writer.write(predictions),
            }
        };
        match source {
            Source::Named(array) => {
                predict(&Vec::from_iter(array.values.into_iter().map(|it| T::nearest(it.into()))))?
            }
            Source::Numbers(reader) => reader.for_each_chunk(length, predict)?,
        }
        match writer {
            Sink::Names(writer) => writer.finish()?,
            Sink::Numbers(writer) => writer.finish()?,
        }
        Ok(shape)
    }

    /// Those of a sample or, with graphs of their own, of all samples, which are read at once.
    fn nodes(&self) -> usize {
        self.own_graphs.as_ref().map_or(self.graph.nodes(), Graphs::nodes)
    }

    fn reading(&self, shape: &[usize]) -> Result<Reading> {
        if let Some(graphs) = &self.own_graphs {
            let (channels, trained) = (
                shapes::channels_on_graphs(shape, graphs).map_err(Error::Invalid)?,
                self.encoding.channels(),
            );
            if channels != trained {
                return Err(Error::Invalid(format!(
                    "it has {}, but the model takes {trained}",
                    counted(channels, "channel")
                )));
            }
            return Ok(Reading { samples: graphs.samples(), channels, is_batch: false });
        }
        let readings =
            shapes::readings(shape, &self.graph).map_err(|cause| match shape.contains(&0) {
                true => Error::Invalid(cause),
                false => Error::Ambiguous {
                    cause,
                    choices: vec![
                        Setting::Graph.choice(Value::Any, "for samples on another graph"),
                    ],
                },
            })?;
        let channels = self.encoding.channels();
        readings.iter().copied().find(|reading| reading.channels == channels).ok_or_else(|| {
            let nodes = self.graph.nodes();
            let expected = if channels == 1 { String::new() } else { format!(", {channels}") };
            Error::Invalid(format!(
                "its shape is {shape:?}, but the model takes [samples, {nodes}{expected}]"
            ))
        })
    }

    /// Columns are read by their places, so those of training must not come in another order.
    fn check_columns(&self, found: &[String]) -> std::result::Result<(), String> {
        // Those that name the nodes have been put in the graph's order.
        if self.graph.node_names().is_some_and(|nodes| nodes.names == found) {
            return Ok(());
        }
        let trained = &self.column_names;
        let are_same = BTreeSet::from_iter(found) == BTreeSet::from_iter(trained);
        match found.iter().zip(trained).find(|(found, trained)| found != trained) {
            Some((found, trained)) if are_same => Err(format!(
                "its columns are those of training in another order: `{found}` stands where \
                 `{trained}` stood"
            )),
            _ => Ok(()),
        }
    }

    /// The samples, the nodes and the targets, each if there is such an axis.
    fn prediction_shape(
        &self,
        Reading { samples, is_batch, .. }: Reading,
        columns: usize,
    ) -> Vec<usize> {
        let per_node = self.targets.per_node;
        let axes = [
            (is_batch || !per_node).then_some(samples),
            per_node.then(|| self.nodes()),
            (columns > 1).then_some(columns),
        ];
        axes.into_iter().flatten().collect()
    }
}

enum Sink<'a> {
    Names(WordWriter<'a>),
    Numbers(ArrayWriter<f64>),
}

enum Source<T> {
    /// Species with names, as their positions in the model's list.
    Named(Array<f32>),
    Numbers(ArrayReader<T>),
}

impl<T: Real> Source<T> {
    fn columns(&self) -> &[String] {
        match self {
            Self::Named(array) => &array.columns,
            Self::Numbers(reader) => reader.columns(),
        }
    }

    fn shape(&self) -> &[usize] {
        match self {
            Self::Named(array) => &array.shape,
            Self::Numbers(reader) => reader.shape(),
        }
    }
}

/// Renumbers a file's categories by the model's species, of which the file may hold only some.
fn positions(found: Categories, species: &[String]) -> std::result::Result<Array<f32>, String> {
    let Categories { labels, mut codes } = found;
    let position = |label| {
        species.iter().position(|known| known == label).ok_or_else(|| {
            format!("it holds `{label}`, but the model's species are {}", species.join(", "))
        })
    };
    let positions = labels.iter().map(position).collect::<std::result::Result<Vec<_>, _>>()?;
    codes.values.iter_mut().for_each(|code| *code = positions[*code as usize] as f32);
    Ok(codes)
}
