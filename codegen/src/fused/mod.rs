//! Generates one persistent kernel for a whole training step, or for inference.
//!
//! `layout` chooses the block and places everything in shared memory, `tiles` chooses the register
//! tiles, and `emit` writes the calls.

mod emit;
mod layout;
mod tiles;

pub use layout::Region;
use monograph_plan::ops::Op;
use monograph_plan::{Packing, Plan};

use self::layout::Layout;
use crate::supports::Supports;
use crate::{Entry, Precision, QUAD, Target, WARP};

/// Past this, the code outgrows the instruction caches, and NVRTC takes half a minute or more.
const MAX_OPS: usize = 150;
/// Past this, the blocks' partial gradients outgrow L2, and cost more than fusion saves.
const MAX_WEIGHTS: usize = 1 << 17;

/// Which ops of a plan to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// [`Plan::training`].
    Training,
    /// [`Plan::inference`].
    Inference,
}

impl Pass {
    /// The ops.
    pub fn ops(self, plan: &Plan) -> &[Op] {
        match self {
            Self::Training => plan.training(),
            Self::Inference => plan.inference(),
        }
    }
}

/// Choices that the generator makes by itself where they are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// The samples that a block carries through the plan at a time, from 1 to 256.
    pub samples: Option<usize>,
    /// The threads of a block: a multiple of 32, up to 1024.
    pub threads: Option<usize>,
    /// The rows (2, 4, 8 or 16) and columns (4 or 8) of a product that a thread holds. Thin
    /// products keep their own tile, and the tensor cores' is always 8 wide.
    pub register_tile: Option<(usize, usize)>,
}

impl Tuning {
    fn is_valid(self) -> bool {
        self.samples.is_none_or(|samples| (1..=256).contains(&samples))
            && self.threads.is_none_or(|n| (WARP..=1024).contains(&n) && n.is_multiple_of(WARP))
            && self.register_tile.is_none_or(|tile| matches!(tile, (2 | 4 | 8 | 16, 4 | 8)))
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
    /// The source depends on the shapes, and on whether the graph's degrees and weights are
    /// uniform. The edges themselves are data.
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
        let layout = Layout::choose(plan, pass, target, tuning)?;
        let name = match pass {
            Pass::Training => format!("fused_training_{precision}"),
            Pass::Inference => format!("fused_inference_{precision}"),
        };
        let entry = Entry { name, threads: layout.threads, shared_bytes: layout.bytes() };
        let supports = Supports::narrow(plan.supports());
        let tiles = tiles::Chooser::new(&layout, precision, tuning);
        let source = emit::kernel(&entry, ops, &layout, &tiles, &packing, &supports);
        Ok(Self { entry, source, samples: layout.samples, regions: layout.regions(), supports })
    }
}
