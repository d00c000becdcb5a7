//! The library calls that the baselines are made of, with NVIDIA's own conventions.

use monograph::Result;
use monograph::backend::cuda::{Address, Precision};

use super::Element;

/// cuBLAS and cuSPARSE, on the driver's stream. Everywhere α = 1 and β = 0, and sums are taken in
/// float32.
pub trait Libraries {
    /// Starts a product, and does not wait.
    ///
    /// # Safety
    /// The operands are live memory.
    unsafe fn gemm(&self, gemm: &Gemm) -> Result<()>;

    /// Does all that may allocate or wait, and so has no place in a CUDA graph. The result starts
    /// the product.
    ///
    /// # Safety
    /// The operands are live memory for as long as the result is called.
    unsafe fn prepare(&self, spmm: Spmm) -> Result<Call<'_>>;
}

/// Starts some work on the stream, and does not wait.
pub type Call<'a> = Box<dyn Fn() -> Result<()> + 'a>;

/// C = op(A) op(B) for each batch, where op(A) is m × k and op(B) is k × n. All are column-major.
/// A and B have one type of element, and C has that or float32.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Dense,
    pub b: Dense,
    pub c: Dense,
    pub transposes_a: bool,
    pub transposes_b: bool,
    pub batches: usize,
    pub precision: Precision,
    /// Takes cuBLASLt, and a single batch.
    pub epilogue: Option<Epilogue>,
}

/// Adds a vector of m values, of C's type, to each column of C.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue {
    pub bias: Address,
    pub has_relu: bool,
}

/// Where a batch of dense matrices lies. Distances are in values.
#[derive(Clone, Copy, Debug)]
pub struct Dense {
    pub address: Address,
    pub element: Element,
    /// From one column to the next, or in a row-major matrix from one row to the next.
    pub leading: usize,
    /// From one batch to the next. Zero shares one matrix.
    pub stride: usize,
}

/// C = A B for each batch, with one square CSR matrix A, which has 32-bit indices from zero.
/// All three have one type of element.
#[derive(Clone, Copy, Debug)]
pub struct Spmm {
    pub a: Sparse,
    pub b: Dense,
    pub c: Dense,
    /// Of B and C.
    pub columns: usize,
    pub is_row_major: bool,
    pub batches: usize,
    pub algorithm: Algorithm,
}

#[derive(Clone, Copy, Debug)]
pub struct Sparse {
    pub rows: usize,
    pub nonzeros: usize,
    pub offsets: Address,
    pub indices: Address,
    pub values: Address,
    pub element: Element,
}

/// `CUSPARSE_SPMM_CSR_ALG1` to `ALG3`. The last takes no batches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Alg1,
    Alg2,
    Alg3,
}
