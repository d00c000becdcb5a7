//! The options that a data set was made with, as a checkpoint keeps them.

use serde::{Deserialize, Serialize};

use super::{DataOptions, Scaling, Task};
use crate::store::FORMAT_VERSION;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// That of the release which started the run.
    pub format_version: u32,
    pub species: bool,
    pub task: Option<Task>,
    pub scaling: Option<Scaling>,
    pub test_fraction: Option<f64>,
    pub validation_fraction: Option<f64>,
}

impl Origin {
    pub fn of(options: &DataOptions) -> Self {
        let DataOptions { species, task, scaling, test_fraction, validation_fraction, .. } =
            *options;
        let format_version = options.format_version.unwrap_or(FORMAT_VERSION);
        Self { format_version, species, task, scaling, test_fraction, validation_fraction }
    }

    /// Fills in the options that are left out.
    pub fn complete(self, options: DataOptions) -> DataOptions {
        DataOptions {
            format_version: Some(self.format_version),
            species: options.species || self.species,
            task: options.task.or(self.task),
            scaling: options.scaling.or(self.scaling),
            test_fraction: options.test_fraction.or(self.test_fraction),
            validation_fraction: options.validation_fraction.or(self.validation_fraction),
            ..options
        }
    }
}
