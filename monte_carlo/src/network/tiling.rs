//! Cuts a large cell into regions that cannot interact.
//!
//! A tile is a box of cells. Moves take place in its core, and its rim holds every site that they read or
//! change. Tiles do not overlap, so each can be copied into a core's cache and worked on alone. The grid
//! of tiles starts at a random cell each time, which gives every site its turn.

use std::array::from_fn;

/// The grid of tiles. An axis that is not cut has one tile with no rim, which wraps around.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The whole box, in cells.
    pub repeats: [usize; 3],
    /// A tile, with its rim.
    pub tile: [usize; 3],
    /// The cells of the rim, on each side.
    pub rim: [usize; 3],
    /// The sites of a cell.
    pub basis: usize,
}

impl Tiling {
    /// `reach` is the farthest that a move acts, and a core should have about `sites`.
    pub(super) fn new(repeats: [usize; 3], reach: [usize; 3], basis: usize, sites: usize) -> Self {
        let mut tiling = Self { repeats, tile: repeats, rim: [0; 3], basis };
        let mut axes = [0, 1, 2];
        axes.sort_by_key(|&axis| repeats[axis]);
        // What a short axis lacks, the longer ones make up for.
        let mut cells = sites as f64 / basis as f64;
        for (done, axis) in axes.into_iter().enumerate() {
            let core = cells.powf(1.0 / (3 - done) as f64).max(reach[axis].max(2) as f64);
            let side = core + 2.0 * reach[axis] as f64;
            let tiles = (repeats[axis] as f64 / side).round() as usize;
            if tiles > 1 && repeats[axis] / tiles >= 2 * reach[axis] + 2 {
                // Cells that no tile covers have their turn when the grid starts elsewhere.
                tiling.tile[axis] = (repeats[axis] / tiles).min(side.round() as usize);
                tiling.rim[axis] = reach[axis];
            }
            cells /= tiling.core()[axis] as f64;
        }
        tiling
    }

    /// The tiles along each axis.
    pub fn grid(&self) -> [usize; 3] {
        from_fn(|axis| self.repeats[axis] / self.tile[axis])
    }

    /// Whether the cell is one tile.
    pub fn is_whole(&self) -> bool {
        self.tile == self.repeats
    }

    /// The sites of a tile, which are numbered as those of the whole box are.
    pub fn tile_sites(&self) -> usize {
        self.basis * self.tile.iter().product::<usize>()
    }

    /// The sites of a tile's core.
    pub fn core_sites(&self) -> Vec<u32> {
        let [a, b, _] = self.tile;
        let is_in_core = |site: &usize| {
            let cell = site / self.basis;
            let point = [cell % a, cell / a % b, cell / (a * b)];
            (0..3).all(|it| (self.rim[it]..self.tile[it] - self.rim[it]).contains(&point[it]))
        };
        (0..self.tile_sites()).filter(is_in_core).map(|site| site as u32).collect()
    }

    /// Where the grid starts, given random bits.
    pub fn origin(&self, seed: u64) -> [usize; 3] {
        from_fn(|axis| {
            (crate::derived_seed(seed, axis as u64) % self.repeats[axis] as u64) as usize
        })
    }

    /// Origins whose cores together hold every site.
    pub fn covering_origins(&self) -> Vec<[usize; 3]> {
        let [x, y, z] = from_fn(|axis| {
            let gap = self.tile[axis] + self.repeats[axis] % self.tile[axis];
            Vec::from_iter((0..gap).step_by(self.core()[axis]))
        });
        let rows = z.iter().flat_map(|&z| y.iter().map(move |&y| (y, z)));
        rows.flat_map(|(y, z)| x.iter().map(move |&x| [x, y, z])).collect()
    }

    /// Each tile's share of an array with as many values for each site, as pieces in the tile's order.
    pub(super) fn split<'a, T>(
        &self,
        all: &'a mut [T],
        origin: [usize; 3],
    ) -> Vec<Vec<&'a mut [T]>> {
        let ([a, b, c], grid) = (self.repeats, self.grid());
        let mut tiles = Vec::from_iter((0..grid.iter().product()).map(|_| Vec::new()));
        let per_cell = all.len() / (a * b * c);
        if per_cell == 0 {
            return tiles;
        }
        let inside = |axis: usize| grid[axis] * self.tile[axis];
        for (z, plane) in rotated(all, a * b * per_cell, origin[2]).take(inside(2)).enumerate() {
            for (y, row) in rotated(plane, a * per_cell, origin[1]).take(inside(1)).enumerate() {
                let (mut wrapped, mut rest) = row.split_at_mut(origin[0] * per_cell);
                let first = grid[0] * (y / self.tile[1] + grid[1] * (z / self.tile[2]));
                for pieces in &mut tiles[first..][..grid[0]] {
                    let length = self.tile[0] * per_cell;
                    let before = length.min(rest.len());
                    pieces.extend(rest.split_off_mut(..before));
                    pieces.extend(
                        wrapped.split_off_mut(..length - before).filter(|it| !it.is_empty()),
                    );
                }
            }
        }
        tiles
    }

    fn core(&self) -> [usize; 3] {
        from_fn(|axis| self.tile[axis] - 2 * self.rim[axis])
    }
}

/// The chunks of a slice, from number `first` on and then from its start.
fn rotated<T>(all: &mut [T], length: usize, first: usize) -> impl Iterator<Item = &mut [T]> {
    let (before, after) = all.split_at_mut(first * length);
    after.chunks_mut(length).chain(before.chunks_mut(length))
}
