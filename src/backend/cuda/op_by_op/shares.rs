//! Shares out a long sum among enough blocks to fill the GPU once. Each share gives a partial sum,
//! and a second launch adds those in order.

use monograph_codegen::QUAD;
use monograph_codegen::library::{PIECE_ROWS, THREADS};
use monograph_codegen::stages::{Backward, Product, Stage, Work};

use crate::plan::ops::Op;

#[derive(Clone, Copy, Default)]
pub(super) struct Shares {
    /// The blocks that cover the result.
    pub parts: usize,
    /// The partial sums.
    pub count: usize,
    /// The values in each partial sum of a gradient or of the loss.
    pub stride: usize,
    /// The values of scratch space that suffice for these samples, or for fewer.
    pub scratch: usize,
}

impl Shares {
    /// The GPU holds `blocks` of the stage's kernel at once.
    pub fn of(stage: &Stage, blocks: usize, samples: usize) -> Self {
        let pieces = |rows: usize| match stage.keeps_samples_apart() {
            true => samples * rows.div_ceil(PIECE_ROWS),
            false => (samples * rows).div_ceil(PIECE_ROWS),
        };
        let over_rows = |parts: usize, stride: usize, most: usize| {
            let count = (blocks / parts).clamp(1, most);
            Self { parts, count, stride, scratch: count * stride }
        };
        match stage.work {
            Work::Single(Op::Loss { prediction, .. }) => {
                over_rows(1, QUAD, (samples * prediction.rows).div_ceil(THREADS))
            }
            Work::Single(Op::BiasGradient { gradient, .. }) => {
                let quads = gradient.columns.div_ceil(QUAD);
                over_rows(quads.div_ceil(THREADS), QUAD * quads, pieces(gradient.rows))
            }
            Work::Single(_) => Self::default(),
            Work::Backward(backward @ Backward { piece, weight, input, .. }) => {
                let parts = weight.taps * piece.count(weight.inputs, weight.outputs);
                over_rows(parts, backward.partial_size(), pieces(input.rows))
            }
            Work::Product(product @ Product { piece, output, .. }) => {
                let parts = pieces(output.rows) * output.columns.div_ceil(piece.outputs);
                let most = product.most_shares();
                // Fewer samples may mean more shares, but never more blocks than the GPU holds.
                let scratch = if most > 1 { blocks * PIECE_ROWS * piece.outputs } else { 0 };
                Self { parts, count: (blocks / parts).clamp(1, most), stride: 0, scratch }
            }
        }
    }
}
