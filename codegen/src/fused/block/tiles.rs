//! Chooses each op's register tile, by counting the cycles of the busiest warp.
//!
//! A large tile loads less for each FMA, but may leave warps without work.

use monograph_plan::ops::{Buffer, Op, Source, Weight};

use super::layout::SharedLayout;
use crate::fused::Tuning;
use crate::{Precision, QUAD, WARP};

/// What a warp's load of quads costs, in FMAs: the four schedulers share one shared memory.
const LOAD: usize = 4;
/// The registers that a thread needs for a tile of 16, 32 or more values, and for addresses.
const WORKING_REGISTERS: [usize; 3] = [56, 136, 200];

pub(super) struct Chooser {
    samples: usize,
    pub threads: usize,
    /// The most quads of a result that a thread holds, unless a tile is forced.
    most_quads: usize,
    /// For each thread's weight gradients.
    pub spare_registers: usize,
    pub precision: Precision,
    forced: Option<(usize, usize)>,
}

/// The part of a product that a warp holds.
#[derive(Clone)]
pub(super) struct Tile {
    /// Its type in `cuda/`.
    pub instance: String,
    /// The rows and the quads of one thread.
    pub rows: usize,
    pub quads: usize,
    /// The rows and the quads of the warp.
    pub height: usize,
    pub width: usize,
}

/// How the gradient of a weight or a bias is summed.
pub(super) struct Accumulator {
    /// Its type in `cuda/`.
    pub instance: String,
    /// How many times the block's threads are needed to cover the weight.
    pub rounds: usize,
    /// Whether the sums stay in registers from one tile to the next, or go to global memory.
    pub is_resident: bool,
    pub registers: usize,
}

impl Chooser {
    pub fn new(layout: &SharedLayout, precision: Precision, tuning: Tuning) -> Self {
        let registers = ((64 << 10) / (layout.threads * layout.blocks)).min(255);
        // With 16 warps on a multiprocessor, each has half the registers.
        let most_quads = if registers <= 128 { 4 } else { 8 };
        let quads = tuning.register_tile.map_or(0, |(rows, columns)| rows * columns / QUAD);
        let working = WORKING_REGISTERS[(quads.max(most_quads) / 8).min(2)];
        Self {
            samples: layout.samples,
            threads: layout.threads,
            most_quads,
            spare_registers: registers.saturating_sub(working),
            precision,
            forced: tuning.register_tile,
        }
    }

    /// The quads that a thread of `map` takes at once: as many as leave work for every thread.
    pub fn quads_at_once(&self, output: Buffer) -> usize {
        let items = self.samples * output.rows * output.columns.div_ceil(QUAD);
        (items / self.threads).clamp(1, self.most_quads)
    }

    /// Those quads, as rows and samples. Samples come first, since they share a sparse row.
    pub fn group(&self, source: Option<Source>, output: Buffer) -> (usize, usize) {
        let is_long = matches!(source, Some(Source::SumRows { .. }));
        let most = if is_long { 1 } else { self.quads_at_once(output) };
        let samples = largest_divisor(self.samples, most);
        (largest_divisor(output.rows, (most / samples).min(4)), samples)
    }

    /// The most tiles of `height` rows and `width` quads that any warp takes.
    pub fn rounds(&self, output: Buffer, height: usize, width: usize) -> usize {
        let tiles =
            (self.samples * output.rows).div_ceil(height) * output.columns.div_ceil(QUAD * width);
        tiles.div_ceil(self.threads / WARP)
    }

    /// The tile of a product over `depth` terms.
    pub fn product(&self, depth: usize, output: Buffer) -> Tile {
        let on_tensor_cores = self.precision.uses_tensor_cores(depth, output.columns);
        let tile = |(rows, quads): (usize, usize)| {
            let (instance, lanes) = if on_tensor_cores {
                (format!("TensorTile<{:?}, {rows}, {quads}>", self.precision), 4)
            } else {
                let lanes = output.columns.div_ceil(QUAD * quads).next_power_of_two().min(8);
                (format!("FmaTile<{rows}, {quads}, {lanes}>"), lanes)
            };
            Tile { instance, rows, quads, height: rows * WARP / lanes, width: quads * lanes }
        };
        if let Some((rows, columns)) = self.forced
            && depth > QUAD
            && output.columns >= columns
            && self.samples * output.elements() >= WARP * rows * columns
        {
            return tile((rows, columns / QUAD));
        }
        let cost = |&Tile { rows, quads, height, width, .. }: &Tile| {
            let step = match on_tensor_cores {
                true => 4 * rows * quads + LOAD * (rows + QUAD),
                false => 16 * rows * quads + LOAD * (rows + QUAD * quads),
            };
            self.rounds(output, height, width) * step
        };
        let shapes = match on_tensor_cores {
            true => [(2, 1), (2, 2), (4, 1), (4, 2)],
            false => [(1, 1), (2, 1), (4, 1), (8, 1)],
        };
        let shapes = shapes.into_iter().filter(|(rows, quads)| rows * quads <= self.most_quads);
        shapes.map(tile).min_by_key(cost).expect("the smallest tile always remains")
    }

    /// The runs into which a weight's gradient cuts the rows of a tile.
    pub fn runs(&self, weight: Weight) -> usize {
        if weight.taps > 1 { largest_divisor(self.samples, 4) } else { 1 }
    }

    /// For each op, its accumulator if it has one. Tiles shrink until all sums fit in registers.
    /// Where even small ones do not, the sums that fit first stay.
    pub fn accumulators(&self, ops: &[Op]) -> Vec<Option<Accumulator>> {
        let spare = self.spare_registers;
        let with_tiles = |quads| ops.iter().map(move |op| self.accumulator(op, quads));
        let fits = |&quads: &usize| {
            // The largest tile also loads the most operands at once.
            let operands = if quads == 4 { 2 * QUAD } else { 0 };
            with_tiles(quads).flatten().map(|sum| sum.registers).sum::<usize>() + operands <= spare
        };
        let mut accumulators: Vec<_> =
            with_tiles([4, 2, 1].into_iter().find(fits).unwrap_or(2)).collect();
        let mut by_size: Vec<_> = accumulators.iter_mut().flatten().collect();
        by_size.sort_by_key(|sum| sum.registers);
        let mut used = 0;
        for sum in by_size {
            used += sum.registers;
            sum.is_resident = used <= spare;
        }
        accumulators
    }

    fn accumulator(&self, op: &Op, most_quads: usize) -> Option<Accumulator> {
        let (instance, parts, registers) = match *op {
            Op::BiasGradient { bias, .. } => {
                ("BiasGradient".to_owned(), bias.outputs.div_ceil(QUAD), QUAD)
            }
            Op::WeightGradient { weight, gradient, .. } => {
                let (tile, parts, registers) = self.gradient_tile(weight, gradient, most_quads);
                (format!("WeightGradient<{tile}>"), parts, registers)
            }
            _ => return None,
        };
        let rounds = parts.div_ceil(self.threads);
        Some(Accumulator { instance, rounds, is_resident: false, registers: rounds * registers })
    }

    /// The tile, the threads that cover the weight with it, and the registers of each.
    fn gradient_tile(
        &self,
        weight: Weight,
        gradient: Buffer,
        most_quads: usize,
    ) -> (String, usize, usize) {
        let teams = |height: usize, width: usize| {
            (weight.taps * weight.inputs.div_ceil(QUAD)).div_ceil(height)
                * weight.outputs.div_ceil(QUAD * width)
        };
        if self.precision.uses_tensor_cores(weight.inputs, weight.outputs) {
            let quads = if weight.outputs > 16 && most_quads > 1 { 2 } else { 1 };
            let tile = format!("TensorGradientTile<{:?}, {quads}>", self.precision);
            return (tile, teams(8, QUAD * quads) * WARP, QUAD * QUAD * quads);
        }
        let rows = self.samples / self.runs(weight) * gradient.rows;
        let inputs = weight.inputs.min(QUAD);
        let cost = |&(height, width): &(usize, usize)| {
            let teams = teams(height, width);
            let steps = rows.div_ceil((self.threads / teams).max(1));
            let step = QUAD * inputs * height * width + LOAD * (height + width);
            teams.div_ceil(self.threads) * steps * step
        };
        let tiles = [(1, 1), (2, 1), (2, 2)].into_iter().filter(|(h, w)| h * w <= most_quads);
        let (height, width) = tiles.min_by_key(cost).expect("the smallest tile always remains");
        let tile = format!("FmaGradientTile<{height}, {width}>");
        (tile, teams(height, width), QUAD * inputs * height * width)
    }
}

fn largest_divisor(of: usize, most: usize) -> usize {
    (1..=most).rev().find(|&divisor| of.is_multiple_of(divisor)).unwrap_or(1)
}
