//! A kernel in which a block's threads carry a tile of samples through shared memory.
//!
//! `layout` chooses the block and places everything, `tiles` chooses the register tiles, `calls`
//! moves sums into epilogues, `sparse` declares the graph, and `emit` writes the calls.

mod calls;
mod emit;
mod layout;
mod sparse;
mod tiles;

use self::layout::SharedLayout;
use self::sparse::SparseMatrices;
use super::{Fused, Request};

pub(super) fn kernel(request: Request<'_>) -> Result<Fused, String> {
    let Request { plan, pass, target, precision, tuning, packing } = request;
    let layout = SharedLayout::choose(plan, pass, target, tuning)?;
    let tiles = tiles::Chooser::new(&layout, precision, tuning);
    let calls = calls::calls(pass.ops(plan), &tiles);
    let mut sparse = SparseMatrices::new(plan.supports());
    let statements = emit::statements(&calls, &layout, &tiles, packing, &mut sparse);
    let entry = request.entry(layout.threads, layout.size());
    let source = statements.kernel("fused.cuh", &entry, layout.blocks, "blockIdx.x * SAMPLES");
    let (samples, regions) = (layout.samples, layout.regions());
    Ok(Fused { entry, source, samples, regions, supports: sparse.supports })
}
