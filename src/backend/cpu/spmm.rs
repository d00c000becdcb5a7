//! A sparse matrix times each of many samples, straight from the caller's unpadded arrays.
//!
//! Many small, narrow samples are transposed in groups, which puts samples in the vector lanes.
//! Others are read where they lie. The number of threads decides how work is shared out, and never
//! how a value is summed.

use std::ops::Range;

use rayon::prelude::*;

use super::InstructionSet;
use super::kernels::{
    Lookahead, Matrix, MatrixMut, Regularity, SAMPLES_TOGETHER, TimesVector, Transpose,
    UnpaddedProduct,
};
use super::memory::Aligned;
use crate::Csr;

/// The output values of one task, which stay in cache from strip to strip.
const TASK_VALUES: usize = 8 << 10;
/// The most input or output values of a task that fits in a core's cache beside the next one.
const CACHED_VALUES: usize = 64 << 10;
/// Operands with fewer values may well be in the shared cache, where a lookahead only costs time.
const UNCACHED_VALUES: usize = 3 << 20;
/// The values of a node, over all samples, that repay a search of the matrix for regularity.
const REGULARITY_VALUES: usize = 128;
/// The fewest samples that are transposed.
const FEWEST_TRANSPOSED: usize = 16;
/// The vectors of a transposed row that repay the walk of the row's entries.
const TRANSPOSED_VECTORS: usize = 4;

pub(super) fn run(
    instructions: InstructionSet,
    matrix: &Csr,
    samples: usize,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    if input.is_empty() || output.is_empty() {
        return output.fill(0.0);
    }
    if channels == 1 && samples < SAMPLES_TOGETHER {
        return times_vectors(instructions, matrix, input, output);
    }
    let [inputs, outputs] = [matrix.columns(), matrix.rows()].map(|rows| rows * channels);
    let regularity =
        if samples * channels < REGULARITY_VALUES { None } else { Regularity::of(matrix) };
    let is_uncached = input.len() + output.len() >= UNCACHED_VALUES;
    let job = Job { instructions, matrix, regularity, channels, inputs, outputs, is_uncached };

    let size = inputs.max(outputs);
    let fits = |samples: usize| samples * size <= CACHED_VALUES;
    let is_narrow = channels <= 2 * instructions.lanes();
    let together = if is_narrow { SAMPLES_TOGETHER } else { 1 };
    let are_many = samples >= 2 * together * rayon::current_num_threads();
    // Where they lie, such rows fill no vector, or need two of the shortest.
    let wastes_lanes = matches!(channels, 1..4 | 5..8);
    if wastes_lanes && samples >= FEWEST_TRANSPOSED && fits(FEWEST_TRANSPOSED) {
        job.transposing(input, output);
    } else if outputs <= TASK_VALUES || are_many && (fits(together) || is_narrow) {
        job.by_samples((TASK_VALUES / size).max(1).next_multiple_of(together), input, output);
    } else {
        job.by_rows(input, output);
    }
}

fn times_vectors(instructions: InstructionSet, matrix: &Csr, input: &[f32], output: &mut [f32]) {
    for (sample, output) in output.chunks_mut(matrix.rows()).enumerate() {
        let input = &input[sample * matrix.columns()..];
        output.par_chunks_mut(TASK_VALUES).enumerate().for_each(|(task, output)| {
            instructions.run(TimesVector { matrix, first_row: task * TASK_VALUES, input, output });
        });
    }
}

struct Job<'a> {
    instructions: InstructionSet,
    matrix: &'a Csr,
    regularity: Option<Regularity>,
    channels: usize,
    /// The values of a sample's input and of its output.
    inputs: usize,
    outputs: usize,
    is_uncached: bool,
}

impl Job<'_> {
    /// A task is a `group` of whole samples.
    fn by_samples(&self, group: usize, input: &[f32], output: &mut [f32]) {
        self.groups(group, input, output).for_each(|(input, output)| {
            let lookahead = &mut self.lookahead(input, output, output.len());
            self.multiply(0..self.matrix.rows(), self.channels, input, output, lookahead);
        });
    }

    /// A task is some rows of one sample.
    fn by_rows(&self, input: &[f32], output: &mut [f32]) {
        let (channels, height) = (self.channels, (TASK_VALUES / self.channels).max(1));
        self.groups(1, input, output).for_each(|(input, output)| {
            output.par_chunks_mut(height * channels).enumerate().for_each(|(task, output)| {
                let rows = task * height..task * height + output.len() / channels;
                // In a banded matrix, what the next rows read anew follows these rows' last column.
                let last = self.matrix.row(rows.end - 1).last().unwrap_or_default().0 as usize;
                let end = (last + 1) * channels;
                let newest = &input[end.saturating_sub(output.len())..end];
                let lookahead = &mut self.lookahead(newest, output, output.len());
                self.multiply(rows, channels, input, output, lookahead);
            });
        });
    }

    /// Multiplies each group as one sample of `[node, channel · sample]`.
    fn transposing(&self, input: &[f32], output: &mut [f32]) {
        let Self { instructions, channels, inputs, outputs, .. } = *self;
        let (lanes, samples) = (instructions.lanes(), input.len() / inputs);
        let most =
            (CACHED_VALUES / inputs.max(outputs)).min(samples / rayon::current_num_threads());
        let group = lanes * TRANSPOSED_VECTORS.div_ceil(channels).min(most / lanes).max(1);
        let scratch = || [inputs, outputs].map(|values| Aligned::zeroed(values * group));
        let groups = self.groups(group, input, output);
        groups.for_each_init(scratch, |[operand, product], (input, output)| {
            let samples = input.len() / inputs;
            let lookahead = &mut self.lookahead(input, output, input.len() + 2 * output.len());
            let from = Matrix::new(input, inputs, inputs);
            let to = MatrixMut::new(operand, samples, group);
            Transpose { from, first_column: 0, to, lookahead }.run(instructions);
            self.multiply(0..self.matrix.rows(), channels * group, operand, product, lookahead);
            let from = Matrix::new(product, samples, group);
            let to = MatrixMut::new(output, outputs, outputs);
            Transpose { from, first_column: 0, to, lookahead }.run(instructions);
        });
    }

    fn groups<'a>(
        &self,
        samples: usize,
        input: &'a [f32],
        output: &'a mut [f32],
    ) -> impl ParallelIterator<Item = (&'a [f32], &'a mut [f32])> {
        input.par_chunks(samples * self.inputs).zip(output.par_chunks_mut(samples * self.outputs))
    }

    /// For the task that follows, since a thread takes runs of tasks in order.
    fn lookahead(&self, input: &[f32], output: &[f32], work: usize) -> Lookahead {
        if self.is_uncached && input.len().max(output.len()) <= CACHED_VALUES {
            Lookahead::after(input, output, work)
        } else {
            Lookahead::NONE
        }
    }

    fn multiply(
        &self,
        rows: Range<usize>,
        channels: usize,
        input: &[f32],
        output: &mut [f32],
        lookahead: &mut Lookahead,
    ) {
        let Self { instructions, matrix, regularity, .. } = *self;
        let kernel =
            UnpaddedProduct { matrix, regularity, rows, channels, input, output, lookahead };
        instructions.run_within(channels, kernel);
    }
}
