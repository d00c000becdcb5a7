//! What the tables and plots of both samplers share.

use std::path::Path;

use super::Estimate;
use crate::io::write_atomically;
use crate::plot::Series;
use crate::{Error, Result};

/// The headings of a quantity and of its error.
pub(super) fn headings(name: &str) -> [String; 2] {
    [name.to_owned(), format!("{name}_error")]
}

/// Their cells, which are empty for a value that is missing.
pub(super) fn cells(estimate: Option<Estimate>) -> [String; 2] {
    estimate
        .map(|Estimate { mean, error }| [format!("{mean:?}"), format!("{error:.2e}")])
        .unwrap_or_default()
}

/// Writes rows of equal length as CSV, atomically.
pub(super) fn write_table(path: &Path, rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    rows.into_iter().for_each(|row| table.write_record(row).expect("the rows are as long"));
    write_atomically(path, table.into_inner().expect("memory takes any write"))
}

/// A line through means, with their error bars. The points must be in order.
pub(super) fn series(name: &str, points: &[(f64, Estimate)]) -> Series {
    Series::marked(name, points.iter().map(|(x, y)| (*x, y.mean)))
        .with_errors(points.iter().map(|(_, y)| y.error))
}

/// Removes an earlier run's file that this run has nothing for, since it shows another result.
pub(super) fn remove_stale(path: &Path) -> Result<()> {
    let removed = if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
    removed.map_err(|source| Error::Io { path: path.to_owned(), source })
}
