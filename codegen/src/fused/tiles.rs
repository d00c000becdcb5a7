//! Chooses each op's register tile, by counting the cycles of the busiest warp.
//!
//! A large tile loads less for each FMA, but may leave warps without work.

use monograph_plan::ops::{Buffer, Op, Source, Weight};

use super::Tuning;
use super::layout::Layout;
use crate::{Precision, QUAD, WARP};

/// What a warp's load of quads costs, in FMAs: the four schedulers share one shared memory.
const LOAD: usize = 4;
/// The registers that a thread needs for a product's tile of up to 8 × 4, and for addresses.
const WORKING_REGISTERS: usize = 140;
/// What a larger tile needs on top of that.
const LARGE_TILE_REGISTERS: usize = 64;

pub(super) struct Chooser {
    samples: usize,
    threads: usize,
    /// For each thread's weight gradients.
    spare_registers: usize,
    pub precision: Precision,
    forced: Option<(usize, usize)>,
}

/// How the gradient of a weight or a bias is summed.
pub(super) struct Accumulator {
    /// Its type in `cuda/`.
    pub instance: String,
    /// How many times the block's threads are needed to cover the weight.
    pub rounds: usize,
    /// Whether the sums stay in registers from one tile to the next, or go to global memory.
    pub is_resident: bool,
    registers: usize,
}

impl Chooser {
    pub fn new(layout: &Layout, precision: Precision, tuning: Tuning) -> Self {
        let registers = ((64 << 10) / (layout.threads * layout.blocks)).min(255);
        let is_large = tuning.register_tile.is_some_and(|(rows, columns)| rows * columns > 32);
        let working = WORKING_REGISTERS + if is_large { LARGE_TILE_REGISTERS } else { 0 };
        Self {
            samples: layout.samples,
            threads: layout.threads,
            spare_registers: registers.saturating_sub(working),
            precision,
            forced: tuning.register_tile,
        }
    }

    /// The rows and samples that a thread of `map` takes at once: up to eight quads, and as many
    /// as leave work for every thread. Samples come first, since they share a sparse row.
    pub fn group(&self, source: Option<Source>, output: Buffer) -> (usize, usize) {
        let items = self.samples * output.rows * output.columns.div_ceil(QUAD);
        let is_long = matches!(source, Some(Source::SumRows { .. }));
        let most = if is_long { 1 } else { (items / self.threads).clamp(1, 8) };
        let samples = largest_divisor(self.samples, most);
        (largest_divisor(output.rows, (most / samples).min(4)), samples)
    }

    /// The tile of a product over `depth` terms. Unless one is forced, it holds at most 32 values.
    pub fn product(&self, depth: usize, output: Buffer) -> String {
        let (rows, quads) = (self.samples * output.rows, output.columns.div_ceil(QUAD));
        let rounds = |height: usize, width: usize| {
            (rows.div_ceil(height) * quads.div_ceil(width)).div_ceil(self.threads / WARP)
        };
        let forced = self.forced.filter(|(height, width)| {
            depth > QUAD
                && output.columns >= *width
                && rows * output.columns >= WARP * height * width
        });
        if self.precision.uses_tensor_cores(depth, output.columns) {
            let cost = |&height: &usize| rounds(8 * height, 8) * (height + QUAD);
            let best = [2, 4].into_iter().min_by_key(cost).expect("there are tiles");
            return format!(
                "TensorTile<{:?}, {}, 2>",
                self.precision,
                forced.map_or(best, |(height, _)| height)
            );
        }
        let lanes = |width: usize| quads.div_ceil(width).next_power_of_two().min(8);
        let cost = |&(height, width): &(usize, usize)| {
            let step = 16 * height * width + LOAD * (height + QUAD * width);
            rounds(height * WARP / lanes(width), width * lanes(width)) * step
        };
        let tiles = [(1, 1), (2, 1), (4, 1), (8, 1)];
        let best = tiles.into_iter().min_by_key(cost).expect("there are tiles");
        let (height, width) = forced.map_or(best, |(height, columns)| (height, columns / QUAD));
        format!("FmaTile<{height}, {width}, {}>", lanes(width))
    }

    /// The runs into which a weight's gradient cuts the rows of a tile.
    pub fn runs(&self, weight: Weight) -> usize {
        if weight.taps > 1 { largest_divisor(self.samples, 4) } else { 1 }
    }

    /// For each op, its accumulator if it has one. Tiles shrink until all sums fit in registers.
    /// Where even small ones do not, the sums that fit first stay.
    pub fn accumulators(&self, ops: &[Op]) -> Vec<Option<Accumulator>> {
        let with_tiles = |quads| ops.iter().map(move |op| self.accumulator(op, quads));
        let fits = |&quads: &usize| {
            with_tiles(quads).flatten().map(|sum| sum.registers).sum::<usize>()
                <= self.spare_registers
        };
        let mut accumulators: Vec<_> =
            with_tiles([4, 2, 1].into_iter().find(fits).unwrap_or(2)).collect();
        let mut by_size: Vec<_> = accumulators.iter_mut().flatten().collect();
        by_size.sort_by_key(|sum| sum.registers);
        let mut used = 0;
        for sum in by_size {
            used += sum.registers;
            sum.is_resident = used <= self.spare_registers;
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
            return (
                format!("TensorGradientTile<{:?}, 2>", self.precision),
                teams(8, 8) * WARP,
                32,
            );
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
