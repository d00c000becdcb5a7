//! The symmetry orbits of the pairs and triplets that a site is part of.
//!
//! Only sites that can change take part. A cluster is ordered: its first site is the centre, so a
//! pair of unlike sites is in one orbit as seen from each end.

use std::collections::HashSet;
use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::geometry::{Matrix, points_between, reciprocal_lengths};
use crate::{ParentLattice, Site};

/// The most neighbours within the reach of pairs.
pub(crate) const MOST_NEIGHBOURS: usize = 4096;
/// The most neighbours within the reach of triplets.
const MOST_TRIPLET_NEIGHBOURS: usize = 256;
/// Distances that differ by less than this share are equal but for rounding.
const EQUAL: f64 = 1e-4;

/// The longest sides of the clusters that a site's energy depends on, in the lattice's units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// Of pairs.
    pub pairs: f64,
    /// Of triplets; zero for none. Pairs reach at least as far.
    pub triplets: f64,
}

/// A centre in the cell at the origin, and none, one or two of its neighbours.
pub type Cluster = Vec<Site>;

impl ParentLattice {
    /// The basis sites that can hold more than one species.
    pub fn variable_sites(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.basis().len()).filter(|&basis| self.species_on(basis).len() > 1)
    }

    /// One cluster of each orbit: the centres, then the pairs, then the triplets, each by size. It is
    /// `None` if they are too many.
    pub fn orbits(&self, reach: Reach) -> Option<Vec<Cluster>> {
        let mut orbits = Vec::new();
        for centre in self.centres() {
            let neighbours = self.neighbours(centre, reach.pairs.max(reach.triplets))?;
            let pairs = neighbours.iter().map(|&(_, neighbour)| vec![centre, neighbour]);
            let triplets = self.triplets(centre, reach.triplets)?.into_iter().map(|(_, it)| it);
            let mut seen = HashSet::new();
            for cluster in [vec![centre]].into_iter().chain(pairs).chain(triplets) {
                if !seen.contains(&cluster) {
                    seen.extend(self.images(&cluster).chain(self.images(&reversed(&cluster))));
                    orbits.push(cluster);
                }
            }
        }
        // The bits of positive floats are in their order.
        orbits.sort_by_cached_key(|cluster| (cluster.len(), self.diameter(cluster).to_bits()));
        Some(orbits)
    }

    /// The shortest reach of pairs within which some site has so many neighbours.
    pub fn reach_of_pairs(&self, count: usize) -> f64 {
        let of_centre = |centre| {
            let mut radii = std::iter::successors(Some(self.radius_of(count)), |r| Some(1.1 * r));
            let found = radii.find_map(|radius| match self.neighbours(centre, radius) {
                Some(neighbours) => neighbours.get(count - 1).map(|&(distance, _)| distance),
                None => Some(radius),
            });
            found.expect("the radii grow without end")
        };
        self.centres().map(of_centre).fold(f64::INFINITY, f64::min)
    }

    /// The longest reach of triplets within which no site has more than so many; zero if none has.
    pub fn reach_of_triplets(&self, most: usize) -> f64 {
        // Among n neighbours, about n² / 4 pairs are close enough to each other.
        let radius = self.reach_of_pairs(4 * most.isqrt());
        let sizes = Vec::from_iter(self.centres().map(|centre| {
            Vec::from_iter(self.triplets(centre, radius).into_iter().flatten().map(|it| it.0))
        }));
        let too_far =
            sizes.iter().filter_map(|it| it.get(most)).fold(f64::INFINITY, |a, &b| a.min(b));
        let within = sizes.iter().flatten().filter(|&&size| size * (1.0 + 2.0 * EQUAL) < too_far);
        within.fold(0.0, |a, &b| a.max(b))
    }

    /// The longest distance between two sites of a cluster.
    pub fn diameter(&self, cluster: &[Site]) -> f64 {
        let positions = Vec::from_iter(cluster.iter().map(|&site| self.position(site)));
        let from = |a| positions.iter().map(move |b| distance(a, b));
        positions.iter().flat_map(from).fold(0.0, f64::max)
    }

    /// A cluster under each operation, moved back to the cell at the origin. Some may be equal.
    pub fn images(&self, cluster: &[Site]) -> impl Iterator<Item = Cluster> {
        self.operations().iter().map(move |operation| {
            let origin = operation.apply(cluster[0]).cell;
            let moved = |Site { cell, basis }| Site {
                cell: std::array::from_fn(|axis| cell[axis] - origin[axis]),
                basis,
            };
            cluster.iter().map(|&site| moved(operation.apply(site))).collect()
        })
    }

    /// One site of each sublattice that can change.
    fn centres(&self) -> impl Iterator<Item = Site> {
        let mut seen = HashSet::new();
        let is_first = move |&basis: &usize| seen.insert(self.basis()[basis].sublattice);
        self.variable_sites().filter(is_first).map(|basis| Site { cell: [0; 3], basis })
    }

    /// The radius of a ball that holds so many variable sites on average.
    fn radius_of(&self, count: usize) -> f64 {
        let volume = Matrix::from(self.cell()).determinant().abs();
        (0.75 / PI * volume * count as f64 / self.variable_sites().count() as f64).cbrt()
    }

    /// The variable sites around a centre with their distances, nearest first, unless too many.
    fn neighbours(&self, centre: Site, reach: f64) -> Option<Vec<(f64, Site)>> {
        let reach =
            Some(reach * (1.0 + EQUAL)).filter(|&it| it < self.radius_of(MOST_NEIGHBOURS))?;
        let steps = reciprocal_lengths(&self.cell().into()).map(|it| (reach * it) as i32 + 1);
        let cells = points_between(steps.map(|step| -step), steps);
        let origin = self.position(centre);
        let mut found: Vec<_> = cells
            .flat_map(|cell| self.variable_sites().map(move |basis| Site { cell, basis }))
            .map(|site| (distance(&self.position(site), &origin), site))
            .filter(|&(distance, site)| site != centre && distance <= reach)
            .collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        (found.len() <= MOST_NEIGHBOURS).then_some(found)
    }

    /// Each triplet around a centre once, with its diameter, smallest first.
    fn triplets(&self, centre: Site, reach: f64) -> Option<Vec<(f64, Cluster)>> {
        let near =
            self.neighbours(centre, reach).filter(|it| it.len() <= MOST_TRIPLET_NEIGHBOURS)?;
        let positions = Vec::from_iter(near.iter().map(|&(_, site)| self.position(site)));
        let mut found: Vec<_> = (0..near.len())
            .flat_map(|far| (0..far).map(move |close| (close, far)))
            .map(|(a, b)| (distance(&positions[a], &positions[b]).max(near[b].0), a, b))
            .filter(|&(diameter, ..)| diameter <= reach * (1.0 + EQUAL))
            .map(|(diameter, a, b)| (diameter, vec![centre, near[a].1, near[b].1]))
            .collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some(found)
    }
}

/// The same centre with its neighbours in the other order.
pub(crate) fn reversed(cluster: &[Site]) -> Cluster {
    cluster[..1].iter().chain(cluster[1..].iter().rev()).copied().collect()
}

fn distance(a: &[f64; 3], b: &[f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}
