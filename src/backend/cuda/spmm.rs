//! The batched sparse product on its own.

use monograph_codegen::library::Kernel;
use monograph_codegen::supports::Supports;

use super::arguments::{Sparse, SpmmKernel};
use super::{Cuda, DeviceArray, Driver, profiled};
use crate::{Csr, Error, Result};

/// The kernels hold the bytes of a row in 32 bits.
const MAX_CHANNELS: usize = 1 << 30;

/// A sparse matrix on a device.
pub struct DeviceMatrix<'a, D: Driver> {
    cuda: &'a Cuda<D>,
    rows: usize,
    columns: usize,
    sparse: Sparse,
    _words: DeviceArray<'a, D, u32>,
}

impl<'a, D: Driver> DeviceMatrix<'a, D> {
    pub(super) fn new(cuda: &'a Cuda<D>, matrix: &Csr) -> Result<Self> {
        let supports = Supports::wide(std::slice::from_ref(matrix));
        let words = DeviceArray::copy_of(cuda.driver(), "the matrix", &supports.words)?;
        let sparse = Sparse::new(&supports.layouts[0], words.address(0));
        Ok(Self { cuda, rows: matrix.rows(), columns: matrix.columns(), sparse, _words: words })
    }

    /// Starts `output = matrix · input` for the arrays' first `samples` samples, and does not wait.
    /// The shapes are those of [`Backend::spmm`](crate::backend::Backend::spmm).
    pub fn multiply(
        &self,
        samples: usize,
        channels: usize,
        input: &DeviceArray<'_, D>,
        output: &mut DeviceArray<'_, D>,
    ) -> Result<()> {
        let values = |rows: usize| rows.saturating_mul(channels).saturating_mul(samples);
        if values(self.columns) > input.length() || values(self.rows) > output.length() {
            return Err(Error::Invalid(format!("the arrays do not hold {samples} samples")));
        }
        if values(self.rows) == 0 {
            return Ok(());
        }
        if channels >= MAX_CHANNELS {
            return Err(Error::Invalid(format!("a GPU takes fewer than {MAX_CHANNELS} channels")));
        }
        let (lanes, group) = Kernel::spmm_shape(channels, samples);
        let arguments = SpmmKernel {
            matrix: self.sparse,
            input: input.address(0),
            output: output.address(0),
            rows: self.rows as i64,
            columns: self.columns as i64,
            channels: channels as i64,
            samples: samples as i64,
        };
        let items = samples.div_ceil(group) * self.rows * (channels / lanes);
        let kernel = self.cuda.kernel(Kernel::Spmm { lanes, samples: group });
        // SAFETY: both arrays are long enough, and a `Csr`'s indices lie within its columns.
        unsafe { self.cuda.driver().launch(&kernel.over(items, arguments)) }
    }

    pub(super) fn multiply_on_host(
        &self,
        samples: usize,
        channels: usize,
        input: &[f32],
        output: &mut [f32],
    ) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        let _range = profiled("spmm");
        let (input_size, output_size) = (self.columns * channels, self.rows * channels);
        let chunk = self.cuda.samples_in_workspace(input_size + output_size).min(samples);
        let mut x = DeviceArray::new(self.cuda.driver(), "the input", chunk * input_size)?;
        let mut y = DeviceArray::new(self.cuda.driver(), "the output", chunk * output_size)?;
        for (index, output) in output.chunks_mut(chunk * output_size).enumerate() {
            let samples = output.len() / output_size;
            x.upload(&input[index * chunk * input_size..][..samples * input_size])?;
            self.multiply(samples, channels, &x, &mut y)?;
            y.download(output)?;
        }
        Ok(())
    }
}
