//! Turns products into library calls.
//!
//! The libraries are column-major, so row-major activations `[rows, channels]` are matrices of
//! channels × rows here, and each product has its factors in reverse: X W is Wᵀ X.

use std::any::Any;

use monograph::Result;
use monograph::backend::cuda::{Address, Driver, Loaded};

use super::kernels::{Kernels, THREADS};
use super::library::{Call, Dense, Epilogue, Gemm, Spmm};
use super::operator::{Operator, Place};
use super::{Array, Baselines, Element, Form, Job};

/// The most that `cusparseSpMM` takes.
const MAX_SPARSE_BATCHES: usize = 65_535;

/// A packed column-major matrix, or the first of a batch.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: Address,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    stride: usize,
    is_transposed: bool,
}

impl Matrix {
    pub fn new(address: Address, element: Element, rows: usize, columns: usize) -> Self {
        Self { address, element, rows, columns, stride: 0, is_transposed: false }
    }

    pub fn within(array: &Array<'_, impl Driver>, rows: usize, columns: usize) -> Self {
        assert_eq!(array.length(), rows * columns);
        Self::new(array.address(0), array.element, rows, columns)
    }

    pub fn size(self) -> usize {
        self.rows * self.columns
    }

    /// As a factor, its transpose.
    pub fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// Its columns, dealt into batches.
    pub fn split(self, batches: usize) -> Self {
        Self { columns: self.columns / batches, stride: self.size() / batches, ..self }
    }

    /// The same values in columns of another length.
    pub fn with_rows(self, rows: usize) -> Self {
        Self::new(self.address, self.element, rows, self.size() / rows)
    }

    fn shape(self) -> [usize; 2] {
        if self.is_transposed { [self.columns, self.rows] } else { [self.rows, self.columns] }
    }

    fn place(self) -> Dense {
        Dense {
            address: self.address,
            element: self.element,
            leading: self.rows,
            stride: self.stride,
        }
    }
}

/// Every address that it is given lies in the chain's own memory or in its ends, and so outlives
/// the calls.
pub struct Builder<'a, D: Driver> {
    pub form: Form,
    pub job: Job<'a>,
    pub kernels: &'a Kernels<D>,
    baselines: &'a Baselines<'a, D>,
    operator: Place,
    calls: Vec<Call<'a>>,
    buffers: Vec<Array<'a, D>>,
    buffers_in_use: usize,
}

impl<'a, D: Driver> Builder<'a, D> {
    pub fn new(
        baselines: &'a Baselines<'a, D>,
        form: Form,
        job: Job<'a>,
        operator: &Operator<'_, D>,
    ) -> Self {
        let (kernels, operator) = (&baselines.kernels, operator.place.clone());
        let (calls, buffers) = Default::default();
        Self { form, job, kernels, baselines, operator, calls, buffers, buffers_in_use: 0 }
    }

    /// The next calls get the same buffers again, in the same order.
    pub fn take_calls(&mut self) -> Vec<Call<'a>> {
        self.buffers_in_use = 0;
        std::mem::take(&mut self.calls)
    }

    pub fn into_buffers(self) -> Vec<Array<'a, D>> {
        self.buffers
    }

    /// For activations, or their gradients.
    pub fn buffer(&mut self, rows: usize, columns: usize) -> Result<Matrix> {
        let element = Element::of(self.job.precision);
        self.next_buffer(rows, columns, |driver| Array::new(driver, element, rows * columns))
    }

    /// For sums, which are float32 at any precision.
    pub fn sums(&mut self, rows: usize, columns: usize) -> Result<Matrix> {
        let element = Element::Float32;
        self.next_buffer(rows, columns, |driver| Array::new(driver, element, rows * columns))
    }

    fn next_buffer(
        &mut self,
        rows: usize,
        columns: usize,
        make: impl FnOnce(&'a D) -> Result<Array<'a, D>>,
    ) -> Result<Matrix> {
        if self.buffers_in_use == self.buffers.len() {
            self.buffers.push(make(self.baselines.driver)?);
        }
        self.buffers_in_use += 1;
        Ok(Matrix::within(&self.buffers[self.buffers_in_use - 1], rows, columns))
    }

    /// With at least so many threads.
    pub fn launch(
        &mut self,
        kernel: Loaded<D::Function>,
        threads: usize,
        arguments: impl Any + Send,
    ) {
        let (driver, launch) =
            (self.baselines.driver, kernel.on([threads.div_ceil(THREADS), 1], arguments));
        // SAFETY: the memory and the kernels outlive the chain, and `kernels.rs` mirrors the arguments.
        self.calls.push(Box::new(move || unsafe { driver.launch(&launch) }));
    }

    /// c = a b, in each batch.
    pub fn multiply(&mut self, [a, b, c]: [Matrix; 3], batches: usize, epilogue: Option<Epilogue>) {
        let ([m, k], [depth, n]) = (a.shape(), b.shape());
        assert_eq!((k, [m, n]), (depth, c.shape()));
        let (transposes_a, transposes_b) = (a.is_transposed, b.is_transposed);
        let ([a, b, c], precision) = ([a, b, c].map(Matrix::place), self.job.precision);
        let gemm =
            Gemm { m, n, k, a, b, c, transposes_a, transposes_b, batches, precision, epilogue };
        let libraries = self.baselines.libraries;
        // SAFETY: the memory outlives the chain, and the shapes agree.
        self.calls.push(Box::new(move || unsafe { libraries.gemm(&gemm) }));
    }

    /// Adds up the columns, by a product with ones.
    pub fn sum_columns(&mut self, terms: Matrix, sum: Address) -> Result<()> {
        let count = terms.columns;
        let ones = self.next_buffer(count, 1, |driver| {
            Array::copy_of(driver, terms.element, &vec![1.0; count])
        })?;
        self.multiply([terms, ones, Matrix::new(sum, Element::Float32, terms.rows, 1)], 1, None);
        Ok(())
    }

    /// y = L̄ x for each sample, or L̄ᵀ x.
    pub fn propagate(&mut self, x: Matrix, y: Matrix, is_transposed: bool) -> Result<()> {
        let (nodes, samples) = (self.job.matrix.rows(), self.job.samples);
        let is_node_major = self.form.family.is_node_major();
        // With one channel, the samples are the columns of one matrix, and need no batch.
        let has_sample_columns = !is_node_major && x.rows == 1;
        let batches = if is_node_major || has_sample_columns { 1 } else { samples };
        let rows = if has_sample_columns { nodes } else { x.size() / (batches * nodes) };
        let [x, y] = [x, y].map(|matrix| matrix.with_rows(rows).split(batches));
        match &self.operator {
            &Place::Dense(address) => {
                // Read as column-major, the array holds L̄ᵀ.
                let stored = Matrix::new(address, x.element, nodes, nodes);
                let right = if is_transposed { stored.transposed() } else { stored };
                let factors =
                    if has_sample_columns { [right.transposed(), x, y] } else { [x, right, y] };
                self.multiply(factors, batches, None);
            }
            Place::Sparse(matrices) => {
                for first in (0..batches).step_by(MAX_SPARSE_BATCHES) {
                    let skipped = (first * x.stride * x.element.bytes()) as Address;
                    let from_first =
                        |all: Matrix| Dense { address: all.address + skipped, ..all.place() };
                    let spmm = Spmm {
                        a: matrices[usize::from(is_transposed)],
                        b: from_first(x),
                        c: from_first(y),
                        columns: x.size() / nodes,
                        is_row_major: !has_sample_columns,
                        batches: MAX_SPARSE_BATCHES.min(batches - first),
                        algorithm: self.form.algorithm,
                    };
                    // SAFETY: the memory outlives the chain.
                    self.calls.push(unsafe { self.baselines.libraries.prepare(spmm)? });
                }
            }
        }
        Ok(())
    }
}
