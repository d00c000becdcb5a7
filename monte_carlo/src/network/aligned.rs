//! Vectors of whole numbers, stored so that a site's sums take as few cache lines as they can.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// Eight lanes of 32 bits, or sixteen of 16.
pub type Vector = [i32; 8];

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([Vector; 2]);

#[derive(Clone, Debug, Default)]
pub(super) struct Aligned {
    lines: Vec<Line>,
    length: usize,
}

impl Aligned {
    pub fn zeroed(length: usize) -> Self {
        Self { lines: bytemuck::zeroed_vec(length.div_ceil(2)), length }
    }

    pub fn copy_of(vectors: &[Vector]) -> Self {
        let mut aligned = Self::zeroed(vectors.len());
        aligned.copy_from_slice(vectors);
        aligned
    }
}

impl Deref for Aligned {
    type Target = [Vector];

    #[inline(always)]
    fn deref(&self) -> &[Vector] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Vector] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}
