//! Splits the hubs of a sparse matrix: the rows that are too long for one thread to walk.
//!
//! A hub is cut into segments, which are the rows of a further matrix. That matrix multiplies
//! first, and the hub then adds up its segments' sums. Where those are still too many, they are cut
//! again. The order of every sum is fixed.

use monograph_plan::graph::Csr;

/// No thread walks more entries than this.
pub const LONGEST_RUN: usize = 512;
/// Splitting a shorter row would cost more than it saves.
const SHORTEST_LIMIT: usize = 64;

/// A matrix with its hubs split.
pub(crate) struct Split {
    /// The first multiplies the input, and each other one the result of the one before.
    pub levels: Vec<Csr>,
    /// The matrix itself, in which each hub names rows of the last level's result.
    pub rest: Csr,
    pub hubs: Vec<usize>,
}

/// The rows of each level, which are none for a matrix without hubs.
pub(crate) fn heights(matrix: &Csr) -> Vec<usize> {
    let counts = segment_counts(matrix, &hubs(matrix));
    counts.iter().map(|level| level.iter().sum()).collect()
}

pub(crate) fn split(matrix: &Csr) -> Option<Split> {
    let (hubs, limit) = (hubs(matrix), limit(matrix));
    if hubs.is_empty() {
        return None;
    }
    // A value that all entries share is applied last, so that no part needs values of its own.
    let uniform = matrix.uniform_value().is_some();
    let last_factor = if uniform { matrix.values()[0] } else { 1.0 };
    let own = |&hub: &usize| -> Vec<_> {
        matrix.row(hub).map(|(column, value)| (column, if uniform { 1.0 } else { value })).collect()
    };
    let mut rows: Vec<_> = hubs.iter().map(own).collect();
    let (mut levels, mut columns) = (Vec::new(), matrix.columns());
    for counts in segment_counts(matrix, &hubs) {
        let segments = rows.iter().flat_map(|row| row.chunks(limit));
        levels.push(of_rows(columns, segments.map(|segment| segment.iter().copied())));
        columns = counts.iter().sum();
        let mut sums = (0..).map(|segment| (segment, 1.0));
        rows = counts.iter().map(|&count| sums.by_ref().take(count).collect()).collect();
    }
    let row = |index: usize| -> Vec<_> {
        match hubs.binary_search(&index) {
            Ok(hub) => rows[hub].iter().map(|&(segment, _)| (segment, last_factor)).collect(),
            Err(_) => matrix.row(index).collect(),
        }
    };
    let rest = of_rows(columns.max(matrix.columns()), (0..matrix.rows()).map(row));
    Some(Split { levels, rest, hubs })
}

/// A row holds up its warp once it is several times as long as the others.
fn limit(matrix: &Csr) -> usize {
    let degree = matrix.nonzeros() / matrix.rows().max(matrix.columns()).max(1);
    (4 * degree).clamp(SHORTEST_LIMIT, LONGEST_RUN)
}

fn hubs(matrix: &Csr) -> Vec<usize> {
    let limit = limit(matrix);
    (0..matrix.rows()).filter(|&row| matrix.row(row).len() > limit).collect()
}

/// For each level, the segments of each hub.
fn segment_counts(matrix: &Csr, hubs: &[usize]) -> Vec<Vec<usize>> {
    let (limit, mut levels) = (limit(matrix), Vec::new());
    let mut lengths: Vec<_> = hubs.iter().map(|&hub| matrix.row(hub).len()).collect();
    while lengths.iter().any(|&length| length > limit) {
        lengths.iter_mut().for_each(|length| *length = length.div_ceil(limit));
        levels.push(lengths.clone());
    }
    levels
}

fn of_rows(columns: usize, rows: impl Iterator<Item: IntoIterator<Item = (u32, f64)>>) -> Csr {
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for row in rows {
        entries.extend(row);
        offsets.push(entries.0.len() as u32);
    }
    Csr::from_arrays(columns, offsets, entries.0, entries.1).expect("parts of a matrix are sound")
}
