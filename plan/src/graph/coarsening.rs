//! Coarsening by heavy-edge matching, which `pool` uses.

use super::{Csr, EdgeType, Entry, Graph};

/// A graph whose nodes are pairs of another graph's nodes, or single ones that found no partner.
#[derive(Clone, Debug, PartialEq)]
pub struct Coarsening {
    /// The fine nodes in each coarse node, in ascending order. A single node stands twice.
    pub members: Vec<[u32; 2]>,
    /// The coarse graph. An edge weighs as much as the fine edges under it together, and edges
    /// inside a coarse node are dropped.
    pub graph: Graph,
}

impl Graph {
    /// Joins the ends of each edge that are still free, by falling absolute weight. Equal edges
    /// go in the order of their nodes, so two coarsenings of an even square lattice give 2 × 2
    /// blocks.
    #[doc(hidden)]
    pub fn coarsened(&self) -> Coarsening {
        // Of a bond's two directions, the later finds its ends as the earlier left them.
        let is_symmetric = self.adjacency.is_symmetric();
        let counts = |&(a, b, weight): &Entry| weight != 0.0 && (a < b || !is_symmetric);
        let mut edges = Vec::with_capacity(self.adjacency.nonzeros());
        self.adjacency.entries().filter(counts).for_each(|edge| edges.push(edge));
        edges.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
        let mut partners: Vec<u32> = (0..self.nodes() as u32).collect();
        for (a, b, _) in edges {
            if partners[a as usize] == a && partners[b as usize] == b {
                partners.swap(a as usize, b as usize);
            }
        }

        let pairs = (0..).zip(partners).map(|(node, partner)| [node, partner]);
        let members: Vec<_> = pairs.filter(|[node, partner]| node <= partner).collect();
        let mut parents = vec![0; self.nodes()];
        for (parent, pair) in (0..).zip(&members) {
            pair.iter().for_each(|&node| parents[node as usize] = parent);
        }

        let contract = |matrix: &Csr| {
            let entries = matrix
                .entries()
                .map(|(a, b, weight)| (parents[a as usize], parents[b as usize], weight));
            Csr::collect(members.len(), members.len(), entries.filter(|(a, b, _)| a != b))
        };
        let contract_type = |edges: &EdgeType| EdgeType {
            label: edges.label.clone(),
            adjacency: contract(&edges.adjacency),
        };
        let edge_types = self.edge_types.iter().map(contract_type).collect();
        let graph = Self { edge_types, ..Self::plain(contract(&self.adjacency)) };
        Coarsening { members, graph }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heaviest_edge_is_matched_first() {
        let path = [(0, 1, 1.0), (1, 2, -5.0), (2, 3, 2.0), (3, 3, 9.0)];
        let entries: Vec<_> = path.iter().flat_map(|&(a, b, w)| [(a, b, w), (b, a, w)]).collect();
        let coarse = Graph::new(Csr::new(4, 4, &entries).unwrap()).unwrap().coarsened();
        assert_eq!(coarse.members, [[0, 0], [1, 2], [3, 3]]);
        let entries: Vec<_> = coarse.graph.adjacency().entries().collect();
        assert_eq!(entries, [(0, 1, 1.0), (1, 0, 1.0), (1, 2, 2.0), (2, 1, 2.0)]);
    }

    #[test]
    fn two_coarsenings_halve_each_side_of_a_torus() {
        let coarse = "torus:6x8".parse::<Graph>().unwrap().coarsened().graph.coarsened().graph;
        let halved = "torus:3x4".parse::<Graph>().unwrap();
        assert_eq!(*coarse.adjacency(), halved.adjacency().map(|(.., weight)| 2.0 * weight));
    }
}
