//! The folder that a run saves into.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::checkpoint::{Checkpoint, Epoch};
use crate::data::DataOptions;
use crate::io::write_atomically;
use crate::trained::{MODEL_FILE, TrainedModel, format};
use crate::{Error, Result};

pub(super) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
pub(super) const LOSS_PLOT: &str = "loss.svg";
pub(super) const PREDICTIONS_PLOT: &str = "predictions.svg";
const METRICS_FILE: &str = "metrics.csv";
const LOCK_FILE: &str = ".lock";
/// What an atomic write leaves behind when its process is killed.
const TEMPORARY_PREFIX: &str = ".monograph-";
const RUN_FILES: [&str; 5] =
    [CHECKPOINT_FILE, MODEL_FILE, METRICS_FILE, LOSS_PLOT, PREDICTIONS_PLOT];

/// The state of a thermodynamic walk.
pub const WALK_FILE: &str = "walk.json";

/// The jobs that save into a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// Training one model.
    Training,
    /// Training several, each in a folder of its own.
    Comparison,
    /// A thermodynamic walk.
    Walk,
}

impl RunKind {
    /// Refuses a folder in which a run of this kind would mix with one of another.
    pub fn check(self, folder: &Path, earlier: Earlier) -> Result<()> {
        let holds = |kind: Self| match kind {
            Self::Training => {
                [CHECKPOINT_FILE, MODEL_FILE].iter().any(|it| folder.join(it).exists())
            }
            Self::Comparison => folder.join(child_name(1)).join(CHECKPOINT_FILE).exists(),
            Self::Walk => folder.join(WALK_FILE).exists(),
        };
        let commands = [
            (Self::Training, "train"),
            (Self::Comparison, "compare"),
            (Self::Walk, "ising thermo"),
        ];
        match commands.into_iter().find(|&(kind, _)| kind != self && holds(kind)) {
            Some((_, command)) if !(earlier == Earlier::Resume && holds(self)) => {
                Err(Error::Content {
                    path: folder.to_owned(),
                    cause: format!("it holds the results of `{command}`; choose another --out"),
                })
            }
            _ => Ok(()),
        }
    }
}

/// What to do with a run that is already in a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Earlier {
    /// Refuse to touch it.
    #[default]
    Keep,
    /// Go on from its checkpoint. A folder that holds no run starts a new one.
    Resume,
    /// Replace it, when the new run first saves.
    Overwrite,
}

/// A folder that one run, and no other process, writes into.
pub struct RunFolder {
    path: PathBuf,
    earlier: Earlier,
    is_new: bool,
    has_saved: AtomicBool,
    /// The system releases it however the process ends.
    lock: File,
}

impl RunFolder {
    /// Opens a folder, and creates it if need be.
    pub fn open(path: impl Into<PathBuf>, earlier: Earlier) -> Result<Self> {
        let path = path.into();
        let (failed, refuse) =
            (failure(&path), |cause: String| Error::Content { path: path.clone(), cause });
        let is_new = !path.exists();
        fs::create_dir_all(&path).map_err(failed)?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(failed)?;
        // A file system without locks is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(refuse("another run is writing into this folder".to_owned()));
        }
        let found = RUN_FILES.into_iter().find(|name| path.join(name).exists());
        match (found, earlier) {
            (None, _) | (_, Earlier::Overwrite) | (Some(CHECKPOINT_FILE), Earlier::Resume) => {}
            (Some(CHECKPOINT_FILE), Earlier::Keep) => {
                let choices = "add --resume to continue it or --overwrite to replace it";
                return Err(refuse(format!("it holds an earlier run; {choices}")));
            }
            (Some(name), _) => {
                let choices = "choose another --out, or add --overwrite";
                return Err(refuse(format!("it holds {name} but no checkpoint; {choices}")));
            }
        }
        for entry in fs::read_dir(&path).map_err(failed)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX) {
                fs::remove_file(entry.path()).map_err(failed)?;
            }
        }
        Ok(Self { path: path.clone(), earlier, is_new, has_saved: false.into(), lock })
    }

    /// Creates a folder in `parent` whose name is a number higher than any there.
    pub fn numbered(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent).map_err(failure(parent))?;
        let mut number = numbers(parent).max().unwrap_or(0);
        loop {
            number += 1;
            let path = parent.join(number.to_string());
            match fs::create_dir(&path) {
                // Another run has just taken the number.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(failure(&path)(error)),
                Ok(()) => {
                    let mut folder = Self::open(path, Earlier::Keep)?;
                    folder.is_new = true;
                    return Ok(folder);
                }
            }
        }
    }

    /// Opens the folder in `parent` with the highest number, to resume it.
    pub fn latest(parent: &Path) -> Result<Self> {
        let number = numbers(parent).max().ok_or_else(|| Error::Content {
            path: parent.to_owned(),
            cause: "it holds no run to resume; name one with --out".to_owned(),
        })?;
        Self::open(parent.join(number.to_string()), Earlier::Resume)
    }

    /// A folder inside this one, which treats an earlier run in the same way.
    pub fn child(&self, name: &str) -> Result<Self> {
        Self::open(self.path.join(name), self.earlier)
    }

    /// The folders of a comparison of so many models. Overwriting removes all earlier runs at once,
    /// since any that waited for its turn would stand beside the new ones.
    pub fn children(&self, count: usize) -> Result<Vec<Self>> {
        let is_wanted =
            |&number: &usize| number <= count || self.path.join(child_name(number)).exists();
        let children = (1..).take_while(is_wanted).map(|number| self.child(&child_name(number)));
        let mut children = children.collect::<Result<Vec<_>>>()?;
        if self.earlier == Earlier::Overwrite {
            for child in children.iter_mut().rev() {
                child.is_new = true;
                child.remove(&RUN_FILES)?;
            }
        }
        children.truncate(count);
        Ok(children)
    }

    /// Removes those of these files that exist, from the last to the first.
    pub fn remove(&self, names: &[&str]) -> Result<()> {
        let mut paths =
            names.iter().rev().map(|name| self.path.join(name)).filter(|it| it.exists());
        paths.try_for_each(|path| fs::remove_file(&path).map_err(failure(&path)))
    }

    /// `options`, where those that are left out are the ones that the run to resume was started with.
    pub fn data_options(&self, options: DataOptions) -> Result<DataOptions> {
        let folders = [self.path.clone(), self.path.join(child_name(1))];
        match folders.iter().find(|folder| folder.join(CHECKPOINT_FILE).exists()) {
            Some(folder) if self.earlier == Earlier::Resume => {
                let Checkpoint { origin, recipe, .. } = Checkpoint::load(folder)?;
                Ok(origin.complete(DataOptions {
                    model: options.model.or(recipe.model.parse().ok()),
                    ..options
                }))
            }
            _ => Ok(options),
        }
    }

    /// The path for another file of results, unless an earlier one is there to be kept.
    pub fn claim(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        if self.earlier == Earlier::Keep && path.exists() {
            let cause = "it is from an earlier run; add --resume or --overwrite".to_owned();
            return Err(Error::Content { path, cause });
        }
        Ok(path)
    }

    /// Whether a run in this folder goes on from a checkpoint.
    pub fn has_run_to_resume(&self) -> bool {
        self.earlier == Earlier::Resume && self.path.join(CHECKPOINT_FILE).exists()
    }

    /// The files that a run in `folder` keeps.
    pub fn files_in(folder: &Path) -> Vec<PathBuf> {
        RUN_FILES.iter().map(|name| folder.join(name)).collect()
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The checkpoint to go on from, if any.
    pub(super) fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        self.has_run_to_resume().then(|| Checkpoint::load(&self.path)).transpose()
    }

    /// Refuses to resume a run that had a validation set, for data that have none.
    pub(crate) fn ensure_no_validation_set(&self) -> Result<()> {
        if self.checkpoint()?.is_some_and(|earlier| earlier.position.best_epoch.is_some()) {
            let cause = format!("it was started with data from files; {}", super::REPEAT_DATA);
            return Err(Error::Content { path: self.path.clone(), cause });
        }
        Ok(())
    }

    /// The checkpoint goes first, because it alone can restore the rest.
    pub(super) fn save(&self, checkpoint: &Checkpoint, model: &TrainedModel) -> Result<()> {
        // Plots are drawn when a run ends, so any that are here show another state.
        self.remove(&[LOSS_PLOT, PREDICTIONS_PLOT])?;
        if !self.has_saved.swap(true, Ordering::Relaxed) && self.earlier == Earlier::Overwrite {
            self.remove(&[MODEL_FILE, METRICS_FILE])?;
        }
        checkpoint.save(&self.path.join(CHECKPOINT_FILE))?;
        format::save(model, checkpoint.kept_parameters(), &self.path.join(MODEL_FILE))?;
        write_atomically(&self.path.join(METRICS_FILE), metrics(&checkpoint.history))
    }
}

impl Drop for RunFolder {
    /// A run that saved nothing leaves no folder. Failing to tidy up does no harm.
    fn drop(&mut self) {
        if fs::read_dir(&self.path).is_ok_and(|entries| entries.count() == 1) {
            let _ = fs::remove_file(self.path.join(LOCK_FILE));
            if self.is_new {
                let _ = fs::remove_dir(&self.path);
            }
        }
        // Closing is not enough while a process that another thread is starting shares the file.
        let _ = self.lock.unlock();
    }
}

fn child_name(number: usize) -> String {
    format!("model-{number}")
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error + Copy {
    |source| Error::Io { path: path.to_owned(), source }
}

fn numbers(parent: &Path) -> impl Iterator<Item = u64> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok().map(u64::from))
}

/// A line for each epoch, with the columns that apply to the run.
fn metrics(history: &[Epoch]) -> String {
    let first = history.first().map_or([0.0; _], Epoch::row);
    let columns = || (0..first.len()).filter(|&column| !first[column].is_nan());
    let mut text = "epoch".to_owned();
    text.extend(columns().flat_map(|column| [",", Epoch::COLUMNS[column]]));
    for (epoch, number) in history.iter().zip(1..) {
        text += &format!("\n{number}");
        text.extend(columns().map(|column| format!(",{}", epoch.row()[column] as f32)));
    }
    text + "\n"
}
