//! A network wrapped around one tile, as the lists that a move follows.

use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::aligned::Aligned;
use super::links::Flip;
use super::{Head, LocalNetwork, Screen, Terms, Tiling, Vector};
use crate::Sublattices;
use crate::torus::Offset;

/// All that moves need and never change. Replicas share it.
#[derive(Clone, Debug)]
pub struct Tables {
    /// What may sit where.
    pub sublattices: Sublattices,
    /// How the cell is cut. The lists are those of one tile, taken as periodic.
    pub tiling: Tiling,
    /// What turns sums into energies.
    pub head: Head,
    /// The estimate that spares most moves their evaluation.
    pub screen: Screen,
    /// One for each site of a cell.
    pub stencils: Vec<Stencil>,
    /// The links of all stencils.
    pub links: Vec<Link>,
    /// For each triplet of all stencils, the first of its rows: one for each occupant of its other site.
    pub triplets: Vec<u32>,
    /// `[cell of a tile, stencil]`: the site of each link, and then the other site of each triplet.
    pub neighbours: Vec<u32>,
    /// The entries of `neighbours` for one cell.
    pub neighbours_per_cell: usize,
    /// `[stencil, occupant]`: the energy that a site has beside the network's.
    pub site_energies: Vec<f64>,
    /// `[stencil, vector]`: the sums while every site holds occupant 0.
    pub first_sums: Vec<Vector>,
    changes: Aligned,
}

/// Which links and triplets one site of a cell has.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stencil {
    /// Its first link. Those with triplets come first, and no two have the same site.
    pub first_link: u32,
    /// How many it has.
    pub links: u32,
    /// Its first triplet. They are in the order of their links.
    pub first_triplet: u32,
    /// How many it has.
    pub triplets: u32,
}

/// What a flip adds to the sums of one site.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    /// The row that it adds.
    pub row: u32,
    /// How many triplets add a row too.
    pub triplets: u32,
}

/// The terms of a site on one centre. In a small cell, many periodic images are the same site.
#[derive(Default)]
struct Merged {
    /// `[occupant, lane]`.
    pair: Vec<i32>,
    /// By the other site: `[its occupant, the site's own, lane]`.
    triplets: BTreeMap<Offset, Vec<i32>>,
}

/// Distinct rows, each `[occupant, lane]`.
#[derive(Default)]
struct Rows {
    values: Vec<i32>,
    known: HashMap<Vec<i32>, u32>,
}

impl Tables {
    /// A large cell is cut into regions with about `region_sites` sites that move.
    pub fn new(network: &LocalNetwork, sublattices: &Sublattices, region_sites: usize) -> Self {
        let (tiling, head) = (network.tiling(region_sites), network.head.clone());
        let (species, row_length) = (network.species, network.species * head.lanes());
        let (mut stencils, mut links, mut triplets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rows, mut offsets) = (Rows::default(), Vec::new());
        for (own, terms) in network.sites.iter().enumerate() {
            let mut merged = Vec::from_iter(merge(network, terms, own, tiling.tile));
            merged.sort_by_key(|(_, it)| it.triplets.is_empty());
            let (first_link, first_triplet) = (links.len() as u32, triplets.len() as u32);
            for (_, Merged { pair, triplets: own }) in &merged {
                links.push(Link { row: rows.find(pair, row_length), triplets: own.len() as u32 });
                triplets.extend(own.values().map(|table| rows.find(table, row_length)));
            }
            offsets.extend(merged.iter().map(|(centre, _)| *centre));
            offsets.extend(merged.iter().flat_map(|(_, it)| it.triplets.keys()));
            let (links, triplets) = (merged.len() as u32, triplets.len() as u32 - first_triplet);
            stencils.push(Stencil { first_link, links, first_triplet, triplets });
        }
        let energies = |terms: &Terms| {
            Vec::from_iter((0..species).map(|it| terms.energies.get(it).copied().unwrap_or(0.0)))
        };
        let mut tables = Self {
            sublattices: sublattices.clone(),
            screen: Screen::none(sublattices, head.lanes()),
            neighbours: neighbours(&tiling, &offsets),
            neighbours_per_cell: offsets.len(),
            site_energies: network.sites.iter().flat_map(energies).collect(),
            first_sums: network.sites.iter().flat_map(|it| head.pack(&it.first_sums)).collect(),
            changes: Aligned::copy_of(&rows.changes(&head, species)),
            stencils,
            links,
            triplets,
            tiling,
            head,
        };
        tables.screen = Screen::fit(&tables);
        tables
    }

    /// `[occupant before, occupant after, row, vector]`: what a flip adds to a site's sums.
    pub fn changes(&self) -> &[Vector] {
        &self.changes
    }

    /// What a change of a site of a tile does, and the change of its own energy.
    #[inline(always)]
    pub(super) fn flip<'a>(
        &'a self,
        occupants: &'a [u8],
        (site, from, to): (usize, u8, u8),
    ) -> (Flip<'a>, f64) {
        let (basis, species) = (self.stencils.len() as u32, self.sublattices.species);
        let (cell, own) = ((site as u32 / basis) as usize, (site as u32 % basis) as usize);
        let Stencil { first_link, links, first_triplet, triplets } = self.stencils[own];
        let [first_link, links, first_triplet, triplets, from, to] =
            [first_link, links, first_triplet, triplets, from.into(), to.into()]
                .map(|it| it as usize);
        let first = cell * self.neighbours_per_cell + first_link + first_triplet;
        let (sites, others) = self.neighbours[first..][..links + triplets].split_at(links);
        let length = self.changes.len() / (species * species);
        let flip = Flip {
            vectors: self.head.vectors(),
            links: &self.links[first_link..][..links],
            sites,
            triplets: &self.triplets[first_triplet..][..triplets],
            others,
            occupants,
            changes: &self.changes[(from * species + to) * length..][..length],
        };
        (flip, self.site_energies[own * species + to] - self.site_energies[own * species + from])
    }
}

/// A site's terms by their centre, on a periodic box.
fn merge(
    network: &LocalNetwork,
    terms: &Terms,
    own: usize,
    sides: [usize; 3],
) -> BTreeMap<Offset, Merged> {
    let (species, lanes) = (network.species, network.head.lanes());
    // With z first, sorted sites are in the order of their addresses.
    let wrap = |(cells, basis): Offset| {
        (from_fn(|axis| cells[2 - axis].rem_euclid(sides[2 - axis] as i32)), basis)
    };
    let add = |to: &mut Vec<i32>, rows: usize, row: &dyn Fn(usize) -> Vec<i32>| {
        to.resize(rows * lanes, 0);
        let values = (0..rows).flat_map(row);
        to.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.wrapping_add(value));
    };
    let mut merged = BTreeMap::<Offset, Merged>::new();
    for &(centre, pair) in &terms.pairs {
        let row = |occupant: usize| network.pairs[pair][occupant * lanes..][..lanes].to_vec();
        add(&mut merged.entry(wrap(centre)).or_default().pair, species, &row);
    }
    for &(centre, other, triplet) in &terms.triplets {
        let row = |own, other| {
            network.triplets[triplet][(own * species + other) * lanes..][..lanes].to_vec()
        };
        let merged = merged.entry(wrap(centre)).or_default();
        merged.pair.resize(species * lanes, 0);
        if wrap(other) != ([0; 3], own as u32) {
            let table = merged.triplets.entry(wrap(other)).or_default();
            add(table, species * species, &|at| row(at % species, at / species));
        } else if triplet % 2 == 0 {
            // Both legs are images of the site. It is listed once as each, and counts once.
            add(&mut merged.pair, species, &|occupant| row(occupant, occupant));
        }
    }
    merged
}

/// The sites at some wrapped offsets from each cell of a tile.
fn neighbours(tiling: &Tiling, offsets: &[Offset]) -> Vec<u32> {
    let [a, b, c] = tiling.tile;
    let mut sites = vec![0; a * b * c * offsets.len()];
    sites.par_chunks_mut(offsets.len()).enumerate().for_each(|(cell, sites)| {
        let point = [cell % a, cell / a % b, cell / (a * b)];
        for (site, &([z, y, x], basis)) in sites.iter_mut().zip(offsets) {
            let [x, y, z] = from_fn(|axis| {
                let moved = point[axis] + [x, y, z][axis] as usize;
                if moved < tiling.tile[axis] { moved } else { moved - tiling.tile[axis] }
            });
            *site = ((x + a * (y + b * z)) * tiling.basis) as u32 + basis;
        }
    });
    sites
}

impl Rows {
    /// The number of the first of these rows.
    fn find(&mut self, rows: &[i32], row_length: usize) -> u32 {
        self.known.get(rows).copied().unwrap_or_else(|| {
            let first = (self.values.len() / row_length) as u32;
            self.values.extend(rows);
            self.known.insert(rows.to_vec(), first);
            first
        })
    }

    fn changes(&self, head: &Head, species: usize) -> Vec<Vector> {
        let lanes = head.lanes();
        let between = |change: usize| {
            self.values.chunks(species * lanes).flat_map(move |row| {
                let [from, to] = [change / species, change % species].map(|it| &row[it * lanes..]);
                (0..lanes).map(|lane| to[lane].wrapping_sub(from[lane]))
            })
        };
        head.pack(&Vec::from_iter((0..species * species).flat_map(between)))
    }
}
