//! The library calls as NVIDIA's documentation defines them, in plain loops on the host. Operands
//! come and go through the driver's copies, which the emulator checks for bounds.

use bytemuck::Pod;
use monograph::Result;
use monograph::backend::cuda::{Address, Driver, Precision};

use super::Element;
use super::library::{Algorithm, Call, Dense, Gemm, Libraries, Spmm};

pub struct HostLibraries<'a, D>(pub &'a D);

/// A batch of matrices, copied from the device.
struct Copied {
    place: Dense,
    values: Vec<f32>,
    /// Whether the leading dimension separates rows, as in a transposed or row-major matrix.
    is_flipped: bool,
}

impl Copied {
    fn at(&mut self, batch: usize, row: usize, column: usize) -> &mut f32 {
        let (inner, outer) = if self.is_flipped { (column, row) } else { (row, column) };
        &mut self.values[batch * self.place.stride + outer * self.place.leading + inner]
    }
}

impl<D: Driver> HostLibraries<'_, D> {
    /// # Safety
    /// The values are live memory. That goes for all functions here.
    unsafe fn read<T: Pod>(&self, address: Address, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        // SAFETY: the caller's promise.
        unsafe { self.0.download(address, bytemuck::cast_slice_mut(&mut values))? };
        Ok(values)
    }

    unsafe fn values(&self, address: Address, element: Element, count: usize) -> Result<Vec<f32>> {
        // SAFETY: the caller's promise.
        Ok(element.decode(&unsafe { self.read(address, count * element.bytes())? }))
    }

    unsafe fn dense(
        &self,
        place: Dense,
        [batches, rows, columns]: [usize; 3],
        is_flipped: bool,
    ) -> Result<Copied> {
        let (inner, outer) = if is_flipped { (columns, rows) } else { (rows, columns) };
        assert!(place.leading >= inner, "a leading dimension is too short");
        let count = (batches - 1) * place.stride + (outer - 1) * place.leading + inner;
        // SAFETY: the caller's promise.
        let values = unsafe { self.values(place.address, place.element, count)? };
        Ok(Copied { place, values, is_flipped })
    }

    /// Sets each value of a result from its batch, row and column.
    unsafe fn fill(
        &self,
        place: Dense,
        shape @ [batches, rows, columns]: [usize; 3],
        is_flipped: bool,
        mut value: impl FnMut(usize, usize, usize) -> f32,
    ) -> Result<()> {
        assert!(batches == 1 || place.stride >= rows * columns, "the results overlap");
        // SAFETY: the caller's promise.
        let mut result = unsafe { self.dense(place, shape, is_flipped)? };
        for index in 0..batches * rows * columns {
            let (batch, row, column) =
                (index / (rows * columns), index / columns % rows, index % columns);
            *result.at(batch, row, column) = value(batch, row, column);
        }
        // SAFETY: these values have just been read from there.
        unsafe { self.0.upload(place.address, &place.element.encode(&result.values)) }
    }

    unsafe fn spmm(&self, spmm: Spmm) -> Result<()> {
        let Spmm { a, b, c, columns, is_row_major, batches, .. } = spmm;
        let shape = [batches, a.rows, columns];
        // SAFETY: the caller's promise.
        unsafe {
            let offsets: Vec<i32> = self.read(a.offsets, a.rows + 1)?;
            let indices: Vec<i32> = self.read(a.indices, a.nonzeros)?;
            let values = self.values(a.values, a.element, a.nonzeros)?;
            let mut b = self.dense(b, shape, is_row_major)?;
            self.fill(c, shape, is_row_major, |batch, row, column| {
                let entries = offsets[row] as usize..offsets[row + 1] as usize;
                entries.map(|at| values[at] * *b.at(batch, indices[at] as usize, column)).sum()
            })
        }
    }
}

impl<D: Driver> Libraries for HostLibraries<'_, D> {
    unsafe fn gemm(&self, gemm: &Gemm) -> Result<()> {
        let &Gemm { m, n, k, batches, epilogue, .. } = gemm;
        assert!(epilogue.is_none() || batches == 1, "an epilogue takes one batch");
        let (input, output) = (gemm.a.element, gemm.c.element);
        let is_supported = gemm.b.element == input && [input, Element::Float32].contains(&output);
        assert!(is_supported, "cuBLAS has no product of these types");
        // SAFETY: the caller's promise.
        unsafe {
            let mut a = self.dense(gemm.a, [batches, m, k], gemm.transposes_a)?;
            let mut b = self.dense(gemm.b, [batches, k, n], gemm.transposes_b)?;
            if gemm.precision == Precision::Tf32 {
                let rounded = |value: f32| f32::from_bits((value.to_bits() + 0x1000) & !0x1fff);
                a.values.iter_mut().chain(&mut b.values).for_each(|value| *value = rounded(*value));
            }
            let bias = epilogue
                .map_or(Ok(vec![0.0; m]), |epilogue| self.values(epilogue.bias, output, m))?;
            let has_relu = epilogue.is_some_and(|epilogue| epilogue.has_relu);
            self.fill(gemm.c, [batches, m, n], false, |batch, row, column| {
                let term = |at| f64::from(*a.at(batch, row, at) * *b.at(batch, at, column));
                let value = (0..k).map(term).sum::<f64>() as f32 + bias[row];
                if has_relu && value < 0.0 { 0.0 } else { value }
            })
        }
    }

    unsafe fn prepare(&self, spmm: Spmm) -> Result<Call<'_>> {
        assert!(spmm.algorithm != Algorithm::Alg3 || spmm.batches == 1, "ALG3 takes no batches");
        assert_eq!([spmm.b.element, spmm.c.element], [spmm.a.element; 2]);
        // SAFETY: the caller's promise.
        Ok(Box::new(move || unsafe { self.spmm(spmm) }))
    }
}
