//! A sparse matrix while it is being built. Its rows may be unsorted and hold repeats.

use super::Entry;

pub(super) struct Rows {
    pub offsets: Vec<u32>,
    pub indices: Vec<u32>,
    pub values: Vec<f64>,
}

impl Rows {
    /// No rows yet, but room for them.
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        let (indices, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        Self { offsets, indices, values }
    }

    /// Adds an entry to the row that is open.
    #[inline]
    pub fn push(&mut self, column: u32, value: f64) {
        self.indices.push(column);
        self.values.push(value);
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.offsets.push(self.indices.len() as u32);
    }

    /// Adds the last `rows` rows again with unit values, `times` over, each time as many columns
    /// further right.
    pub fn repeat_shifted(&mut self, rows: usize, times: usize) {
        let entries = self.indices.len() - self.offsets[self.offsets.len() - rows - 1] as usize;
        continue_series(&mut self.offsets, rows, entries as u32, times);
        continue_series(&mut self.indices, entries, rows as u32, times);
        self.values.resize(self.indices.len(), 1.0);
    }

    /// Sorts entries into their rows, and keeps their order within each. `counts[row + 2]` has the
    /// length of each row.
    pub fn scatter(mut counts: Vec<u32>, entries: impl Iterator<Item = Entry>) -> Self {
        let mut total = 0;
        for count in &mut counts {
            total += *count;
            *count = total;
        }
        let (mut indices, mut values) = (vec![0; total as usize], vec![0.0; total as usize]);
        // `counts[row + 1]` is now the start of a row, and moves on to its end.
        let (ends, columns, weights) = (&mut counts[1..], &mut indices[..], &mut values[..]);
        entries.for_each(move |(row, column, value)| {
            let end = ends[row as usize];
            (columns[end as usize], weights[end as usize]) = (column, value);
            ends[row as usize] = end + 1;
        });
        counts.pop();
        Self { offsets: counts, indices, values }
    }

    /// Sorts each row and sums its repeats, moving later rows up into the room that this frees.
    pub fn sort(&mut self) {
        if self.is_sorted() {
            return;
        }
        let (mut start, mut kept, mut row) = (0, 0, Vec::new());
        for offset in &mut self.offsets[1..] {
            let end = *offset as usize;
            if start == kept && self.indices[start..end].is_sorted_by(|a, b| a < b) {
                kept = end;
            } else {
                row.clear();
                row.extend((start..end).map(|entry| (self.indices[entry], self.values[entry])));
                row.sort_by_key(|&(column, _)| column);
                for repeats in row.chunk_by(|a, b| a.0 == b.0) {
                    self.indices[kept] = repeats[0].0;
                    self.values[kept] = repeats.iter().map(|&(_, value)| value).sum();
                    kept += 1;
                }
            }
            (start, *offset) = (end, kept as u32);
        }
        self.indices.truncate(kept);
        self.values.truncate(kept);
    }

    /// Whether the columns fall or repeat only where a row starts. Counting such places is several
    /// times faster than a loop over each short row.
    fn is_sorted(&self) -> bool {
        let Some(later) = self.indices.get(1..) else { return true };
        let falls: u32 = self.indices.iter().zip(later).map(|(a, b)| u32::from(a >= b)).sum();
        let starts = self.offsets.windows(2).filter(|row| 0 < row[0] && row[0] < row[1]);
        let falls_at = |start: usize| u32::from(self.indices[start - 1] >= self.indices[start]);
        falls == starts.map(|row| falls_at(row[0] as usize)).sum()
    }
}

/// Appends the last `period` numbers `times` over, each time larger by `step`.
fn continue_series(numbers: &mut Vec<u32>, period: usize, step: u32, times: usize) {
    let (start, end) = (numbers.len() - period, numbers.len() + period * times);
    // What is done doubles with each copy.
    let mut shift = step;
    while numbers.len() < end {
        let done = numbers.len();
        numbers.extend_from_within(start..done.min(start + end - done));
        numbers[done..].iter_mut().for_each(|number| *number += shift);
        shift *= 2;
    }
}
