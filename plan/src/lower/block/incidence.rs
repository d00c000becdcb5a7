//! Moves values between vertices, edges and globals, by sparse products with incidence matrices.

use std::collections::HashMap;

use crate::block::{Domain, Topology};
use crate::graph::Csr;
use crate::lower::builder::{Builder, Pass, Support};
use crate::ops::{Buffer, Source};

/// The most rows that a sum over a graph adds in one run.
const SUM_GROUP: usize = 1024;

/// Gives each row of one domain an owner in another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Link {
    /// An edge's sender.
    Sender,
    /// An edge's receiver.
    Receiver,
    /// The graph of a vertex or an edge.
    Graph(Domain),
}

impl Link {
    /// The link along which a value spreads from `owners` to `members`, and aggregates back.
    pub fn between(owners: Domain, members: Domain) -> Self {
        if owners == Domain::Globals { Self::Graph(members) } else { Self::Receiver }
    }

    fn members(self) -> Domain {
        match self {
            Self::Graph(members) => members,
            Self::Sender | Self::Receiver => Domain::Edges,
        }
    }

    fn owners(self) -> Domain {
        if matches!(self, Self::Graph(_)) { Domain::Globals } else { Domain::Vertices }
    }
}

/// Each member takes its owner's value, or for a mean that over the owner's number of members.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Spreading {
    pub link: Link,
    pub is_mean: bool,
}

impl From<Link> for Spreading {
    fn from(link: Link) -> Self {
        Self { link, is_mean: false }
    }
}

pub(super) struct Incidence<'a> {
    topology: &'a Topology,
    known: HashMap<Spreading, Support>,
}

impl<'a> Incidence<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        Self { topology, known: HashMap::new() }
    }

    /// A buffer cannot be empty, so a graph without edges gets a row that nothing links to.
    pub fn rows(&self, domain: Domain) -> usize {
        self.topology.rows(domain).max(1)
    }

    /// The matrix with a row for each member and a column for each owner.
    pub fn support(&mut self, builder: &mut Builder, spreading: impl Into<Spreading>) -> Support {
        let spreading @ Spreading { link, is_mean } = spreading.into();
        if let Some(&known) = self.known.get(&spreading) {
            return known;
        }
        let entries = self.owners(link).into_iter().zip(0..).map(|((owner, members), member)| {
            (member, owner, if is_mean { 1.0 / members as f64 } else { 1.0 })
        });
        let matrix = Csr::collect(self.rows(link.members()), self.rows(link.owners()), entries);
        *self.known.entry(spreading).or_insert(builder.support(matrix))
    }

    /// The adjoint of spreading: each owner's sum or mean. A large graph's sum takes two steps,
    /// which keeps float32 accurate and gives it to many threads.
    pub fn collect(
        &mut self,
        builder: &mut Builder,
        pass: Pass,
        spreading: Spreading,
        input: Buffer,
    ) -> Source {
        let Spreading { link, is_mean } = spreading;
        let graphs = 0..self.topology.rows(Domain::Globals);
        let graphs = graphs.map(|graph| self.topology.rows_of(graph, link.members()));
        if link.owners() != Domain::Globals || graphs.clone().all(|rows| rows.len() <= SUM_GROUP) {
            return self.support(builder, spreading).transposed().times(input);
        }
        let (mut into_groups, mut into_graphs) = (Vec::new(), Vec::new());
        for (rows, graph) in graphs.zip(0..) {
            for first in rows.clone().step_by(SUM_GROUP) {
                let group = into_graphs.len() as u32;
                into_groups.extend(
                    (first..rows.end.min(first + SUM_GROUP)).map(|row| (group, row as u32, 1.0)),
                );
                into_graphs.push((
                    graph,
                    group,
                    if is_mean { 1.0 / rows.len() as f64 } else { 1.0 },
                ));
            }
        }
        let groups = into_graphs.len();
        let first = builder.support(Csr::collect(groups, input.rows, into_groups.iter().copied()));
        let second = Csr::collect(self.rows(Domain::Globals), groups, into_graphs.iter().copied());
        let sums = builder.compute(pass, first.times(input), groups, input.columns);
        builder.support(second).times(sums)
    }

    /// The edges that each vertex receives.
    pub fn degrees(&self) -> Vec<f64> {
        let degree = |vertex| self.topology.received_by(vertex..vertex + 1).len() as f64;
        (0..self.topology.rows(Domain::Vertices)).map(degree).collect()
    }

    /// One on each self-loop.
    pub fn loops(&self) -> Vec<f64> {
        let ends = self.owners(Link::Receiver).into_iter().zip(self.topology.senders());
        ends.map(|((receiver, _), &sender)| f64::from(receiver == sender)).collect()
    }

    /// Each member's owner, and for all but a sender that owner's number of members.
    fn owners(&self, link: Link) -> Vec<(u32, usize)> {
        let topology = self.topology;
        let members = |owner: usize| match link {
            Link::Graph(members) => topology.rows_of(owner, members).len(),
            _ => topology.received_by(owner..owner + 1).len(),
        };
        match link {
            Link::Sender => topology.senders().iter().map(|&sender| (sender, 1)).collect(),
            _ => (0..topology.rows(link.owners()))
                .flat_map(|owner| {
                    std::iter::repeat_n((owner as u32, members(owner)), members(owner))
                })
                .collect(),
        }
    }
}
