//! Why an operation failed, in a form that a caller can act on.
//!
//! An error states its cause in the library's terms. Where a setting would get past it, it also
//! carries that as data, so that each front end can word its own advice.
//!
//! ```
//! use monograph::error::{Error, Setting};
//! use monograph::train::Settings;
//!
//! let error = Settings { batch_size: Some(0), ..Settings::default() }.check().unwrap_err();
//! assert!(matches!(error, Error::Setting { setting: Setting::BatchSize, .. }));
//! assert_eq!(error.to_string(), "`batch_size` must be at least 1");
//! ```

mod run;
mod setting;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use run::{Holds, Mismatch, RunKind};
pub use setting::{Change, Choice, Setting, Value};

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A graph or a model was refused.
    #[error(transparent)]
    Plan(#[from] monograph_plan::Error),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        source: std::io::Error,
    },
    /// A file's content is wrong.
    #[error("{}: {cause}", path.display())]
    Content {
        /// The file.
        path: PathBuf,
        /// The place in it and what is wrong there.
        cause: String,
    },
    /// An input cannot be used until the caller makes one of some choices.
    #[error("{cause}{}", advice(choices))]
    Ambiguous {
        /// The input, and what it leaves open.
        cause: String,
        /// The ways to settle that.
        choices: Vec<Choice>,
    },
    /// A setting is out of range, or does not apply.
    #[error("{setting} {rule}")]
    Setting {
        /// Which.
        setting: Setting,
        /// The rest of a sentence about it: "must be at least 1".
        rule: String,
    },
    /// Arguments do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// A model met a graph, a composition or values that are unlike those of its training.
    /// [`TrainedModel::extrapolating`](crate::trained::TrainedModel::extrapolating) allows that.
    #[error("{0}")]
    OutsideDomain(String),
    /// The job needs a model's [`Scaling`](crate::data::Scaling), which training did not record.
    #[error("{0}")]
    UnknownScaling(String),
    /// A folder cannot take a run.
    #[error("{}: {holds}", path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What stands in the way.
        holds: Holds,
    },
    /// A saved run is not the one that was to go on.
    #[error("{}: this run cannot be resumed: {mismatch}", path.display())]
    CannotResume {
        /// Its folder or its file.
        path: PathBuf,
        /// How the two differ.
        mismatch: Mismatch,
    },
    /// The job needs more memory than there is.
    #[error("{what} needs {} MB of memory, but {} MB are available", needed >> 20, available >> 20)]
    OutOfMemory {
        /// What the memory is for.
        what: String,
        /// The bytes needed.
        needed: u64,
        /// The bytes available.
        available: u64,
    },
    /// The loss or the weights grew without bound.
    #[error("training diverged {cause}")]
    Diverged {
        /// When, and what showed it.
        cause: String,
        /// The peak rate, if the caller can choose a lower one.
        learning_rate: Option<f64>,
    },
    /// A solver or a walk ended without a result.
    #[error("{cause}{}", advice(choices))]
    NotConverged {
        /// How far it came.
        cause: String,
        /// What may help. There may be nothing.
        choices: Vec<Choice>,
    },
    /// Training was asked to stop. If it had a folder, it saved there.
    #[error("training was interrupted")]
    Interrupted,
    /// A device is missing or failed.
    #[error("{0}")]
    Device(String),
    /// The GPU needs kernels that cannot be compiled here. The CPU can do the same work.
    #[error("{0}")]
    NoCompiler(String),
}

impl Error {
    pub(crate) fn setting(setting: Setting, rule: impl Into<String>) -> Self {
        Self::Setting { setting, rule: rule.into() }
    }

    /// Names the file that an error about data in memory stems from.
    pub fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Invalid(cause) => Self::Content { path: path.to_owned(), cause },
            error => error.about(path.display()),
        }
    }

    /// Names the input that an error is about, unless it is a setting's or has a place already.
    pub(crate) fn about(mut self, input: impl Display) -> Self {
        if let Self::Invalid(cause) | Self::OutsideDomain(cause) | Self::Ambiguous { cause, .. } =
            &mut self
        {
            *cause = format!("{input}: {cause}");
        }
        self
    }
}

fn advice(choices: &[Choice]) -> String {
    let joints = std::iter::once("; ").chain(std::iter::repeat(", or "));
    joints.zip(choices).map(|(joint, choice)| format!("{joint}{choice}")).collect()
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
