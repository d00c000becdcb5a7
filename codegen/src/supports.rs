//! Lays sparse matrices out in one array of words, and leaves out what their structure implies.

use monograph_plan::graph::Csr;

use crate::QUAD;
use crate::segments::{self, Split};

/// Marks the offset of a hub's row.
const HUB: u32 = 1 << 31;

/// Sparse matrices as the kernels read them.
#[derive(Clone, Debug, Default)]
pub struct Supports {
    /// The arrays of all matrices.
    pub words: Vec<u32>,
    /// Where each matrix lies in them.
    pub layouts: Vec<SparseLayout>,
}

/// Where the arrays of one matrix start, in words.
#[derive(Clone, Debug)]
pub struct SparseLayout {
    /// The number of rows.
    pub height: usize,
    /// The column of each entry.
    pub indices: usize,
    /// The size of an index.
    pub index_bytes: usize,
    /// Where rows start.
    pub rows: Rows,
    /// The entries' values.
    pub values: Values,
    /// The matrices that sum the [`segments`] of its hubs, each from the result of the one before.
    pub segments: Vec<SparseLayout>,
}

impl SparseLayout {
    /// The rows of all [`SparseLayout::segments`].
    pub fn segment_rows(&self) -> usize {
        self.segments.iter().map(|level| level.height).sum()
    }

    /// The entries of a row that a generated kernel takes at a time.
    pub(crate) fn unroll(&self) -> usize {
        if let Rows::Degree(degree @ 1..=9) = self.rows { degree } else { 2 }
    }
}

/// How the rows of a matrix are found.
#[derive(Clone, Copy, Debug)]
pub enum Rows {
    /// All have this length.
    Degree(usize),
    /// Through the offsets at this word.
    Offsets(usize),
}

/// How the values of a matrix are found.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// All are this.
    Uniform(f32),
    /// At this word.
    Stored(usize),
}

impl Supports {
    /// With 32-bit indices, for the library's kernels.
    pub fn wide(matrices: &[Csr]) -> Self {
        Self::new(matrices, |_| 4)
    }

    /// With the narrowest indices that serve, for a fused kernel.
    pub fn narrow(matrices: &[Csr]) -> Self {
        Self::new(matrices, index_bytes)
    }

    fn new(matrices: &[Csr], index_bytes: fn(usize) -> usize) -> Self {
        let mut supports = Self::default();
        for matrix in matrices {
            let mut add =
                |matrix: &Csr, hubs| supports.add(matrix, hubs, index_bytes(matrix.columns()));
            let layout = match &segments::split(matrix) {
                Some(Split { levels, rest, hubs }) => {
                    let segments = levels.iter().map(|level| add(level, &[])).collect();
                    SparseLayout { segments, ..add(rest, hubs) }
                }
                None => add(matrix, &[]),
            };
            supports.layouts.push(layout);
        }
        supports
    }

    fn add(&mut self, matrix: &Csr, hubs: &[usize], index_bytes: usize) -> SparseLayout {
        let indices = self.append_indices(matrix.indices(), index_bytes);
        let rows = match matrix.fixed_degree().filter(|_| hubs.is_empty()) {
            Some(degree) => Rows::Degree(degree),
            None => {
                let offsets = self.append(matrix.offsets().iter().copied());
                hubs.iter().for_each(|hub| self.words[offsets + hub] |= HUB);
                Rows::Offsets(offsets)
            }
        };
        let bits = matrix.values().iter().map(|&value| (value as f32).to_bits());
        // Generated source has no literal for a value that overflows float32.
        let values = match matrix.uniform_value().filter(|value| value.is_finite()) {
            Some(value) => Values::Uniform(value),
            None => Values::Stored(self.append(bits)),
        };
        SparseLayout {
            height: matrix.rows(),
            indices,
            index_bytes,
            rows,
            values,
            segments: Vec::new(),
        }
    }

    pub(crate) fn append_indices(&mut self, indices: &[u32], index_bytes: usize) -> usize {
        let pack = |indices: &[u32]| {
            indices.iter().enumerate().map(|(i, index)| index << (8 * index_bytes * i)).sum()
        };
        self.append(indices.chunks(4 / index_bytes).map(pack))
    }

    /// Gives the word at which they start. Each array is padded to a multiple of 16 bytes.
    pub(crate) fn append(&mut self, words: impl Iterator<Item = u32>) -> usize {
        let start = self.words.len();
        self.words.extend(words);
        self.words.resize(self.words.len().next_multiple_of(QUAD), 0);
        start
    }
}

/// The size of the narrowest index that counts so many rows.
pub(crate) fn index_bytes(rows: usize) -> usize {
    match rows {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}
