//! A network on the counts of a crystal's [`Neighbourhood`].

use std::array::from_fn;
use std::collections::BTreeSet;

use monograph_crystal::{Neighbourhood, ParentLattice, Site};

use super::squares::{LARGEST_CHANGE, SUMS};
use super::{Activate, Head, LocalNetwork, Member, Perceptron, Squares, Terms};
use crate::Torus;

impl LocalNetwork {
    /// The members' first layers take the neighbourhood's columns. `species_energies` has a value for
    /// each of its site columns.
    pub fn on_crystal(
        torus: &Torus,
        neighbourhood: &Neighbourhood,
        (members, species_energies): (&[Member], &[f64]),
        activate: Activate,
    ) -> Self {
        let (lattice, columns) = (torus.lattice(), neighbourhood.columns());
        let range = |member: &Member, unit: usize| {
            let first = &member.layers[0];
            let weights = first.weights[unit * columns.len()..][..columns.len()].iter();
            let weights = Vec::from_iter(weights.copied().map(f64::from));
            Range::new(lattice, neighbourhood, &weights, first.bias[unit].into())
        };
        let bound = |member: &Member, unit| {
            range(member, unit).sums.into_iter().map(f64::abs).fold(0.0, f64::max)
        };
        let head = match Squares::new(members, |member, unit| range(member, unit).headroom() >= 1.0)
        {
            Some(squares) => Head::Squares(squares),
            None => Head::Perceptron(Perceptron::new(members, bound, activate)),
        };
        let bias = head.quantise(members, |member, unit| member.layers[0].bias[unit].into());
        let weights = Vec::from_iter((0..columns.len()).map(|column| {
            head.quantise(members, |it, unit| {
                it.layers[0].weights[unit * columns.len() + column].into()
            })
        }));

        let species = lattice.sublattices().iter().map(|it| it.species.len()).fold(1, usize::max);
        let (repeats, sites) = (torus.repeats(), vec![Terms::default(); torus.basis().len()]);
        let mut network = Self { species, repeats, head, pairs: vec![], triplets: vec![], sites };
        for orbit in neighbourhood.orbits() {
            let own =
                || orbit.columns.clone().map(|at| (&columns[at].occupants[..], &weights[at][..]));
            let legs = network.add_rows(orbit.cluster.len(), own());
            for cluster in BTreeSet::from_iter(lattice.images(&orbit.cluster)) {
                network.add_cluster(torus, &cluster, &legs);
                let centres = network.sites.iter_mut().zip(torus.basis());
                for (terms, _) in
                    centres.filter(|(_, it)| cluster == [Site { cell: [0; 3], ..**it }])
                {
                    terms.first_sums = sum(&bias, &weights[orbit.columns.start], 1);
                    terms.energies = species_energies[orbit.columns.clone()].to_vec();
                }
            }
        }
        network
    }

    /// Stores the weights of an orbit of so many sites, given those of each arrangement. Returns where
    /// they stand, as seen from each site whose occupant counts.
    fn add_rows<'a>(
        &mut self,
        sites: usize,
        arrangements: impl Iterator<Item = (&'a [u8], &'a [i32])> + Clone,
    ) -> Vec<usize> {
        let (species, zeros) = (self.species as u8, vec![0; self.head.lanes()]);
        let of = |wanted: &[u8]| {
            arrangements.clone().find(|it| it.0 == wanted).map_or(&zeros[..], |it| it.1)
        };
        if sites < 3 {
            self.pairs.push((0..species).flat_map(|it| sum(of(&[it]), of(&[0]), -1)).collect());
            return vec![self.pairs.len() - 1];
        }
        let both = || (0..species).flat_map(|own| (0..species).map(move |other| (own, other)));
        self.triplets.push(both().flat_map(|(own, other)| of(&[own, other])).copied().collect());
        self.triplets.push(both().flat_map(|(own, other)| of(&[other, own])).copied().collect());
        vec![self.triplets.len() - 2, self.triplets.len() - 1]
    }

    /// Makes each site of the unit cell a leg of a cluster, where its place in the basis lets it be.
    fn add_cluster(&mut self, torus: &Torus, cluster: &[Site], rows: &[usize]) {
        for (leg, &row) in (cluster.len() - rows.len()..).zip(rows) {
            let sites = self.sites.iter_mut().zip(torus.basis());
            for (terms, own) in sites.filter(|(_, own)| own.basis == cluster[leg].basis) {
                let offset = |site: Site| {
                    let cell = from_fn(|i| site.cell[i] - cluster[leg].cell[i] + own.cell[i]);
                    torus.locate(Site { cell, ..site })
                };
                match cluster.len() {
                    3 => terms.triplets.push((offset(cluster[0]), offset(cluster[3 - leg]), row)),
                    _ => terms.pairs.push((offset(cluster[0]), row)),
                }
            }
        }
    }
}

/// The factor by which a unit of the first layer can be scaled, with its sums still fitting [`Squares`].
pub fn headroom(
    lattice: &ParentLattice,
    neighbourhood: &Neighbourhood,
    weights: &[f64],
    bias: f64,
) -> f64 {
    Range::new(lattice, neighbourhood, weights, bias).headroom()
}

/// Bounds on one unit, in every configuration.
struct Range {
    /// Its lowest and highest sum.
    sums: [f64; 2],
    /// The sizes of the changes that one flip makes to it, added over all sites.
    changes: f64,
}

impl Range {
    fn new(lattice: &ParentLattice, around: &Neighbourhood, weights: &[f64], bias: f64) -> Self {
        let sublattice = |site: &Site| lattice.basis()[site.basis].sublattice;
        let size = |site: &Site| lattice.multiplicity(sublattice(site)) as f64;
        let count = lattice.sublattices().len();
        let (mut sums, mut changes) = (vec![[bias; 2]; count], vec![0.0; count]);
        for orbit in around.orbits() {
            let (centre, legs) =
                (&orbit.cluster[0], &orbit.cluster[1.min(orbit.cluster.len() - 1)..]);
            // A neighbour may also hold the occupant that has no column.
            let none = (orbit.cluster.len() > 1).then_some(0.0);
            let own = || weights[orbit.columns.clone()].iter().copied().chain(none);
            let ends = [own().fold(f64::MAX, f64::min), own().fold(f64::MIN, f64::max)];
            let clusters = orbit.multiplicity as f64;
            (0..2).for_each(|end| sums[sublattice(centre)][end] += clusters * ends[end]);
            for leg in legs {
                changes[sublattice(leg)] +=
                    clusters * size(centre) / size(leg) * (ends[1] - ends[0]);
            }
        }
        let widest = |[a, b]: [f64; 2], [low, high]: [f64; 2]| [a.min(low), b.max(high)];
        Self {
            sums: sums.into_iter().fold([0.0; 2], widest),
            changes: changes.into_iter().fold(0.0, f64::max),
        }
    }

    fn headroom(&self) -> f64 {
        let [low, high] = self.sums.map(f64::abs);
        let of_changes = (LARGEST_CHANGE / (2.0 * high * self.changes)).sqrt();
        (-SUMS[0] / low).min(SUMS[1] / high).min(of_changes)
    }
}

/// a + `times` × b.
fn sum(a: &[i32], b: &[i32], times: i32) -> Vec<i32> {
    a.iter().zip(b).map(|(a, b)| a.wrapping_add(b.wrapping_mul(times))).collect()
}
