//! Loads `kernels.cu`, and mirrors its arguments.

use monograph::backend::cuda::codegen::Entry;
use monograph::backend::cuda::{Address, Driver, Loaded};
use monograph::{Error, Result};

use super::Element;

/// The kernels that run between the libraries' calls.
pub const KERNEL_SOURCE: &str = include_str!("kernels.cu");

pub const THREADS: usize = 256;

pub struct Kernels<D: Driver> {
    pub head: Loaded<D::Function>,
    pub adam: Loaded<D::Function>,
    float32: Passes<D>,
    float16: Passes<D>,
    _module: D::Module,
}

/// The kernels that go over activations.
pub struct Passes<D: Driver> {
    pub add_bias: Loaded<D::Function>,
    pub sum_nodes: Loaded<D::Function>,
    pub mask: Loaded<D::Function>,
}

impl<D: Driver> Kernels<D> {
    pub fn load(driver: &D) -> Result<Self> {
        let no_compiler =
            || Error::Device(driver.properties().missing_compiler.clone().unwrap_or_default());
        let module = driver.load(KERNEL_SOURCE)?.ok_or_else(no_compiler)?;
        let find = |name: &str, shared_bytes| {
            let name = format!("baseline_{name}");
            driver.function(&module, &Entry { name, threads: THREADS, shared_bytes })
        };
        let passes = |element: Element| -> Result<_> {
            let suffix = format!("{element:?}").to_lowercase();
            let sum_bytes = THREADS * element.per_vector() * size_of::<f32>();
            Ok(Passes {
                add_bias: find(&format!("add_bias_{suffix}"), 0)?,
                sum_nodes: find(&format!("sum_nodes_{suffix}"), 0)?,
                mask: find(&format!("mask_{suffix}"), sum_bytes)?,
            })
        };
        Ok(Self {
            head: find("head", 0)?,
            adam: find("adam", 0)?,
            float32: passes(Element::Float32)?,
            float16: passes(Element::Float16)?,
            _module: module,
        })
    }

    pub fn over(&self, element: Element) -> &Passes<D> {
        if element == Element::Float16 { &self.float16 } else { &self.float32 }
    }
}

#[repr(C)]
pub struct AddBias {
    pub values: Address,
    pub bias: Address,
    pub vectors: u32,
    pub row_vectors: u32,
    pub has_relu: u32,
}

#[repr(C)]
pub struct SumNodes {
    pub input: Address,
    pub output: Address,
    pub nodes: u32,
    pub samples: u32,
    pub row_vectors: u32,
    pub parts: u32,
    pub node_stride: u32,
    pub sample_stride: u32,
    pub scale: f32,
}

#[repr(C)]
pub struct Head {
    pub predictions: Address,
    pub bias: Address,
    pub targets: Address,
    pub terms: Address,
    pub samples: u32,
    pub loss_scale: f32,
}

#[repr(C)]
pub struct Mask {
    pub gradient: Address,
    pub activations: Address,
    pub sums: Address,
    pub errors: Address,
    pub weight: Address,
    pub rows: u32,
    pub row_vectors: u32,
    pub samples: u32,
    pub rows_to_next_sample: u32,
    pub scale: f32,
}

#[repr(C)]
pub struct Adam {
    pub parameters: Address,
    pub first_moment: Address,
    pub second_moment: Address,
    pub gradient: Address,
    pub halves: Address,
    pub count: u32,
    pub loss_scale: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    pub rate: f32,
    pub variance_correction: f32,
}
