//! Arrays on the device in float32 or in float16, which the host sees as float32.

use half::f16;
use monograph::Result;
use monograph::backend::cuda::{Address, DeviceArray, Driver, Precision};

/// `CUDA_R_32F` or `CUDA_R_16F`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Float32,
    Float16,
}

impl Element {
    /// That of activations, their gradients, L̄, and the weights that multiply them.
    pub fn of(precision: Precision) -> Self {
        if precision == Precision::Float16 { Self::Float16 } else { Self::Float32 }
    }

    pub fn bytes(self) -> usize {
        if self == Self::Float16 { size_of::<f16>() } else { size_of::<f32>() }
    }

    /// The values in a vector: the 16 bytes that a thread of `kernels.cu` reads at once.
    pub fn per_vector(self) -> usize {
        16 / self.bytes()
    }

    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        let half = |&value: &f32| f16::from_f32(value).to_ne_bytes();
        match self {
            Self::Float32 => bytemuck::cast_slice(values).to_vec(),
            Self::Float16 => values.iter().flat_map(half).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        let half = |&bytes| f16::from_ne_bytes(bytes).to_f32();
        match self {
            Self::Float32 => bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect(),
            Self::Float16 => bytes.as_chunks().0.iter().map(half).collect(),
        }
    }
}

pub struct Array<'a, D: Driver> {
    pub element: Element,
    driver: &'a D,
    bytes: DeviceArray<D, u8>,
}

impl<'a, D: Driver> Array<'a, D> {
    pub fn new(driver: &'a D, element: Element, length: usize) -> Result<Self> {
        let bytes = DeviceArray::new(driver, "a baseline", length * element.bytes())?;
        Ok(Self { element, driver, bytes })
    }

    pub fn copy_of(driver: &'a D, element: Element, values: &[f32]) -> Result<Self> {
        let array = Self::new(driver, element, values.len())?;
        array.upload(values).map(|()| array)
    }

    pub fn length(&self) -> usize {
        self.bytes.length() / self.element.bytes()
    }

    pub fn address(&self, index: usize) -> Address {
        self.bytes.address(index * self.element.bytes())
    }

    /// Replaces all values. It takes no `&mut`, since a chain's calls write to shared arrays too.
    pub fn upload(&self, values: &[f32]) -> Result<()> {
        assert_eq!(values.len(), self.length());
        // SAFETY: the array has these bytes.
        unsafe { self.driver.upload(self.address(0), &self.element.encode(values)) }
    }

    pub fn download(&self) -> Result<Vec<f32>> {
        let mut bytes = vec![0; self.bytes.length()];
        self.bytes.download(&mut bytes).map(|()| self.element.decode(&bytes))
    }
}
