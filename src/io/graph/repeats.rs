//! Bonds that an edge list has more than once.

use rayon::prelude::*;

use crate::error::{Choice, Setting};
use crate::io::{Parsed, ambiguous};

/// An edge as it is listed.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [u32; 2],
    pub weight: f64,
    pub kind: u32,
    /// Its place in the list.
    pub place: u32,
}

impl Edge {
    fn bond(&self) -> (u32, u32, u32) {
        let [i, j] = self.ends;
        (self.kind, i.min(j), i.max(j))
    }
}

/// The edges of a list, with those of each bond side by side.
pub(super) struct Bonds<'a> {
    edges: Vec<Edge>,
    name_place: &'a dyn Fn(usize) -> String,
}

impl<'a> Bonds<'a> {
    pub fn new(mut edges: Vec<Edge>, name_place: &'a dyn Fn(usize) -> String) -> Self {
        edges.par_sort_unstable_by_key(|edge| (edge.bond(), edge.place));
        Self { edges, name_place }
    }

    /// Every bond must be listed once, or every bond in both directions. Anything else could be a
    /// repeat, a double bond or a directed graph.
    pub fn check_listing(&self) -> Parsed<()> {
        let (mut once, mut twice) = (None, None);
        let on_loops = match self.edges.iter().any(|edge| edge.ends[0] == edge.ends[1]) {
            true => {
                " (a line `i i` can only be a field here; a half neighbour list needs the columns \
                 `S0,S1,S2` of its shifts)"
            }
            false => "",
        };
        for bond in self.bonds() {
            match bond {
                [edge] if edge.ends[0] == edge.ends[1] => {}
                [edge] => once = once.or(Some(edge)),
                [edge, back] if edge.ends != back.ends => twice = twice.or(Some(edge)),
                _ => ambiguous!(
                    meanings(),
                    "{} is listed again on {}{on_loops}",
                    self.describe(&bond[0]),
                    (self.name_place)(bond[bond.len() - 1].place as usize)
                ),
            }
        }
        let (Some(once), Some(twice)) = (once, twice) else { return Ok(()) };
        ambiguous!(
            meanings(),
            "{} is listed in both directions, but {} in one, so the file may be truncated",
            self.describe(twice),
            self.describe(once)
        )
    }

    /// The first edge of each bond. The others must have its weight.
    pub fn into_distinct(mut self) -> Parsed<Vec<Edge>> {
        for bond in self.bonds() {
            if let Some(other) = bond.iter().find(|edge| edge.weight != bond[0].weight) {
                let choices = [
                    Setting::Edges.choice("directed", "to keep both"),
                    Setting::Edges.choice("summed", "to add them up"),
                ];
                ambiguous!(
                    choices,
                    "{} has weight {}, but {} has {}",
                    self.describe(&bond[0]),
                    bond[0].weight,
                    self.describe(other),
                    other.weight
                );
            }
        }
        self.edges.dedup_by_key(|edge| edge.bond());
        Ok(self.edges)
    }

    fn bonds(&self) -> impl Iterator<Item = &[Edge]> {
        self.edges.chunk_by(|a, b| a.bond() == b.bond())
    }

    fn describe(&self, edge: &Edge) -> String {
        let [i, j] = edge.ends;
        format!("edge {i} {j} ({})", (self.name_place)(edge.place as usize))
    }
}

/// All that a repeated line could mean.
fn meanings() -> [Choice; 3] {
    [
        Setting::Edges.choice("undirected", "to count each bond once"),
        Setting::Edges.choice("summed", "to add repeats up"),
        Setting::Edges.choice("directed", ""),
    ]
}
