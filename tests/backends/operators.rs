//! The graph operators of the reference, written out explicitly.

use faer::{Mat, Side};
use monograph::{Csr, Graph};

/// For each row, its columns and values.
pub type Operator = Vec<Vec<(usize, f64)>>;

pub fn rows_of(matrix: &Csr) -> Operator {
    let row = |row| matrix.row(row).map(|(column, value)| (column as usize, value)).collect();
    (0..matrix.rows()).map(row).collect()
}

pub fn kipf_welling(graph: &Graph) -> Operator {
    let mut rows = rows_of(graph.adjacency());
    for (node, row) in rows.iter_mut().enumerate() {
        if row.iter().all(|&(column, _)| column != node) {
            row.push((node, 1.0));
        }
    }
    divided_by_degrees(rows, |row, column| (row * column).sqrt())
}

pub fn neighbour_mean(graph: &Graph) -> Operator {
    divided_by_degrees(rows_of(graph.adjacency()), |row, _| row)
}

/// The identity, then each type of edges.
pub fn shells(graph: &Graph) -> Vec<Operator> {
    let mut shells = vec![(0..graph.nodes()).map(|node| vec![(node, 1.0)]).collect()];
    shells.extend(graph.edge_types().iter().map(|edges| rows_of(&edges.adjacency)));
    if shells.len() == 1 {
        shells.push(rows_of(graph.adjacency()));
    }
    shells
}

pub fn chebyshev_polynomials(graph: &Graph, terms: usize, of_senders: bool) -> Vec<Operator> {
    let identity = Mat::identity(graph.nodes(), graph.nodes());
    let shifted = laplacian(graph, of_senders) - &identity;
    let mut polynomials = vec![identity, shifted.clone()];
    for k in 2..terms {
        polynomials.push(2.0 * &shifted * &polynomials[k - 1] - &polynomials[k - 2]);
    }
    polynomials[..terms].iter().map(dense_rows).collect()
}

/// U h(Λ) Uᵀ for the hat function h around each of the eigenvalues 0, ½, 1, 1½ and 2. The nodes
/// are reversed for the solver, so it finds other bases than the product does.
pub fn spectral_hats(graph: &Graph) -> Vec<Operator> {
    let eigen =
        laplacian(graph, false).reverse_rows_and_cols().self_adjoint_eigen(Side::Lower).unwrap();
    let (vectors, nodes) = (eigen.U().reverse_rows(), graph.nodes());
    let hat = |knot: f64| {
        let height = |mode: usize| (1.0 - 2.0 * (eigen.S()[mode] - knot).abs()).max(0.0);
        let scaled = Mat::from_fn(nodes, nodes, |node, mode| vectors[(node, mode)] * height(mode));
        dense_rows(&(scaled * vectors.transpose()))
    };
    [0.0, 0.5, 1.0, 1.5, 2.0].map(hat).to_vec()
}

fn laplacian(graph: &Graph, of_senders: bool) -> Mat<f64> {
    let mut rows = rows_of(graph.adjacency());
    for (node, row) in rows.iter_mut().enumerate() {
        row.retain(|&(column, _)| column != node);
    }
    let mut degrees = vec![0.0; rows.len()];
    for (node, row) in rows.iter().enumerate() {
        row.iter().for_each(|&(sender, value)| {
            degrees[if of_senders { sender } else { node }] += value.abs()
        });
    }
    let mut laplacian = Mat::identity(rows.len(), rows.len());
    for (node, row) in rows.iter().enumerate() {
        for &(sender, value) in row {
            let divisor = f64::sqrt(degrees[node] * degrees[sender]);
            laplacian[(node, sender)] = if divisor == 0.0 { 0.0 } else { -value / divisor };
        }
    }
    laplacian
}

/// Divides each entry by a function of its row's and its column's degree. Over zero it is zero.
fn divided_by_degrees(mut rows: Operator, divisor: fn(f64, f64) -> f64) -> Operator {
    let degrees: Vec<f64> =
        rows.iter().map(|row| row.iter().map(|(_, value)| value.abs()).sum()).collect();
    for (node, row) in rows.iter_mut().enumerate() {
        for (column, value) in row {
            let divisor = divisor(degrees[node], degrees[*column]);
            *value = if divisor == 0.0 { 0.0 } else { *value / divisor };
        }
    }
    rows
}

fn dense_rows(matrix: &Mat<f64>) -> Operator {
    matrix.row_iter().map(|row| row.iter().copied().enumerate().collect()).collect()
}
