//! What is timed.

use monograph::plan::ops::Loss;
use monograph::{Csr, Error, Graph, Plan, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The model of W1 and W3.
pub const W1: &str = "gcn:32,gcn:32,gcn:32,mean,dense:1";
const W2: &str = "conv:16,conv:16,mean,dense:1";

#[derive(Clone, Debug)]
pub enum Task {
    /// L̄ X.
    Spmm,
    /// A model's forward pass.
    Inference(String),
    /// A model's forward pass, backward pass and Adam.
    Step(String),
}

#[derive(Clone, Debug)]
pub struct Case {
    /// The table of the report that it belongs to.
    pub table: String,
    /// Its row there.
    pub name: String,
    pub task: Task,
    /// A lattice, or `power-law:NODES`.
    pub graph: String,
    pub batch: usize,
    /// The values on each node of the input.
    pub channels: usize,
}

impl Case {
    /// `shape` is the batch and the channels.
    pub fn new(
        table: &str,
        name: impl ToString,
        task: Task,
        graph: &str,
        shape: [usize; 2],
    ) -> Self {
        let (table, name, graph) = (table.to_owned(), name.to_string(), graph.to_owned());
        Self { table, name, task, graph, batch: shape[0], channels: shape[1] }
    }

    /// On a square torus and a power-law graph for each side, with `total` nodes in a batch.
    pub fn by_nodes(
        what: &str,
        task: &Task,
        channels: usize,
        sides: &[usize],
        total: usize,
    ) -> Vec<Self> {
        let case = |kind: &str, side: usize, graph: String| {
            let (nodes, table) = (side * side, format!("{what}, {kind}, by nodes"));
            Self::new(&table, nodes, task.clone(), &graph, [(total / nodes).max(1), channels])
        };
        let torus = |&side: &usize| case("torus", side, format!("torus:{side}x{side}"));
        let power_law =
            |&side: &usize| case("power law", side, format!("power-law:{}", side * side));
        sides.iter().map(torus).chain(sides.iter().map(power_law)).collect()
    }

    pub fn build_graph(&self) -> Result<Graph> {
        let Some(nodes) = self.graph.strip_prefix("power-law:") else {
            return Ok(self.graph.parse()?);
        };
        power_law(nodes.parse().map_err(|_| Error::Invalid(format!("{nodes} is no count")))?)
    }

    /// An SpMM has none.
    pub fn build_plan(&self, graph: &Graph) -> Result<Option<Plan>> {
        let (Task::Inference(model) | Task::Step(model)) = &self.task else { return Ok(None) };
        Ok(Some(Plan::new(&model.parse()?, graph, self.channels, Loss::SquaredError)?))
    }

    pub fn trains(&self) -> bool {
        matches!(self.task, Task::Step(_))
    }
}

/// W1, W2 and W3, as `task` makes them of their models.
pub fn workloads(table: &str, task: fn(String) -> Task) -> [Case; 3] {
    [("W1", W1, "torus:8x8", 6300), ("W2", W2, "torus:8x8", 6300), ("W3", W1, "torus:256x256", 16)]
        .map(|(name, model, graph, batch)| {
            Case::new(table, name, task(model.into()), graph, [batch, 1])
        })
}

/// W1's model at another width.
pub fn gcn_stack(width: usize) -> String {
    W1.replace("32", &width.to_string())
}

/// Each node picks four earlier ones, mostly the first few, as in `peers/graphs.py`.
fn power_law(nodes: usize) -> Result<Graph> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut entries = Vec::new();
    for later in 1..nodes as u32 {
        let mut picks = [(); 4].map(|()| (f64::from(later) * rng.random::<f64>().powi(4)) as u32);
        picks.sort_unstable();
        for equal in picks.chunk_by(|a, b| a == b) {
            entries.extend([(later, equal[0], 1.0), (equal[0], later, 1.0)]);
        }
    }
    Ok(Graph::new(Csr::new(nodes, nodes, &entries)?)?)
}
