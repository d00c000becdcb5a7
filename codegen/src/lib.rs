//! Turns a plan into CUDA source.
//!
//! The kernels are written by hand, in `cuda/`. This crate chooses their template arguments, lays
//! out shared memory, and emits the calls. It serves the build script, NVRTC and the tests'
//! emulator alike, and needs no GPU.
//!
//! - [`fused`] makes one kernel of a whole plan, where a sample fits in shared memory.
//! - [`library`] lists the kernels that take their shapes at run time, and [`stages`] maps any
//!   plan onto them, or onto copies that are specialised to its shapes.
//! - [`blocks`] writes the expressions of a fixed block into a kernel for each pass.
//! - [`replicas`] fits the kernels of Monte Carlo to a local network.

pub mod arguments;
pub mod blocks;
pub mod fused;
pub mod library;
pub mod replicas;
pub mod segments;
pub mod stages;
mod stencil;
pub mod supports;

/// The name under which each file of `cuda/` is included, and its text.
pub const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
/// The values in a quad: the 16 bytes to which rows of activations and weights are padded.
pub const QUAD: usize = 4;
/// The threads in a warp.
pub const WARP: usize = 32;
/// The options that nvcc and NVRTC compile with, besides the architecture.
pub const COMPILER_OPTIONS: [&str; 2] = ["-std=c++17", "-lineinfo"];

/// The arithmetic of products. Weights, sums and the optimizer are always in float32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Float32, on the FMA units.
    #[default]
    Float32,
    /// Operands rounded to 10 bits of mantissa and sums in float32, on the tensor cores.
    Tf32,
    /// Operands in half precision and sums in float32, on the tensor cores. Training scales the
    /// loss to keep gradients in range, and skips a step in which they overflow.
    Float16,
}

impl Precision {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Float32, Self::Tf32, Self::Float16];

    /// Its name, as `--precision` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float32 => "float32",
            Self::Tf32 => "tf32",
            Self::Float16 => "float16",
        }
    }

    /// Whether a product with a matrix of this shape goes to the tensor cores. A thin one would
    /// leave most of their tile empty.
    fn uses_tensor_cores(self, inputs: usize, outputs: usize) -> bool {
        self != Self::Float32 && inputs.min(outputs) >= 8
    }
}

impl std::fmt::Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// What the generator needs to know of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The compute capability, as in 90 for 9.0.
    pub architecture: u32,
    /// The bytes of shared memory in a multiprocessor.
    pub shared_bytes: usize,
}

impl Target {
    /// The A100.
    pub const SM_80: Self = Self { architecture: 80, shared_bytes: 164 << 10 };
    /// The H100 and H200.
    pub const SM_90: Self = Self { architecture: 90, shared_bytes: 228 << 10 };
    /// The targets that are compiled ahead of time.
    pub const AHEAD_OF_TIME: [Self; 2] = [Self::SM_80, Self::SM_90];

    /// The most shared memory that each of `blocks` resident blocks can ask for. CUDA keeps one
    /// kilobyte of each block's for itself.
    pub fn shared_bytes_per_block(self, blocks: usize) -> usize {
        self.shared_bytes / blocks - 1024
    }
}

/// A `__global__` function, and the block that it must be launched with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its name, as profilers show it.
    pub name: String,
    /// The threads of a block.
    pub threads: usize,
    /// The bytes of dynamic shared memory.
    pub shared_bytes: usize,
}

impl Entry {
    /// The function's head. The compiler leaves registers for `blocks` resident blocks.
    fn declaration(&self, blocks: usize, parameter: &str) -> String {
        let Self { name, threads, .. } = self;
        let bounds = format!("__launch_bounds__({threads}, {blocks})");
        format!("extern \"C\" __global__ void {bounds}\n{name}(const {parameter})")
    }
}

/// The floats from one row to the next in shared memory: an odd number of quads, so that the
/// quads of eight rows in a column cover all 32 banks.
fn shared_stride(columns: usize) -> usize {
    QUAD * (columns.div_ceil(QUAD) | 1)
}

/// The floats of a matrix of weights in shared memory, where a spare quad follows each four rows.
fn skewed_size(inputs: usize, outputs: usize) -> usize {
    inputs * outputs.next_multiple_of(QUAD) + inputs.next_multiple_of(QUAD)
}
