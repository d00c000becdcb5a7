//! The rows under a convolution's window, as tables.

use crate::plan::ops::{Op, Source, Window};

pub(super) struct Windows {
    /// For each window and direction, `[row of a tile, tap]` gives the row that the tap reads.
    neighbours: Vec<((Window, bool), Vec<u32>)>,
}

impl Windows {
    pub fn new(ops: &[Op], tile_samples: usize) -> Self {
        let table = |(window, transposed): (Window, bool)| {
            let nodes = window.height * window.width;
            let rows = (0..tile_samples * nodes).map(|row| (row - row % nodes, row % nodes));
            let neighbours = rows.flat_map(|(first, node)| {
                (0..window.size.pow(2))
                    .map(move |tap| (first + window.neighbour(node, tap, transposed)) as u32)
            });
            ((window, transposed), neighbours.collect())
        };
        Self { neighbours: windows(ops).into_iter().map(table).collect() }
    }

    /// The 4-byte values that the tables take for each sample of a tile.
    pub fn values(ops: &[Op]) -> usize {
        let table = |(window, _): (Window, bool)| window.height * window.width * window.size.pow(2);
        windows(ops).into_iter().map(table).sum()
    }

    pub fn neighbours(&self, window: Window, transposed: bool) -> &[u32] {
        let found = self.neighbours.iter().find(|(key, _)| *key == (window, transposed));
        &found.expect("every product's window has a table").1
    }
}

/// A weight's gradient reads the same rows as its forward product, so products name every table.
fn windows(ops: &[Op]) -> Vec<(Window, bool)> {
    let mut windows = Vec::new();
    for op in ops {
        if let Op::Map { source: Source::Product { window: Some(window), transposed, .. }, .. } =
            *op
            && !windows.contains(&(window, transposed))
        {
            windows.push((window, transposed));
        }
    }
    windows
}
