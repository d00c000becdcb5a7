//! The results of a benchmark: a file with a line of JSON for each contender in each case.

use std::path::Path;

use monograph::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub machine: String,
    /// Whether the run only checked results, so that the times mean nothing.
    pub is_rehearsal: bool,
    pub table: String,
    pub case: String,
    /// Empty where there is no choice.
    pub precision: String,
    pub contender: String,
    pub role: Role,
    /// The bytes read and written, where those are the measure of the work.
    pub bytes: Option<usize>,
    /// The test MAE, where a model was trained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_mae: Option<f64>,
    /// Marks the line that is written before a turn. A later line replaces it, unless the process
    /// ends in that turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_running: bool,
    /// The times, or why there are none.
    pub outcome: std::result::Result<Times, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Monograph. The first in a case is what it does by default.
    Ours,
    Baseline,
}

/// The median seconds of one operation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    /// On the same arrays every time.
    pub warm: f64,
    /// On arrays that have left the GPU's L2 cache since their last use.
    pub past_l2: Option<f64>,
    /// The variant that was timed, and any that failed.
    pub note: String,
}

impl Record {
    /// The path that names it to criterion and to filters.
    pub fn id(&self) -> String {
        let parts = [&self.table, &self.case, &self.precision, &self.contender];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()).cloned()).join("/")
    }

    /// A later line replaces an earlier one with the same id.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let text = std::fs::read_to_string(path)
            .map_err(|source| Error::Io { path: path.into(), source })?;
        let mut records: Vec<Self> = Vec::new();
        for record in serde_json::Deserializer::from_str(&text).into_iter::<Self>() {
            let record = record
                .map_err(|error| Error::Content { path: path.into(), cause: error.to_string() })?;
            match records.iter().position(|earlier| earlier.id() == record.id()) {
                Some(index) => records[index] = record,
                None => records.push(record),
            }
        }
        Ok(records)
    }
}
