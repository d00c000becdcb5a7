//! Finds the patches in which a lattice's rows share neighbours; see `cuda/ops/stencil.cuh`.

use std::collections::BTreeMap;

use monograph_plan::graph::Csr;

/// Patches of one shape that cover a matrix's rows.
pub(crate) struct Stencil {
    /// For each neighbour of a patch, a bit for each of its rows that reads that neighbour.
    pub readers: Vec<u32>,
    /// Each patch's rows, and then its neighbours.
    pub patches: Vec<Vec<u32>>,
}

impl Stencil {
    /// The best patches of `size` rows, if any save a fifth of the loads.
    ///
    /// Lattices are numbered line by line, so this tries rectangles on lines of every length.
    pub fn find(matrix: &Csr, size: usize) -> Option<Self> {
        let loads = size * matrix.fixed_degree()?;
        let rectangles = divisors(matrix.rows()).flat_map(|line| {
            let widths = divisors(size).rev().filter(move |&width| line.is_multiple_of(width));
            widths.filter_map(move |width| Self::of(matrix, line, width, size / width))
        });
        let best = rectangles.min_by_key(|stencil| stencil.readers.len())?;
        (5 * best.readers.len() < 4 * loads).then_some(best)
    }

    fn of(matrix: &Csr, line: usize, width: usize, height: usize) -> Option<Self> {
        if !matrix.rows().is_multiple_of(line * height) {
            return None;
        }
        let is_corner = |&row: &usize| (row / line).is_multiple_of(height);
        let (mut shape, mut patches) = (None, Vec::new());
        for corner in (0..matrix.rows()).step_by(width).filter(is_corner) {
            let rows = (0..width * height).map(|i| corner + i / width * line + i % width);
            let mut neighbours = BTreeMap::<u32, u32>::new();
            for (place, row) in rows.clone().enumerate() {
                for (column, _) in matrix.row(row) {
                    *neighbours.entry(column).or_default() |= 1 << place;
                }
            }
            let mut neighbours = Vec::from_iter(neighbours);
            neighbours.sort_by_key(|&(_, readers)| readers);
            let (columns, readers): (Vec<_>, Vec<_>) = neighbours.into_iter().unzip();
            if *shape.get_or_insert_with(|| readers.clone()) != readers {
                return None;
            }
            patches.push(rows.map(|row| row as u32).chain(columns).collect());
        }
        Some(Self { readers: shape?, patches })
    }
}

fn divisors(of: usize) -> impl DoubleEndedIterator<Item = usize> {
    (1..=of).filter(move |&divisor| of.is_multiple_of(divisor))
}

#[cfg(test)]
mod tests {
    use monograph_plan::graph::Graph;

    use super::*;

    #[test]
    fn a_patch_of_a_lattice_loads_each_neighbour_once() {
        let loads = |graph: &str, size| {
            let matrix = graph.parse::<Graph>().unwrap().kipf_welling();
            Stencil::find(&matrix, size).map(|stencil| stencil.readers.len())
        };
        assert_eq!(loads("torus:8x8", 8), Some(20));
        assert_eq!(loads("torus:6x10", 4), Some(12));
        assert_eq!(loads("torus:16", 8), Some(10));
        assert_eq!([loads("torus:5x5", 4), loads("grid:8x8", 8)], [None, None]);
    }
}
