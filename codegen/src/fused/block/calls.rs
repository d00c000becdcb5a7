//! Turns ops into calls. A sum over a result's rows moves into the epilogue of the op that makes the
//! result, where the values are still in registers.

use monograph_plan::ops::{Activation, Buffer, Epilogue, Op, Source, Weight};

use super::tiles::{Accumulator, Chooser, Tile};
use crate::QUAD;

pub(super) struct Call {
    pub op: Op,
    /// The register tile, unless a thread takes one quad in some rows.
    pub tile: Option<Tile>,
    /// For a gradient that no epilogue sums.
    pub accumulator: Option<Accumulator>,
    /// The gradients that its epilogue sums.
    pub sums: Vec<Op>,
    /// Whether its epilogue is all that needs its result.
    pub is_transient: bool,
    pub readout: Option<Readout>,
}

/// An op's part in a readout that starts in a product's epilogue; see `cuda/ops/tile_readout.cuh`.
#[derive(Clone, Copy)]
pub(super) enum Readout {
    /// The product, which leaves one sum for so many rows.
    Start { rows: usize, keeps_mask: bool },
    /// The sum of those sums.
    End { rows: usize },
    /// The gradient, under the mask that the product kept.
    Gradient,
}

impl Call {
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        [&self.op].into_iter().chain(&self.sums)
    }
}

/// The weight of a gradient that is cheap enough for an epilogue.
pub(super) fn summed_weight(op: &Op) -> Option<Weight> {
    match *op {
        Op::BiasGradient { bias, .. } => Some(bias),
        Op::WeightGradient { weight, window: None, .. } if weight.inputs <= QUAD => Some(weight),
        _ => None,
    }
}

pub(super) fn calls(ops: &[Op], tiles: &Chooser) -> Vec<Call> {
    let accumulators = tiles.accumulators(ops);
    let resident = accumulators.iter().flatten().filter(|sum| sum.is_resident);
    let mut registers = tiles.spare_registers - resident.map(|sum| sum.registers).sum::<usize>();
    let call = |(&op, accumulator): (&Op, _)| {
        let tile = match op {
            Op::Map { source: Source::Product { input, .. }, output, .. } => {
                Some(tiles.product(input.columns, output))
            }
            _ => None,
        };
        Call { op, tile, accumulator, sums: Vec::new(), is_transient: false, readout: None }
    };
    let mut calls: Vec<_> = ops.iter().zip(accumulators).map(call).collect();
    for position in 1..calls.len() {
        start_readout(&mut calls[position - 1..], tiles);
    }
    let mut position = 0;
    while position < calls.len() {
        take_sums(&mut calls, position, tiles, &mut registers);
        position += 1;
    }
    calls
}

/// For a product that is the first of `calls`, and a sum of its rows that is the second.
fn start_readout(calls: &mut [Call], tiles: &Chooser) -> Option<()> {
    let [product, sum, rest @ ..] = calls else { return None };
    let Op::Map { source: Source::SumRows { input: y, group, .. }, .. } = sum.op else {
        return None;
    };
    let tile = product.tile.clone().filter(|_| product.op.subject() == y)?;
    if tile.rows == 1 || !y.rows.is_multiple_of(tile.height) || !group.is_multiple_of(tile.height) {
        return None;
    }
    let gradient = rest.iter_mut().find(|call| touches(call, y));
    let keeps_mask = gradient.is_some();
    if let Some(gradient) = gradient {
        let masks = Epilogue { activation: Activation::ReluBackward, ..Epilogue::default() };
        let repeats = matches!(
            gradient.op,
            Op::Map { source: Source::RepeatRow { .. }, epilogue, output } if (epilogue, output) == (masks, y)
        );
        let mask_fits = QUAD * tile.rows * tile.quads <= u32::BITS as usize;
        if !repeats || !mask_fits || tiles.rounds(y, tile.height, tile.width) > 1 {
            return None;
        }
        (gradient.tile, gradient.readout) = (Some(tile.clone()), Some(Readout::Gradient));
    }
    product.is_transient = true;
    product.readout = Some(Readout::Start { rows: tile.rows, keeps_mask });
    sum.readout = Some(Readout::End { rows: tile.rows });
    Some(())
}

/// Gives a call the gradients that directly follow it, while the spare `registers` last.
fn take_sums(calls: &mut Vec<Call>, position: usize, tiles: &Chooser, registers: &mut usize) {
    let Op::Map { output, .. } = calls[position].op else { return };
    let quads = output.columns.div_ceil(QUAD);
    let (keeps_to_its_columns, own_quads) = match &calls[position].tile {
        Some(tile) => (quads <= tile.width, tile.quads),
        None => (tiles.threads.is_multiple_of(quads), 1),
    };
    while keeps_to_its_columns
        && let Some(&Call { op, accumulator: Some(ref sum), .. }) = calls.get(position + 1)
        && let Some(weight) =
            summed_weight(&op).filter(|_| op.subject() == output && sum.is_resident)
        && let Some(left) =
            (*registers + sum.registers).checked_sub(QUAD * weight.inputs * own_quads)
    {
        *registers = left;
        calls.remove(position + 1);
        calls[position].sums.push(op);
        calls[position].is_transient = !calls[position + 1..].iter().any(|it| touches(it, output));
    }
}

fn touches(call: &Call, buffer: Buffer) -> bool {
    call.op.buffers().any(|touched| touched == buffer)
}
