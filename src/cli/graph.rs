//! The options of every command that takes a graph.

use std::path::Path;

use monograph::io::{self, GraphOptions};
use monograph::{Graph, Result};

#[derive(clap::Args)]
pub struct GraphArgs {
    /// A lattice (torus:8x8, grid:4x4x4, triangular:6x6, honeycomb:4x4) or a file (Matrix Market,
    /// SciPy .npz, edge list).
    #[arg(long, value_name = "G", help_heading = None)]
    pub graph: Option<String>,
    #[command(flatten)]
    pub options: GraphOptions,
}

impl GraphArgs {
    /// The graph's file, if it has one.
    pub fn path(&self) -> &Path {
        Path::new(self.graph.as_deref().unwrap_or_default())
    }

    /// Reads the graph, if one is given, and says on standard error how it was read.
    pub fn read(&self) -> Result<Option<Graph>> {
        self.graph.as_deref().map(|source| self.read_or(source)).transpose()
    }

    /// [`GraphArgs::read`], with a graph for when none is given.
    pub fn read_or(&self, default: &str) -> Result<Graph> {
        let source = self.graph.as_deref().unwrap_or(default);
        let (graph, description) = io::read_graph(source, &self.options)?;
        note!("Graph: {description}");
        Ok(graph)
    }
}
