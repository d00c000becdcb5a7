//! The sparse operators that layers propagate with, built from a graph's adjacency matrix.

use super::rows::Rows;
use super::{Csr, Graph};

impl Graph {
    /// The Kipf-Welling operator D^-½ (A + I) D^-½.
    ///
    /// A node with a self-loop keeps it and gets no second one. D sums the absolute weights of
    /// each row, so signed couplings give finite values.
    pub fn kipf_welling(&self) -> Csr {
        let with_loop = |weight| Some(if weight == 0.0 { 1.0 } else { weight });
        normalize_symmetrically(with_diagonal(self.adjacency(), with_loop), 1.0)
    }

    /// D⁻¹ A, the weighted mean over each node's neighbours. An isolated node gets zero.
    pub fn neighbour_mean(&self) -> Csr {
        let scales = inverse_degrees(self.adjacency().offsets(), self.adjacency().values());
        self.adjacency().map(|(row, _, weight)| weight * scales[row as usize])
    }

    /// A + I.
    pub fn neighbour_sum(&self) -> Csr {
        Csr::from_rows(self.nodes(), with_diagonal(self.adjacency(), |weight| Some(weight + 1.0)))
    }

    /// L − I = −D^-½ A D^-½, where L is the normalised Laplacian and A has no self-loops. For a
    /// symmetric A its eigenvalues lie in [−1, 1].
    pub fn shifted_laplacian(&self) -> Csr {
        normalize_symmetrically(with_diagonal(self.adjacency(), |_| None), -1.0)
    }

    /// The same where D sums the weights that leave a node, as PyTorch Geometric's `ChebConv` has it.
    pub fn shifted_laplacian_of_senders(&self) -> Csr {
        let reversed = with_diagonal(&self.adjacency().transposed(), |_| None);
        normalize_symmetrically(reversed, -1.0).transposed()
    }
}

/// A copy with `diagonal(value)` in the place of each value on the diagonal, stored or zero.
fn with_diagonal(matrix: &Csr, diagonal: impl Fn(f64) -> Option<f64>) -> Rows {
    let mut rows = Rows::with_capacity(matrix.rows(), matrix.nonzeros() + matrix.rows());
    for node in 0..matrix.rows() as u32 {
        let mut entries = matrix.row(node as usize).peekable();
        while let Some((column, value)) = entries.next_if(|&(column, _)| column < node) {
            rows.push(column, value);
        }
        let stored = entries.next_if(|&(column, _)| column == node);
        if let Some(value) = diagonal(stored.map_or(0.0, |(_, value)| value)) {
            rows.push(node, value);
        }
        entries.for_each(|(column, value)| rows.push(column, value));
        rows.end_row();
    }
    rows
}

/// ±D^-½ A D^-½. The product of the roots is taken first, so a symmetric A stays so to the bit.
fn normalize_symmetrically(mut rows: Rows, sign: f64) -> Csr {
    let mut scales = inverse_degrees(&rows.offsets, &rows.values);
    scales.iter_mut().for_each(|scale| *scale = scale.sqrt());
    for (row, scale) in rows.offsets.windows(2).zip(&scales) {
        let span = row[0] as usize..row[1] as usize;
        for (weight, &column) in rows.values[span.clone()].iter_mut().zip(&rows.indices[span]) {
            *weight *= sign * scale * scales[column as usize];
        }
    }
    Csr::from_rows(scales.len(), rows)
}

/// One over each row's sum of absolute weights, and zero for an empty row.
fn inverse_degrees(offsets: &[u32], weights: &[f64]) -> Vec<f64> {
    let rows = offsets.windows(2).map(|row| &weights[row[0] as usize..row[1] as usize]);
    let degrees = rows.map(|row| row.iter().map(|weight| weight.abs()).sum::<f64>());
    degrees.map(|degree| if degree > 0.0 { degree.recip() } else { 0.0 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Entry;

    fn assert_kipf_welling(nodes: usize, entries: &[Entry], expected: &[f64]) {
        let graph = Graph::new(Csr::new(nodes, nodes, entries).unwrap()).unwrap();
        let found = graph.kipf_welling();
        assert_eq!(found.nonzeros(), expected.len());
        for (found, expected) in found.values().iter().zip(expected) {
            assert!((found - expected).abs() < 1e-15, "{found} is not {expected}");
        }
    }

    #[test]
    fn a_self_loop_is_kept_and_not_doubled() {
        assert_kipf_welling(2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0)], &[0.5; 4]);
        assert_kipf_welling(1, &[(0, 0, -3.0)], &[-1.0]);
    }

    #[test]
    fn negative_weights_and_isolated_nodes_stay_finite() {
        let third = 1.0 / 3.0;
        let expected = [third, -2.0 * third, -2.0 * third, third, 1.0];
        assert_kipf_welling(3, &[(0, 1, -2.0), (1, 0, -2.0)], &expected);
        assert_kipf_welling(2, &[], &[1.0, 1.0]);
    }

    #[test]
    fn a_square_torus_has_five_equal_entries_a_row() {
        let operator = "torus:8x8".parse::<Graph>().unwrap().kipf_welling();
        assert_eq!((operator.fixed_degree(), operator.uniform_value()), (Some(5), Some(0.2)));
    }
}
