//! The graph that all samples share.

mod coarsening;
mod csr;
mod lattice;
mod operators;
mod ordering;
mod rows;
mod spectrum;

pub use coarsening::Coarsening;
pub use csr::{Csr, Entry};
pub use lattice::{Lattice, LatticeKind};
pub use spectrum::Spectrum;

use crate::{Error, Result};

/// A weighted graph. Entry (i, j) of its adjacency matrix carries node j's value to node i.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    adjacency: Csr,
    lattice: Option<Lattice>,
    edge_types: Vec<EdgeType>,
}

/// The edges of one type, such as an alloy's second-neighbour shell.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeType {
    /// The user's name for the type.
    pub label: String,
    /// The edges that have it.
    pub adjacency: Csr,
}

impl Graph {
    /// The graph with this adjacency matrix, which must be square and not empty.
    pub fn new(adjacency: Csr) -> Result<Self> {
        let (rows, columns) = (adjacency.rows(), adjacency.columns());
        if rows != columns || rows == 0 {
            let cause = format!("a graph needs a square matrix with nodes, not {rows} × {columns}");
            return Err(Error::Matrix(cause));
        }
        Ok(Self { adjacency, lattice: None, edge_types: Vec::new() })
    }

    /// The graph made of these types of edges, whose matrices must have one size.
    pub fn with_edge_types(edge_types: Vec<EdgeType>) -> Result<Self> {
        let matrices = || edge_types.iter().map(|edges| &edges.adjacency);
        let nodes = matrices().next().map_or(0, Csr::rows);
        if matrices().any(|matrix| (matrix.rows(), matrix.columns()) != (nodes, nodes)) {
            let cause = "the matrices of all edge types must be square and of one size";
            return Err(Error::Matrix(cause.to_owned()));
        }
        Csr::check_size(nodes, nodes, matrices().map(Csr::nonzeros).sum())?;
        let untyped = Self::new(Csr::collect(nodes, nodes, matrices().flat_map(Csr::entries)))?;
        Ok(Self { edge_types, ..untyped })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.adjacency.rows()
    }

    /// The adjacency matrix, with the edges of all types.
    pub fn adjacency(&self) -> &Csr {
        &self.adjacency
    }

    /// The lattice that the graph was built from, if any.
    pub fn lattice(&self) -> Option<&Lattice> {
        self.lattice.as_ref()
    }

    /// The types of edges; none for a graph whose edges have no types.
    pub fn edge_types(&self) -> &[EdgeType] {
        &self.edge_types
    }

    /// The mean magnitude of the weights between different nodes. It is 1 without any, and for a
    /// lattice, whose weights count bonds.
    pub fn weight_unit(&self) -> f64 {
        let entries =
            self.shells().into_iter().filter(|_| self.lattice.is_none()).flat_map(Csr::entries);
        let weights = entries.filter(|&(row, column, weight)| row != column && weight != 0.0);
        // A running mean cannot overflow, and is exact for equal weights.
        weights
            .zip(1u64..)
            .fold(None, |mean: Option<f64>, ((.., weight), count)| {
                Some(mean.map_or(weight.abs(), |mean| mean + (weight.abs() - mean) / count as f64))
            })
            .unwrap_or(1.0)
    }

    /// The graph with each weight divided by `unit`.
    pub fn in_units_of(&self, unit: f64) -> Self {
        let mut graph = self.clone();
        let types = graph.edge_types.iter_mut().map(|edges| &mut edges.adjacency);
        for matrix in types.chain([&mut graph.adjacency]).filter(|_| unit != 1.0) {
            *matrix = matrix.map(|(.., weight)| weight / unit);
        }
        graph
    }

    /// The matrix of each type of edge. A graph whose edges have no types has one.
    pub fn shells(&self) -> Vec<&Csr> {
        match self.edge_types() {
            [] => vec![self.adjacency()],
            types => types.iter().map(|edges| &edges.adjacency).collect(),
        }
    }
}

impl From<Lattice> for Graph {
    fn from(lattice: Lattice) -> Self {
        Self { adjacency: lattice.adjacency(), lattice: Some(lattice), edge_types: Vec::new() }
    }
}

impl std::str::FromStr for Graph {
    type Err = Error;

    /// The graph of a lattice such as `torus:8x8`.
    fn from_str(text: &str) -> Result<Self> {
        text.parse::<Lattice>().map(Self::from)
    }
}
