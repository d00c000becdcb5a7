//! A sparse matrix times each of many samples, straight from the caller's unpadded arrays.
//!
//! Many small, narrow samples are transposed in groups, which puts samples in the vector lanes.
//! Others are read where they lie.

use rayon::prelude::*;

use super::InstructionSet;
use super::kernels::{
    Matrix, MatrixMut, Output, Propagate, SAMPLES_TOGETHER, SparseMatrix, TimesVector, transpose,
};
use super::memory::Aligned;
use crate::Csr;

/// The output values of one task, which stay in cache from panel to panel.
const TASK_VALUES: usize = 8 << 10;
/// The samples that are transposed together.
const GROUP: usize = 32;
/// The most values of a sample whose group still fits in a core's cache.
const MAX_TRANSPOSED: usize = 4096;

pub(super) fn run(
    instructions: InstructionSet,
    csr: &Csr,
    samples: usize,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    if output.is_empty() {
        return;
    }
    if channels == 1 && samples < SAMPLES_TOGETHER {
        return times_vectors(instructions, csr, input, output);
    }
    let matrix = &SparseMatrix::in_place(csr);
    let [inputs, outputs] = [csr.columns(), csr.rows()].map(|rows| rows * channels);
    let is_small = (1..=MAX_TRANSPOSED).contains(&inputs) && outputs <= MAX_TRANSPOSED;
    if is_small && channels < instructions.lanes() && samples >= GROUP / 2 {
        return transposing(instructions, matrix, channels, input, output);
    }
    // `output` is some rows of one sample, or some whole samples.
    let multiply = |sample: usize, row: usize, output: &mut [f32]| {
        let samples = output.len().div_ceil(outputs);
        instructions.run(Propagate {
            matrix,
            samples,
            rows: row..row + output.len() / (samples * channels),
            input: Matrix::new(&input[sample * inputs..][..samples * inputs], channels, channels),
            output: Output::plain(MatrixMut::new(output, channels, channels)),
        });
    };

    let is_narrow = channels < 2 * instructions.lanes();
    let are_many = samples >= 2 * SAMPLES_TOGETHER * rayon::current_num_threads();
    if outputs <= TASK_VALUES || is_narrow && are_many {
        let samples = (TASK_VALUES / outputs).max(1).next_multiple_of(SAMPLES_TOGETHER);
        let tasks = output.par_chunks_mut(samples * outputs).enumerate();
        tasks.for_each(|(task, output)| multiply(task * samples, 0, output));
    } else {
        let rows = (TASK_VALUES / channels).max(1);
        output.par_chunks_mut(outputs).enumerate().for_each(|(sample, output)| {
            let tasks = output.par_chunks_mut(rows * channels).enumerate();
            tasks.for_each(|(task, output)| multiply(sample, task * rows, output));
        });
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

/// Multiplies each group as one sample of `[node, channel · GROUP]`.
fn transposing(
    instructions: InstructionSet,
    matrix: &SparseMatrix<'_>,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    let [inputs, outputs] = [matrix.csr.columns(), matrix.csr.rows()].map(|rows| rows * channels);
    let groups = input.par_chunks(GROUP * inputs).zip(output.par_chunks_mut(GROUP * outputs));
    let scratch = || [inputs, outputs].map(|values| Aligned::zeroed(values * GROUP));
    groups.for_each_init(scratch, |[operand, product], (input, output)| {
        let (samples, width) = (input.len() / inputs, channels * GROUP);
        transpose(Matrix::new(input, inputs, inputs), 0, MatrixMut::new(operand, samples, GROUP));
        instructions.run(Propagate {
            matrix,
            samples: 1,
            rows: 0..matrix.csr.rows(),
            input: Matrix::new(operand, width, width),
            output: Output::plain(MatrixMut::new(product, width, width)),
        });
        let output = MatrixMut::new(output, outputs, outputs);
        transpose(Matrix::new(product, samples, GROUP), 0, output);
    });
}
