//! Counts which components neighbour each other in each shell, for short-range order.

use std::sync::Arc;

use monograph_crystal::{Neighbourhood, Reach};
use monograph_plan::graph::Graph;

use crate::{Sublattices, Torus};

/// A crystal's shells reach as far as this many neighbours, but are no more than [`MOST_SHELLS`].
const NEIGHBOURS: usize = 80;
const MOST_SHELLS: usize = 6;
/// Distances that differ by less than this share are one shell.
const EQUAL: f64 = 1e-4;
/// The cells that are counted together.
const CHUNK_CELLS: usize = 4096;

/// The first shells of neighbours.
pub struct Shells {
    /// Each one's distance, or the label of its type of edge.
    pub labels: Vec<String>,
    bonds: Bonds,
}

enum Bonds {
    /// With the shell of each orbit of pairs, which follow those of the centres.
    Crystal(Arc<Torus>, Neighbourhood, Vec<usize>),
    /// The two ends of each shell's bonds.
    Graph(Vec<Vec<[u32; 2]>>),
}

impl Shells {
    /// The shells of the sites that can change. There are none if the lattice has too many species.
    pub fn of_crystal(torus: &Arc<Torus>) -> Self {
        let lattice = torus.lattice();
        let reach = Reach { pairs: lattice.reach_of_pairs(NEIGHBOURS), triplets: 0.0 };
        let (mut distances, mut shell_of) = (Vec::<f64>::new(), Vec::new());
        let mut clusters = lattice.orbits(reach).unwrap_or_default();
        for distance in clusters.iter().filter(|it| it.len() == 2).map(|it| lattice.diameter(it)) {
            if distances.last().is_none_or(|last| distance > last * (1.0 + EQUAL)) {
                distances.push(distance);
            }
            shell_of.push(distances.len() - 1);
        }
        clusters
            .truncate(clusters.len() - shell_of.iter().filter(|&&it| it >= MOST_SHELLS).count());
        let labels = distances.iter().take(MOST_SHELLS).map(|it| format!("{it:.3}")).collect();
        match Neighbourhood::new(lattice, &clusters) {
            Ok(around) => Self { labels, bonds: Bonds::Crystal(torus.clone(), around, shell_of) },
            Err(_) => Self::none(),
        }
    }

    /// A shell for each type of edge, whatever the edges' weights.
    pub fn of_graph(graph: &Graph) -> Self {
        let bonds = Vec::from_iter(graph.shells().into_iter().take(MOST_SHELLS).map(|shell| {
            let is_bond = |&(i, j, weight): &(u32, u32, f64)| {
                weight != 0.0 && (i < j || (i > j && shell.at(j, i) == 0.0))
            };
            shell.entries().filter(is_bond).map(|(i, j, _)| [i, j]).collect()
        }));
        let label = |at: usize| graph.edge_types().get(at).map_or("1", |it| &it.label).to_owned();
        Self { labels: (0..bonds.len()).map(label).collect(), bonds: Bonds::Graph(bonds) }
    }

    /// No shells at all.
    pub fn none() -> Self {
        Self { labels: Vec::new(), bonds: Bonds::Graph(Vec::new()) }
    }

    /// `[shell, component, component]`: the bonds between them, each counted from both ends.
    pub fn count(&self, sublattices: &Sublattices, occupants: &[u8]) -> Vec<u64> {
        let (species, components) =
            (sublattices.species, sublattices.species * sublattices.all.len());
        let mut counts = vec![0; self.labels.len() * components * components];
        let mut add = |shell: usize, a: usize, b: usize, count: u64| {
            counts[(shell * components + a) * components + b] += count;
        };
        match &self.bonds {
            Bonds::Graph(shells) => {
                let of_site =
                    |(site, &it)| (sublattices.of(site) * species + usize::from(it)) as u32;
                let held = Vec::from_iter(occupants.iter().enumerate().map(of_site));
                for (shell, bonds) in shells.iter().enumerate() {
                    let mut found = vec![0; components * components];
                    for &[i, j] in bonds {
                        found
                            [held[i as usize] as usize * components + held[j as usize] as usize] +=
                            1;
                    }
                    for (at, count) in found.into_iter().enumerate() {
                        add(shell, at / components, at % components, count);
                        add(shell, at % components, at / components, count);
                    }
                }
            }
            Bonds::Crystal(torus, around, shell_of) => {
                let (totals, columns) =
                    (column_totals(torus, around, occupants), around.columns().len());
                let first = |basis: usize| {
                    let site = torus.basis().iter().position(|site| site.basis == basis);
                    sublattices.of(site.expect("it can change")) * species
                };
                let (centres, pairs): (Vec<_>, Vec<_>) =
                    around.orbits().iter().partition(|orbit| orbit.cluster.len() == 1);
                for (orbit, &shell) in pairs.iter().zip(shell_of) {
                    let [centre, leg] = [0, 1].map(|at| first(orbit.cluster[at].basis));
                    let own = centres.iter().find(|it| first(it.cluster[0].basis) == centre);
                    for (occupant, own) in own.expect("it is described").columns.clone().enumerate()
                    {
                        let totals = &totals[own * columns..][..columns];
                        let others = &totals[orbit.columns.clone()];
                        let rest =
                            totals[own] * orbit.multiplicity as u64 - others.iter().sum::<u64>();
                        for (other, &count) in [rest].iter().chain(others).enumerate() {
                            add(shell, centre + occupant, leg + other, count);
                        }
                    }
                }
            }
        }
        counts
    }
}

/// `[site column, column]`: the counts of all sites that hold one species on one sublattice.
fn column_totals(torus: &Torus, around: &Neighbourhood, occupants: &[u8]) -> Vec<u64> {
    let (configuration, columns) = (torus.configuration(occupants), around.columns().len());
    let (cells, mut totals) =
        (configuration.supercell.cells(), vec![0; around.site_columns() * columns]);
    for first in (0..cells).step_by(CHUNK_CELLS) {
        for row in
            around.count(&[(&configuration, first..cells.min(first + CHUNK_CELLS))]).chunks(columns)
        {
            let own = row.iter().position(|&count| count == 1).expect("a site has a species");
            totals[own * columns..]
                .iter_mut()
                .zip(row)
                .for_each(|(sum, &it)| *sum += u64::from(it));
        }
    }
    totals
}
