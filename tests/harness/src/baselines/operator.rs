//! L̄ on the device, as the libraries take it.

use monograph::backend::cuda::{Address, DeviceArray, Driver};
use monograph::{Csr, Result};

use super::library::Sparse;
use super::{Array, Element, Job};

pub struct Operator<'a, D: Driver> {
    pub place: Place,
    _indices: Vec<DeviceArray<D, u32>>,
    _values: Vec<Array<'a, D>>,
}

#[derive(Clone)]
pub enum Place {
    /// Row-major.
    Dense(Address),
    /// L̄, and for training its transpose, since cuSPARSE is much slower when it transposes.
    Sparse(Vec<Sparse>),
}

impl<'a, D: Driver> Operator<'a, D> {
    pub fn new(driver: &'a D, job: Job<'_>, is_dense: bool) -> Result<Self> {
        let (matrix, element) = (job.matrix, Element::of(job.precision));
        let (rows, mut index_arrays, mut value_arrays) = (matrix.rows(), Vec::new(), Vec::new());
        let mut indices = |words: &[u32]| -> Result<Address> {
            Ok(index_arrays.push_mut(DeviceArray::copy_of(driver, "the matrix", words)?).address(0))
        };
        let mut values = |values: &[f32]| -> Result<Address> {
            Ok(value_arrays.push_mut(Array::copy_of(driver, element, values)?).address(0))
        };
        let place = if is_dense {
            let mut dense = vec![0.0; rows * rows];
            for (row, column, value) in matrix.entries() {
                dense[row as usize * rows + column as usize] = value as f32;
            }
            Place::Dense(values(&dense)?)
        } else {
            let transposed = job.step.map(|_| matrix.transposed());
            let sparse = |matrix: &Csr| {
                Ok(Sparse {
                    rows,
                    nonzeros: matrix.nonzeros(),
                    offsets: indices(matrix.offsets())?,
                    indices: indices(matrix.indices())?,
                    values: values(&Vec::from_iter(matrix.values().iter().map(|&a| a as f32)))?,
                    element,
                })
            };
            Place::Sparse(
                [matrix].into_iter().chain(&transposed).map(sparse).collect::<Result<_>>()?,
            )
        };
        Ok(Self { place, _indices: index_arrays, _values: value_arrays })
    }
}
