//! Data sets: samples on one graph, their targets, and the split into training and test.

mod channel;
pub(crate) mod encoding;
mod files;
mod origin;
mod pairing;
pub(crate) mod shapes;
mod split;
mod symmetry;
mod targets;

use std::fmt;

pub use channel::Channel;
pub use encoding::Encoding;
pub use files::DataFiles;
pub(crate) use origin::Origin;
pub use split::{Chosen, Part, Split};
pub use targets::{Scaling, Targets, Task};

use self::pairing::{check_length, choose_reading, header_hint, mismatch, pair_columns, pair_rows};
use self::shapes::{Reading, TargetShape};
use crate::error::Setting;
use crate::io::{Array, Real, Storage};
use crate::memory::ensure_available;
use crate::text::counted;
use crate::{Error, Graph, Model, Result};

/// The most targets that a summary names.
const LISTED_NAMES: usize = 16;

/// How to understand a data set's arrays. What is left out is worked out from them.
#[derive(Clone, Debug, Default)]
pub struct DataOptions {
    /// Whether the samples' values are categories, such as an alloy's elements.
    pub species: bool,
    /// Whether the targets are quantities or labels.
    pub task: Option<Task>,
    /// How a whole sample's target changes with the size of the graph.
    pub scaling: Option<Scaling>,
    /// The share that is held out for the test; 0.2 if `None`.
    pub test_fraction: Option<f64>,
    /// The share that is held out to choose the best epoch; 0.1 if `None`.
    pub validation_fraction: Option<f64>,
    /// Parts that are given rather than drawn.
    pub chosen: Chosen,
    /// The seed of the split.
    pub seed: u64,
    /// The layers that will be trained. They settle arrays that could be read in two ways.
    pub model: Option<Model>,
    /// Encode and split as the release with this format version did, to resume a run that it started.
    /// [`RunFolder::data_options`](crate::store::RunFolder::data_options) sets it.
    pub format_version: Option<u32>,
}

/// Samples on one graph with their targets, checked, encoded and split.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) graph: Graph,
    pub(crate) encoding: Encoding,
    pub(crate) targets: Targets,
    pub(crate) split: Split,
    /// What the network sees, as `[sample, node, channel]`.
    pub(crate) inputs: Vec<f32>,
    /// The targets in the user's units, as `[sample, row, column]`.
    pub(crate) target_values: Vec<f64>,
    /// The names of the samples' columns, if they came from a table with a header.
    pub(crate) column_names: Vec<String>,
    /// The same for the targets.
    pub(crate) target_names: Vec<String>,
    /// A line for each file that holds more than was read.
    pub(crate) unused: Vec<String>,
    /// Whether nothing but their values made the targets classes.
    pub(crate) has_guessed_classes: bool,
    pub(crate) origin: Origin,
}

impl Dataset {
    /// Makes a data set of samples `x` and targets `y`.
    ///
    /// `x` is `[samples, nodes]`, `[samples, nodes, channels]` or one sample's `[nodes, channels]`,
    /// and a lattice's sides may stand for `nodes`. `y` has the same samples, then the nodes if
    /// each has targets, then the targets if there are several. Samples in float64 are centred before
    /// they are rounded to float32.
    pub fn new<T: Real>(
        graph: Graph,
        x: Array<T>,
        y: Array<f64>,
        options: &DataOptions,
    ) -> Result<Self> {
        Self::named(graph, x, y, options, ["x", "y", "the data set"])
    }

    /// Samples that are already encoded, with one row of targets each. All of them train.
    pub(crate) fn encoded(
        graph: Graph,
        encoding: Encoding,
        targets: Targets,
        inputs: Vec<f32>,
        target_values: Vec<f64>,
    ) -> Self {
        let samples = (target_values.len() / targets.columns) as u32;
        let train = Part { samples: (0..samples).collect(), rows: vec![0] };
        Self {
            graph,
            encoding,
            targets,
            split: Split { train, ..Split::default() },
            inputs,
            target_values,
            column_names: Vec::new(),
            target_names: Vec::new(),
            unused: Vec::new(),
            has_guessed_classes: false,
            origin: Origin::of(&DataOptions::default()),
        }
    }

    /// `names` are what messages call `x`, `y` and the whole.
    fn named<T: Real>(
        graph: Graph,
        mut x: Array<T>,
        mut y: Array<f64>,
        options: &DataOptions,
        names: [&str; 3],
    ) -> Result<Self> {
        let [x_name, y_name, whole_name] = names;
        let [in_x, in_y] =
            [x_name, y_name].map(|name| move |cause| Error::Invalid(cause).about(name));
        check_length(&x).map_err(in_x)?;
        check_length(&y).map_err(in_y)?;
        let listed = x.rows.clone();
        x.order_by_nodes(&graph).map_err(|error| error.about(x_name))?;
        pair_rows(&x.rows, &mut y, x_name).map_err(in_y)?;
        if x.rows != listed && y.rows != x.rows && y.columns.len() != graph.nodes() {
            return Err(in_y(format!(
                "it could follow the order of the graph's nodes or that of {x_name}; name them in a \
                 column `node`"
            )));
        }
        let readings = shapes::readings(&x.shape, &graph)
            .map_err(|cause| in_x(cause + header_hint(&x, graph.nodes())))?;
        let (reading, shape) = choose_reading(&readings, &x, &y.shape, &graph, options)
            .ok_or_else(|| in_y(mismatch(&y, &x.shape, readings[0], &graph)))?;
        let Reading { samples, channels, .. } = reading;
        let target_names =
            if y.columns.len() == shape.columns { y.columns.clone() } else { Vec::new() };
        if shape.per_node {
            if reading.is_batch {
                pair_columns(&x.columns, &mut y);
            }
            y.order_by_nodes(&graph).map_err(|error| error.about(y_name))?;
        }

        let encoding = match options.species {
            true => Encoding::of_species(&x.values, channels)?,
            false => Encoding::of_values(&x.values, channels, options.format_version),
        };
        let length = samples * graph.nodes() * encoding.width();
        ensure_available("the data set", length * size_of::<f32>())?;
        let mut inputs = vec![0.0; length];
        let codes = encoding.species_codes();
        encoding.encode(&codes, &x.values, [0, graph.nodes()], &mut inputs).map_err(in_x)?;
        drop(x.values);

        let TargetShape { per_node, columns } = shape;
        let targets = Targets::quantities(per_node, columns);
        let split = Split::new(&graph, &inputs, [samples, targets.rows(&graph)], options)
            .map_err(|error| error.about(whole_name))?;
        let mut data = Self {
            graph,
            encoding,
            targets,
            split,
            inputs,
            target_values: y.values,
            column_names: x.columns,
            target_names,
            unused: Vec::new(),
            has_guessed_classes: false,
            origin: Origin::of(options),
        };
        data.check_targets().map_err(in_y)?;
        data.targets.classes = data.find_classes(options, y.storage).map_err(in_y)?;
        data.has_guessed_classes =
            data.targets.classes.is_some() && options.task.is_none() && options.model.is_none();
        data.targets.scaling = data.find_scaling(options)?;
        Ok(data)
    }

    /// The graph that the samples share.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.inputs.len() / (self.graph.nodes() * self.encoding.width())
    }

    /// How the samples were understood.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// How the targets were understood.
    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    /// Whether nothing but their values made the targets classes. [`Task::Regression`] would fit
    /// them as numbers.
    pub fn has_guessed_classes(&self) -> bool {
        self.has_guessed_classes
    }

    /// Which targets train, validate and test.
    pub fn split(&self) -> &Split {
        &self.split
    }

    /// What the network sees of one sample.
    pub(crate) fn sample(&self, sample: u32) -> &[f32] {
        let length = self.graph.nodes() * self.encoding.width();
        &self.inputs[sample as usize * length..][..length]
    }

    /// The rows of targets that a sample has.
    pub(crate) fn rows(&self) -> usize {
        self.targets.rows(&self.graph)
    }

    /// The targets of the row at `position` among all.
    pub(crate) fn targets_at(&self, position: usize) -> &[f64] {
        &self.target_values[position * self.targets.columns..][..self.targets.columns]
    }

    /// The inputs of the node or the whole sample that the row at `position` belongs to.
    pub(crate) fn inputs_at(&self, position: usize) -> &[f32] {
        let nodes = if self.targets.per_node { 1 } else { self.graph.nodes() };
        let length = nodes * self.encoding.width();
        &self.inputs[position * length..][..length]
    }

    /// The position in `target_values` of each target that is in a part. The others may be anything.
    fn used_targets(&self) -> impl Iterator<Item = usize> {
        let columns = self.targets.columns;
        let rows = self.split.parts().into_iter().flat_map(|part| part.positions(self.rows()));
        rows.flat_map(move |row| row * columns..(row + 1) * columns)
    }

    fn check_targets(&self) -> std::result::Result<(), String> {
        let bad = self.used_targets().filter(|&index| !self.target_values[index].is_finite()).min();
        let Some(index) = bad else { return Ok(()) };
        let (row, column) = (index / self.targets.columns, index % self.targets.columns);
        let mut place = format!("sample {}", row / self.rows());
        if self.targets.per_node {
            place += &format!(", node {}", row % self.rows());
        }
        if self.targets.columns > 1 {
            place += &format!(", column {column}");
        }
        Err(format!("the target of {place} (from 0) is {}", self.target_values[index]))
    }

    fn find_classes(
        &self,
        options: &DataOptions,
        storage: Storage,
    ) -> std::result::Result<Option<Vec<i64>>, String> {
        let labels = || targets::labels(self.used_targets().map(|index| self.target_values[index]));
        let last_width = options.model.as_ref().map(Model::width);
        Ok(match (options.task, self.targets.columns) {
            (Some(Task::Classification), 1) => Some(labels()?),
            (Some(Task::Classification), columns) => {
                return Err(format!("classification needs one column of labels, not {columns}"));
            }
            (None, 1) if options.scaling.is_none() && last_width != Some(1) => {
                // On one graph, labelling the nodes is the usual task.
                let may_guess = self.samples() == 1 && storage != Storage::Floats;
                labels().ok().filter(|labels| {
                    last_width == Some(labels.len())
                        || may_guess && targets::look_like_classes(labels)
                })
            }
            _ => None,
        })
    }

    fn find_scaling(&self, options: &DataOptions) -> Result<Option<Scaling>> {
        if !self.targets.can_scale() {
            return match options.scaling {
                Some(_) => Err(Error::setting(
                    Setting::Scaling,
                    format!("does not apply to {}", self.targets),
                )),
                None => Ok(None),
            };
        }
        Ok(options.scaling.or_else(|| {
            let may_be_energies = self.encoding == Encoding::Spins && self.targets.columns == 1;
            may_be_energies.then(|| {
                targets::scaling_of_energies(&self.graph, &self.inputs, &self.target_values)
            })?
        }))
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (samples, nodes) = (counted(self.samples(), "sample"), self.graph.nodes());
        writeln!(f, "Samples: {samples}, with {} on each of {nodes} nodes", self.encoding)?;
        let guess = if self.has_guessed_classes { " (guessed from their values)" } else { "" };
        let names = match self.target_names.len() {
            1..=LISTED_NAMES => format!(" ({})", self.target_names.join(", ")),
            _ => String::new(),
        };
        writeln!(f, "Targets: {}{names}{guess}", self.targets)?;
        self.unused.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        let of_nodes = self.split.train.rows.len() < self.rows();
        let [train, validation, test] = self.split.parts().map(|part| match of_nodes {
            _ if part.is_empty() => 0,
            true => part.rows.len(),
            false => part.samples.len(),
        });
        let item = if of_nodes { "nodes" } else { "samples" };
        write!(f, "Split: {train} {item} train, {validation} validate and {test} test")
    }
}
