//! A trainer's weights and moments, and what happens to them between two batches.
#![allow(unsafe_code)]

use std::ops::Range;

use rayon::prelude::*;

use super::heavy::Heavy;
use super::kernels::{self, Lookahead, Matrix, MatrixMut, Transpose};
use super::memory::{Aligned, Shared};
use super::tile::Program;
use crate::Plan;
use crate::backend::{Optimizer, State, Step};
use crate::plan::Packing;
use crate::plan::ops::{Op, Source, Weight};

/// The values that one thread updates at a time. A small model is one piece, and wakes no thread.
const PIECE: usize = 8 << 10;
/// A piece of a heavy weight has a multiple of so many rows, which fill its register tiles.
const HEAVY_ROWS: usize = 6;

pub(super) struct Weights {
    pub packed: Aligned,
    /// By weight, `[tap, output, input]`: a backward product needs a weight's inputs along the
    /// lanes. Empty for those that no product takes transposed.
    pub transposed: Vec<Aligned>,
    /// The operands of the heavy weights' gradients.
    pub saved: Aligned,
    first_moment: Aligned,
    second_moment: Aligned,
    pieces: Vec<Piece>,
}

/// Packed values that one thread updates at a time.
struct Piece {
    values: Range<usize>,
    /// The heavy weight that they are whole rows of, with the first of those rows.
    heavy: Option<(Heavy, usize)>,
}

impl Weights {
    /// The packed vectors that this holds, with one that it needs while it is made.
    pub const COPIES: usize = 5;

    pub fn new(plan: &Plan, program: &Program<'_>, state: &State) -> Self {
        let packing = &program.packing;
        let [packed, first_moment, second_moment] =
            [&state.parameters, &state.first_moment, &state.second_moment]
                .map(|values| Aligned::copy_of(&packing.pack(values)));
        let mut sizes = vec![0; plan.weights().len()];
        for op in plan.training() {
            if let Op::Map { source: Source::Product { weight, transposed: true, .. }, .. } = *op
                && program.as_heavy(weight).is_none()
            {
                sizes[weight.id] = weight.taps * weight.outputs * packing.stride(weight.inputs);
            }
        }
        let transposed = sizes.into_iter().map(Aligned::zeroed).collect();
        let (saved, pieces) = (Aligned::zeroed(program.schedule.saved_values), pieces(program));
        Self { packed, transposed, saved, first_moment, second_moment, pieces }
    }

    pub fn state(&self, packing: &Packing) -> State {
        let [parameters, first_moment, second_moment] =
            [&self.packed, &self.first_moment, &self.second_moment]
                .map(|packed| packing.unpack(packed));
        State { parameters, first_moment, second_moment, loss_scale: Default::default() }
    }

    /// Brings the transposed weights up to date.
    pub fn transpose(&mut self, weights: &[Weight], program: &Program<'_>) {
        let packing = &program.packing;
        for (&weight, transposed) in weights.iter().zip(&mut self.transposed) {
            if transposed.is_empty() {
                continue;
            }
            let (from_stride, to_stride) =
                (packing.stride(weight.outputs), packing.stride(weight.inputs));
            let rows = (PIECE / to_stride).max(1).next_multiple_of(kernels::TRANSPOSE_BAND);
            let taps = self.packed[packing.offset(weight)..].chunks(weight.inputs * from_stride);
            for (values, to) in taps.zip(transposed.chunks_mut(weight.outputs * to_stride)) {
                let from = Matrix::new(values, weight.outputs, from_stride);
                to.par_chunks_mut(rows * to_stride).enumerate().for_each(|(piece, to)| {
                    let to = MatrixMut::new(to, weight.inputs, to_stride);
                    let (first_column, lookahead) = (piece * rows, &mut Lookahead::idle());
                    Transpose { from, first_column, to, lookahead }.run(program.instructions);
                });
            }
        }
    }

    /// Sums the shards' `gradients` in order, applies the sum, and leaves them zero.
    pub fn update(
        &mut self,
        program: &Program<'_>,
        optimizer: Optimizer,
        step: Step,
        batch_size: usize,
        gradients: &mut [f32],
    ) {
        let (cpu, size) = (program.instructions, program.packing.trainable());
        let (shards, gradients) = (gradients.len() / size, Shared::new(gradients));
        let state = [&mut self.packed, &mut self.first_moment, &mut self.second_moment];
        let state = state.map(|values| Shared::new(values));
        self.pieces.par_iter().for_each(|Piece { values, heavy }| {
            // SAFETY: pieces do not overlap, and each takes its part of a vector or a shard once.
            let take = |vector, start: usize| unsafe {
                Shared::write(vector, start + values.start..start + values.end)
            };
            let gradient = take(gradients, 0);
            match *heavy {
                Some((heavy, row)) => {
                    cpu.run(heavy.gradient(&self.saved, batch_size, row, gradient))
                }
                None => (1..shards).for_each(|shard| {
                    cpu.run(kernels::Drain { from: take(gradients, shard * size), to: gradient });
                }),
            }
            let [weights, first_moment, second_moment] = state.map(|vector| take(vector, 0));
            cpu.run(kernels::Update {
                optimizer,
                step,
                gradient,
                weights,
                first_moment,
                second_moment,
            });
        });
    }
}

fn pieces(program: &Program<'_>) -> Vec<Piece> {
    let (packing, mut heavy) = (&program.packing, program.schedule.heavy.clone());
    heavy.sort_by_key(|heavy| packing.offset(heavy.weight));
    let cut = |whole: Range<usize>, size: usize| {
        whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
    };
    let light = |whole| cut(whole, PIECE).map(|values| Piece { values, heavy: None });
    let (mut pieces, mut done) = (Vec::new(), 0);
    for heavy in heavy {
        let (start, stride) = (packing.offset(heavy.weight), packing.stride(heavy.weight.outputs));
        pieces.extend(light(done..start));
        done = start + heavy.weight.inputs * stride;
        let rows = (PIECE / stride / HEAVY_ROWS).max(1) * HEAVY_ROWS;
        pieces.extend(
            cut(start..done, rows * stride).map(|values| Piece {
                heavy: Some((heavy, (values.start - start) / stride)),
                values,
            }),
        );
    }
    pieces.extend(light(done..packing.trainable()));
    pieces
}
