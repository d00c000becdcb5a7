//! Turns listed edges into a graph: settles the first node's number, and bonds that are listed twice.

use monograph_plan::graph::{EdgeType, Entry};

use super::assembly::{assemble, without_zeros};
use super::repeats::{Bonds, Edge};
use super::{Edges, GraphOptions};
use crate::io::{Parsed, refuse};
use crate::memory::ensure_available;
use crate::{Csr, Graph};

/// A list may leave this many nodes without an edge, and 16 more for each edge, before its numbers
/// are taken for names or mistakes.
const SPARE_NODES: usize = 10_000;
/// Each type has a matrix of its own.
const MAX_TYPES: usize = 256;
const COUNTED_ONCE: &str = "undirected, repeats counted once";

/// What one pass over the edges tells.
pub(super) struct Survey {
    pub edges: usize,
    /// The edges that are no loops.
    pub bonds: usize,
    /// The edges whose second node is the higher.
    pub upward: usize,
    pub lowest: usize,
    pub highest: usize,
}

impl Survey {
    pub fn of(edges: impl Iterator<Item = Entry>) -> Self {
        let none = Self { edges: 0, bonds: 0, upward: 0, lowest: usize::MAX, highest: 0 };
        edges.fold(none, |seen, (i, j, _)| Self {
            edges: seen.edges + 1,
            bonds: seen.bonds + usize::from(i != j),
            upward: seen.upward + usize::from(i < j),
            lowest: seen.lowest.min(i.min(j) as usize),
            highest: seen.highest.max(i.max(j) as usize),
        })
    }
}

pub(super) struct EdgeList<'a, I> {
    /// The ends and weight of each edge, as they are listed.
    pub edges: I,
    /// Each edge's place in `types`; none if there are no types.
    pub kinds: Vec<u32>,
    pub types: Vec<String>,
    /// The number of nodes, if the file states it.
    pub nodes: Option<usize>,
    /// Whether the ends are a source and a target, rather than a row and a column.
    pub has_sources: bool,
    /// Says where an edge stands in the file, from its place in the list.
    pub name_place: &'a dyn Fn(usize) -> String,
}

#[derive(Clone, Copy)]
struct Numbering {
    /// The first node's number.
    base: u32,
    nodes: usize,
}

impl<I: Iterator<Item = Entry> + Clone> EdgeList<'_, I> {
    /// The graph, and the conventions that it was read with.
    pub fn into_graph(self, options: &GraphOptions) -> Parsed<(Graph, String)> {
        if self.types.len() > MAX_TYPES {
            refuse!("{} types of edges are past the limit of {MAX_TYPES}", self.types.len());
        }
        let survey = Survey::of(self.edges.clone());
        let numbering = self.numbering(&survey, options)?;
        let listed = |mirror| self.matrices(self.listed(), numbering, mirror);
        let (matrices, listing) = match options.edges {
            None => self.undirected(&survey, numbering, true)?,
            Some(Edges::Undirected) => {
                (self.undirected(&survey, numbering, false)?.0, COUNTED_ONCE)
            }
            Some(Edges::Summed) => (listed(true)?, "undirected, repeats summed"),
            Some(Edges::Directed) if self.has_sources => {
                // A row gathers from its columns.
                let turned =
                    self.listed().map(|edge| Edge { ends: [edge.ends[1], edge.ends[0]], ..edge });
                (self.matrices(turned, numbering, false)?, "directed from source to target")
            }
            Some(Edges::Directed) => (listed(false)?, "directed, `i j` as row i and column j"),
        };
        let mut matrices = matrices.into_iter().map(without_zeros).collect::<Parsed<Vec<_>>>()?;
        let graph = if self.types.is_empty() {
            Graph::new(matrices.remove(0))?
        } else {
            let nonzeros = matrices.iter().map(Csr::nonzeros).sum();
            ensure_available("the matrix", Csr::bytes(numbering.nodes, nonzeros))?;
            let typed = self.types.into_iter().zip(matrices);
            Graph::with_edge_types(
                typed.map(|(label, adjacency)| EdgeType { label, adjacency }).collect(),
            )?
        };
        Ok((graph, format!("{}-based, {listing}", numbering.base)))
    }

    fn listed(&self) -> impl Iterator<Item = Edge> + Clone {
        let kinds = &self.kinds[..];
        self.edges.clone().enumerate().map(move |(place, (i, j, weight))| {
            let kind = kinds.get(place).copied().unwrap_or(0);
            Edge { ends: [i, j], weight, kind, place: place as u32 }
        })
    }

    /// The matrix of each type, with repeats summed. If `mirror`, an edge stands in both directions.
    fn matrices(
        &self,
        edges: impl Iterator<Item = Edge> + Clone,
        Numbering { base, nodes }: Numbering,
        mirror: bool,
    ) -> Parsed<Vec<Csr>> {
        let types = self.types.len().max(1);
        let count = edges.size_hint().0;
        ensure_available(
            "the matrix",
            Csr::bytes(types * nodes, count * (1 + usize::from(mirror))),
        )?;
        let matrix = |kind| {
            let own = edges.clone().filter(move |edge| edge.kind == kind);
            let entries =
                own.map(move |Edge { ends: [i, j], weight, .. }| (i - base, j - base, weight));
            assemble([nodes; 2], count / types, entries, mirror.then_some(1.0))
        };
        (0..types as u32).map(matrix).collect()
    }

    /// The matrices with each bond counted once, and how the bonds were listed. If `strict`, that
    /// must be once each, or each in both directions.
    fn undirected(
        &self,
        survey: &Survey,
        numbering: Numbering,
        strict: bool,
    ) -> Parsed<(Vec<Csr>, &'static str)> {
        // A repeat shows as an entry too few, so a list without any needs no sorting.
        let entries = |matrices: &[Csr]| matrices.iter().map(Csr::nonzeros).sum::<usize>();
        if survey.bonds > 0 && survey.bonds == 2 * survey.upward {
            let matrices = self.matrices(self.listed(), numbering, false)?;
            if entries(&matrices) == survey.edges && matrices.iter().all(Csr::is_symmetric) {
                return Ok((matrices, "each bond listed in both directions"));
            }
        }
        let matrices = self.matrices(self.listed(), numbering, true)?;
        if entries(&matrices) == survey.edges + survey.bonds {
            return Ok((matrices, "each bond listed once"));
        }
        drop(matrices);
        ensure_available("the list of edges", survey.edges * size_of::<Edge>())?;
        let bonds = Bonds::new(self.listed().collect(), self.name_place);
        if strict {
            bonds.check_listing()?;
        }
        Ok((self.matrices(bonds.into_distinct()?.iter().copied(), numbering, true)?, COUNTED_ONCE))
    }

    fn numbering(&self, survey: &Survey, options: &GraphOptions) -> Parsed<Numbering> {
        let (stated, &Survey { edges, lowest, highest, .. }) =
            (options.nodes.or(self.nodes), survey);
        match (edges, stated) {
            (0, None) => refuse!("it lists no edges; --nodes N makes a graph without any"),
            (0, Some(nodes)) => {
                Csr::check_size(nodes, nodes, 0)?;
                return Ok(Numbering { base: 0, nodes });
            }
            _ => {}
        }
        let place_of = |node: usize| {
            let has_node = |(i, j, _): Entry| [i, j].contains(&(node as u32));
            (self.name_place)(self.edges.clone().position(has_node).unwrap_or(0))
        };
        let base = match (options.index_base, stated) {
            (Some(base), _) => base as usize,
            _ if lowest == 0 => 0,
            (_, Some(nodes)) if highest >= nodes => 1,
            (_, None) if lowest == 1 => 1,
            _ => refuse!(
                "its nodes run from {lowest} to {highest}, so they could be numbered from 0 or from \
                 1; give --index-base 0 or --index-base 1"
            ),
        };
        if lowest < base {
            refuse!(
                "{}: node 0 is out of range, since nodes are numbered from 1",
                place_of(lowest)
            );
        }
        let limit = stated.unwrap_or(SPARE_NODES + 16 * edges);
        if highest - base >= limit {
            let place = place_of(highest);
            match stated {
                Some(nodes) => refuse!(
                    "{place}: node {highest} is out of range for {nodes} nodes numbered from {base}"
                ),
                None => refuse!(
                    "{place}: node {highest} is out of range for a list of {edges} edges; if so many \
                     nodes have no edge, give --nodes N"
                ),
            }
        }
        let nodes = stated.unwrap_or(highest - base + 1);
        Csr::check_size(nodes, nodes, edges)?;
        Ok(Numbering { base: base as u32, nodes })
    }
}
