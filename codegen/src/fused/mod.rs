//! Generates one persistent kernel for a whole training step, or for inference.
//!
//! In a `block` kernel, a block's threads share a tile of samples in shared memory. In a `warp`
//! kernel, which needs float16 and a small graph, each warp holds one sample in its registers.

mod block;
mod source;
mod warp;

use std::ops::Range;

pub use monograph_plan::ops::Pass;
use monograph_plan::{Packing, Plan};

use crate::supports::Supports;
use crate::{Entry, Precision, QUAD, Target, WARP};

/// Past this, the code outgrows the instruction caches, and NVRTC takes half a minute or more.
const MAX_OPS: usize = 150;
/// Past this, the blocks' partial gradients outgrow L2, and cost more than fusion saves.
const MAX_WEIGHTS: usize = 1 << 17;

/// Choices that the generator makes by itself where they are `None`. Setting the samples or the
/// register tile rules out a warp for each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// The samples that a block carries through the plan at a time, from 1 to 256.
    pub samples: Option<usize>,
    /// The threads of a block: a multiple of 32, up to 1024.
    pub threads: Option<usize>,
    /// The rows (2, 4, 8 or 16) and columns (4 or 8) of a product that a thread holds. Thin
    /// products keep their own tile.
    pub register_tile: Option<(usize, usize)>,
}

impl Tuning {
    fn is_valid(self) -> bool {
        self.samples.is_none_or(|samples| (1..=256).contains(&samples))
            && self.threads.is_none_or(|n| (WARP..=1024).contains(&n) && n.is_multiple_of(WARP))
            && self.register_tile.is_none_or(|tile| matches!(tile, (2 | 4 | 8 | 16, 4 | 8)))
    }
}

/// A part of shared memory. Those that are not alive together may overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its name in the source.
    pub name: String,
    /// Its shape, in words.
    pub shape: String,
    /// Where it lies.
    pub bytes: Range<usize>,
}

impl Region {
    fn new(name: &str, shape: String, floats: Range<usize>) -> Self {
        let bytes = floats.start * size_of::<f32>()..floats.end * size_of::<f32>();
        Self { name: name.to_owned(), shape, bytes }
    }
}

/// What either generator is asked for.
#[derive(Clone, Copy)]
struct Request<'a> {
    plan: &'a Plan,
    pass: Pass,
    packing: &'a Packing,
    target: Target,
    precision: Precision,
    tuning: Tuning,
}

impl Request<'_> {
    fn entry(self, threads: usize, shared_floats: usize) -> Entry {
        let name = match self.pass {
            Pass::Training => format!("fused_training_{}", self.precision),
            Pass::Inference => format!("fused_inference_{}", self.precision),
        };
        Entry { name, threads, shared_bytes: shared_floats * size_of::<f32>() }
    }
}

/// A generated kernel.
#[derive(Clone, Debug)]
pub struct Fused {
    /// Its name and block.
    pub entry: Entry,
    /// Its CUDA source, which includes [`HEADERS`](crate::HEADERS).
    pub source: String,
    /// The samples that a block takes at a time.
    pub samples: usize,
    /// What lies where in shared memory.
    pub regions: Vec<Region>,
    /// The plan's sparse matrices, as the kernel reads them.
    pub supports: Supports,
}

impl Fused {
    /// Generates the kernel, or says why the plan must run op by op.
    ///
    /// The source depends on the shapes, and on what is regular about the graph. The edges
    /// themselves are data.
    pub fn new(
        plan: &Plan,
        pass: Pass,
        target: Target,
        precision: Precision,
        tuning: Tuning,
    ) -> Result<Self, String> {
        let (ops, packing) = (pass.ops(plan), Packing::new(plan, QUAD));
        if !tuning.is_valid() {
            return Err(format!("{tuning:?} is out of range"));
        }
        if ops.len() > MAX_OPS {
            return Err(format!("its {} ops are past the limit of {MAX_OPS}", ops.len()));
        }
        if packing.size() > MAX_WEIGHTS {
            let weights = packing.size();
            return Err(format!("its {weights} weights are past the limit of {MAX_WEIGHTS}"));
        }
        let request = Request { plan, pass, packing: &packing, target, precision, tuning };
        warp::kernel(request).map_or_else(|| block::kernel(request), Ok)
    }
}
