//! A fixed block on a device.

use rayon::prelude::*;

use super::shapes::check_length;
use crate::plan::block::{Block, Program, Shape, Topology};
use crate::{Error, Result};

/// The rows and samples that a transpose moves at a time.
const TRANSPOSE_BAND: usize = 64;

/// The numbers that a fixed block computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// float32.
    F32,
    /// float64.
    F64,
}

/// A fixed block, and what it runs on.
#[derive(Clone, Copy, Debug)]
pub struct BlockJob<'a> {
    /// The block.
    pub block: &'a Block,
    /// Its vertices, edges and graphs.
    pub topology: &'a Topology,
    /// How many samples run side by side.
    pub samples: usize,
    /// The numbers that it computes with.
    pub scalar: Scalar,
}

/// A runner's own copy of its job.
pub(super) struct OwnedJob {
    block: Block,
    topology: Topology,
    samples: usize,
    scalar: Scalar,
}

/// A fixed block with its attributes, which stay on the device. They start as zeros.
///
/// An attribute's values are `[sample, row]`, or `[row]` if the samples share it.
pub trait Runner: Send {
    /// Sets an attribute.
    fn write(&mut self, name: &str, values: &[f64]) -> Result<()>;

    /// Applies the block once.
    fn run(&mut self) -> Result<()>;

    /// An attribute's values.
    fn read(&self, name: &str) -> Result<Vec<f64>>;
}

impl OwnedJob {
    pub fn get(&self) -> BlockJob<'_> {
        let Self { ref block, ref topology, samples, scalar } = *self;
        BlockJob { block, topology, samples, scalar }
    }
}

impl BlockJob<'_> {
    pub(super) fn owned(self) -> OwnedJob {
        let Self { block, topology, samples, scalar } = self;
        OwnedJob { block: block.clone(), topology: topology.clone(), samples, scalar }
    }

    pub(super) fn compile(&self) -> Result<Program> {
        if self.samples == 0 {
            return Err(Error::Invalid("a block needs at least one sample".to_owned()));
        }
        Ok(Program::new(self.block)?)
    }

    /// The rows of a slot, and the values in each.
    pub(super) fn extent(&self, shape: Shape) -> [usize; 2] {
        [self.topology.rows(shape.domain), shape.width(self.samples)]
    }

    /// The values in a slot.
    pub(super) fn length(&self, shape: Shape) -> usize {
        let [rows, width] = self.extent(shape);
        rows.saturating_mul(width)
    }

    /// An attribute's slot and its extent. `given` counts values that are to fill it.
    pub(super) fn locate(&self, name: &str, given: Option<usize>) -> Result<(usize, [usize; 2])> {
        let missing = || Error::Invalid(format!("the block has no attribute `{name}`"));
        let slot = self.block.find(name).ok_or_else(missing)?;
        let shape = self.block.attributes()[slot].shape;
        if let Some(given) = given {
            check_length(&format!("values for `{name}`"), given, self.length(shape))?;
        }
        Ok((slot, self.extent(shape)))
    }
}

/// Sets `to` to the transpose of `from`, which has `rows` rows. Devices keep a row's samples side by
/// side, so that one load of an edge serves them all.
pub(super) fn transpose<From: Copy + Sync, To: Send>(
    from: &[From],
    rows: usize,
    to: &mut [To],
    convert: impl Fn(From) -> To + Sync,
) {
    let Some(columns) = from.len().checked_div(rows).filter(|&columns| columns > 0) else { return };
    let band = |(index, to): (usize, &mut [To])| {
        for first in (0..rows).step_by(TRANSPOSE_BAND) {
            for (column, to) in (index * TRANSPOSE_BAND..).zip(to.chunks_mut(rows)) {
                for (row, to) in (first..).zip(&mut to[first..rows.min(first + TRANSPOSE_BAND)]) {
                    *to = convert(from[row * columns + column]);
                }
            }
        }
    };
    to.par_chunks_mut(TRANSPOSE_BAND * rows).with_min_len(4).enumerate().for_each(band);
}
