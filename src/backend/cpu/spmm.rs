//! A sparse matrix times each of many samples, straight from the caller's unpadded arrays.

use rayon::prelude::*;

use super::InstructionSet;
use super::kernels::{Matrix, MatrixMut, Output, Propagate, SparseMatrix, TimesVector};
use crate::Csr;

/// The output values of one task, which stay in cache from panel to panel.
const TASK_VALUES: usize = 8 << 10;
/// Narrow samples share the loads of the matrix in fours.
const TOGETHER: usize = 4;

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
    let matrix = &SparseMatrix::in_place(csr);
    let [inputs, outputs] = [csr.columns(), csr.rows()].map(|rows| rows * channels);
    let are_vectors = channels == 1 && samples < TOGETHER && !matrix.is_regular();
    // `output` is some rows of one sample, or some whole samples.
    let multiply = |sample: usize, row: usize, output: &mut [f32]| {
        if are_vectors {
            let input = &input[sample * inputs..][..inputs];
            return instructions.run(TimesVector { matrix: csr, first_row: row, input, output });
        }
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
    let are_many = samples >= 2 * TOGETHER * rayon::current_num_threads();
    if outputs <= TASK_VALUES && !are_vectors || is_narrow && are_many {
        let samples = (TASK_VALUES / outputs).max(1).next_multiple_of(TOGETHER);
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
