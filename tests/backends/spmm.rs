//! The batched sparse product on its own.

use monograph::Csr;
use monograph::backend::Backend;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::case::{TOLERANCE, assert_close, irregular_matrix, lattice, random_values};

on_every_device!(
    matches_float64,
    rows_and_columns_are_not_swapped,
    long_batches_reach_their_end,
    nan_reaches_only_neighbours,
    empty_operands
);

fn product(
    backend: &dyn Backend,
    matrix: &Csr,
    samples: usize,
    channels: usize,
    input: &[f32],
) -> Vec<f32> {
    let mut output = vec![f32::NAN; samples * matrix.rows() * channels];
    backend.spmm(matrix, channels, input, &mut output).unwrap();
    output
}

fn matches_float64(backend: &dyn Backend) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let matrices = [
        irregular_matrix(13, 7, 0),
        irregular_matrix(13, 7, 0).transposed(),
        irregular_matrix(300, 2100, 1),
        lattice("torus:5x6").kipf_welling(),
    ];
    for matrix in &matrices {
        for (channels, samples) in
            [(1, 1), (1, 37), (2, 3), (3, 6), (3, 90), (4, 5), (6, 2), (17, 3), (32, 9), (100, 1)]
        {
            let input = random_values(samples * matrix.columns() * channels, &mut rng);
            let mut expected = Vec::new();
            for sample in input.chunks(matrix.columns() * channels) {
                for (row, channel) in
                    (0..matrix.rows()).flat_map(|row| (0..channels).map(move |c| (row, c)))
                {
                    let term = |(column, value)| {
                        value * f64::from(sample[column as usize * channels + channel])
                    };
                    expected.push(matrix.row(row).map(term).sum());
                }
            }
            let what = format!("{} rows, {channels} channels, {samples} samples", matrix.rows());
            assert_close(
                &product(backend, matrix, samples, channels, &input),
                &expected,
                TOLERANCE,
                &what,
            );
        }
    }
}

fn rows_and_columns_are_not_swapped(backend: &dyn Backend) {
    let matrix = Csr::new(2, 2, &[(0, 0, 1.0), (0, 1, 2.0), (1, 1, 3.0)]).unwrap();
    assert_eq!(product(backend, &matrix, 2, 1, &[1.0, 0.0, 0.0, 1.0]), [1.0, 0.0, 2.0, 3.0]);
    assert_eq!(product(backend, &matrix.transposed(), 1, 1, &[1.0, 0.0]), [1.0, 2.0]);
}

fn nan_reaches_only_neighbours(backend: &dyn Backend) {
    let matrix = irregular_matrix(40, 30, 2);
    for (samples, channels) in [(1, 1), (5, 1), (2, 9)] {
        let value = |index: usize| if index / channels % 30 == 7 { f32::NAN } else { 1.0 };
        let input: Vec<_> = (0..samples * 30 * channels).map(value).collect();
        let output = product(backend, &matrix, samples, channels, &input);
        for (index, value) in output.into_iter().enumerate() {
            let is_neighbour = matrix.row(index / channels % 40).any(|(column, _)| column == 7);
            assert_eq!(value.is_nan(), is_neighbour, "{index} of {samples} × {channels}");
        }
    }
}

/// The counts lie just past CUDA's limit on a grid's height, and sixteen times that.
fn long_batches_reach_their_end(backend: &dyn Backend) {
    let two = Csr::new(1, 1, &[(0, 0, 2.0)]).unwrap();
    for samples in [65_536, 1_048_561] {
        let input: Vec<_> = (0..samples).map(|sample| sample as f32).collect();
        let output = product(backend, &two, samples, 1, &input);
        assert!(input.iter().zip(output).all(|(input, output)| output == 2.0 * input), "{samples}");
    }
}

fn empty_operands(backend: &dyn Backend) {
    let zeros = |rows, columns| Csr::new(rows, columns, &[]).unwrap();
    assert_eq!(product(backend, &zeros(2, 3), 1, 1, &[1.0; 3]), [0.0; 2]);
    assert_eq!(product(backend, &zeros(2, 0), 2, 5, &[]), [0.0; 20]);
    assert!(product(backend, &zeros(2, 3), 0, 4, &[]).is_empty());
    assert!(backend.spmm(&zeros(2, 3), 1, &[1.0; 4], &mut [0.0; 2]).is_err());
}
