//! Graphs in NumPy arrays: a list of edges, or a dense matrix.

use super::GraphOptions;
use super::assembly::assemble;
use super::edges::EdgeList;
use crate::io::npy::{Data, Header};
use crate::io::{Parsed, refuse};
use crate::{Csr, Graph};

/// Reads `[edges, 2]`, or PyTorch Geometric's `[2, edges]` if `by_columns`.
pub(super) fn read_edges(
    header: &Header,
    data: Data,
    by_columns: bool,
    options: &GraphOptions,
) -> Parsed<(Graph, String)> {
    let (count, has_sources) = match (&header.shape[..], by_columns) {
        (&[2, count], true) => (count, true),
        (&[count, 2], _) => (count, false),
        (&[2, count], _) => (count, true),
        (shape, _) => refuse!("shape {shape:?} is no square matrix, [edges, 2] or [2, edges]"),
    };
    let nodes = header.read_indices(data, u32::MAX as usize, |node| {
        format!("an array of edges must hold the numbers of nodes, not {node}")
    })?;
    let (edge_step, end_step) = if has_sources { (1, count) } else { (2, 1) };
    let nodes = &nodes[..];
    let edge =
        move |edge: usize| (nodes[edge * edge_step], nodes[edge * edge_step + end_step], 1.0);
    let (edges, name_place) = ((0..count).map(edge), &|place| format!("index {place}"));
    let (kinds, types) = (Vec::new(), Vec::new());
    let list = EdgeList { edges, kinds, types, nodes: None, has_sources, name_place };
    let (graph, conventions) = list.into_graph(options)?;
    Ok((graph, format!("array of edges, {conventions}")))
}

/// Reads a square array.
pub(super) fn read_dense(header: &Header, data: Data) -> Parsed<(Csr, String)> {
    let (side, values) = (header.shape[0], header.read_array::<f64>(data)?.values);
    let rows = values.chunks(side.max(1)).zip(0..);
    let all = rows.flat_map(|(values, row)| (0..).zip(values).map(move |(at, &x)| (row, at, x)));
    let count = values.iter().filter(|&&value| value != 0.0).count();
    let matrix = assemble([side; 2], count, all.filter(|entry| entry.2 != 0.0), None)?;
    Ok((matrix, "dense matrix".to_owned()))
}
