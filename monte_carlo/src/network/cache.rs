//! The sums of one configuration, and sweeps over it: whole, or a region at a time on all cores.

use rayon::prelude::*;

use super::aligned::Aligned;
use super::cell::Cell;
use super::perceptron::Workspace;
use super::{Head, Tables, Vector};
use crate::moves::Proposer;
use crate::simd::vectorised;
use crate::walk::Run;
use crate::{Boltzmann, Chain, Draws, Replica, derived_seed};

/// The sites whose energies are found together.
const EVALUATED_AT_ONCE: usize = 256;

/// A configuration with all that follows from it.
#[derive(Clone, Debug)]
pub struct Cache {
    occupants: Vec<u8>,
    sums: Aligned,
    energies: Vec<f32>,
}

impl Cache {
    /// Builds the sums, by flipping each site from occupant 0.
    pub fn new(tables: &Tables, occupants: &[u8]) -> Self {
        let mut cache = Self::blank(tables, occupants.len());
        if occupants.len() == tables.tiling.tile_sites() {
            let mut cell = cache.cell(tables);
            occupants.iter().enumerate().for_each(|(site, &it)| cell.set(site, it));
        } else {
            let (core, mut wanted) = (tables.tiling.core_sites(), occupants.to_vec());
            for origin in tables.tiling.covering_origins() {
                let wanted = tables.tiling.split(&mut wanted, origin);
                cache.in_tiles(tables, origin, |index, mut cell| {
                    let wanted = wanted[index].concat();
                    core.iter().for_each(|&site| cell.set(site as usize, wanted[site as usize]));
                    0
                });
            }
        }
        if let Head::Perceptron(perceptron) = &tables.head {
            let sites = Vec::from_iter(0..EVALUATED_AT_ONCE as u32);
            let sums = cache.sums.par_chunks(EVALUATED_AT_ONCE * tables.head.vectors());
            let chunks = cache.energies.par_chunks_mut(EVALUATED_AT_ONCE).zip(sums);
            chunks.for_each_init(Workspace::default, |workspace, (energies, sums)| {
                perceptron.evaluate(sums, &sites[..energies.len()], workspace);
                energies.copy_from_slice(&workspace.energies);
            });
        }
        cache
    }

    /// `[site, vector]`: the first layer's sums.
    pub fn sums(&self) -> &[Vector] {
        &self.sums
    }

    /// E − Σ μ n, from the sums and so with no trace of the moves that led there.
    pub fn energy(&self, tables: &Tables) -> f64 {
        let learned = match &tables.head {
            Head::Squares(squares) => squares.energy(&self.sums),
            Head::Perceptron(perceptron) => {
                let constant = perceptron.constant * self.energies.len() as f64;
                self.energies.iter().copied().map(f64::from).sum::<f64>() + constant
            }
        };
        learned + tables.linear_energy(&self.occupants)
    }

    /// Tries at least so many moves at a replica's temperature, and brings the replica up to date.
    /// Returns how many it tried.
    pub fn sweep(&mut self, tables: &Tables, replica: &mut Replica, moves: u64) -> u64 {
        let Replica { beta, seed, .. } = *replica;
        let mut tried = 0;
        if tables.tiling.is_whole() {
            advance(self.chain(tables, 0.0, seed), beta, moves as usize);
            tried = moves;
        } else {
            let core = tables.tiling.core_sites();
            for pass in 0..tables.passes(moves) {
                let seed = derived_seed(seed, pass);
                tried += self.in_tiles(tables, tables.tiling.origin(seed), |index, cell| {
                    let moves =
                        Proposer::among(&tables.sublattices, cell.occupants, core.iter().copied());
                    let (count, draws) = (moves.movable(), Draws::new(tile_seed(seed, index)));
                    advance(Chain { cell, moves, energy: 0.0, draws }, beta, count);
                    count as u64
                });
            }
        }
        replica.occupants.copy_from_slice(&self.occupants);
        replica.energy = self.energy(tables);
        tried
    }

    /// Lets the one walker of a run take so many steps. The tables must be those of a whole cell.
    pub fn walk(tables: &Tables, run: &mut Run, seed: u64, steps: u64) {
        let mut cache = Self::new(tables, &run.walkers[0].occupants);
        let energy = cache.energy(tables);
        vectorised(
            #[inline(always)]
            || run.advance(&mut cache.chain(tables, energy, seed), steps),
        );
        run.walkers[0].energy = cache.energy(tables);
        run.walkers[0].occupants = cache.occupants;
    }

    pub(super) fn cell<'a>(&'a mut self, tables: &'a Tables) -> Cell<'a> {
        Cell::new(tables, (&mut self.occupants, &mut self.sums, &mut self.energies))
    }

    fn chain<'a>(
        &'a mut self,
        tables: &'a Tables,
        energy: f64,
        seed: u64,
    ) -> Chain<Cell<'a>, Proposer<'a>> {
        let moves = Proposer::new(&tables.sublattices, &self.occupants);
        Chain { cell: self.cell(tables), moves, energy, draws: Draws::new(seed) }
    }

    /// So many sites that all hold occupant 0, with no energies yet.
    fn blank(tables: &Tables, sites: usize) -> Self {
        let mut sums = Aligned::zeroed(sites * tables.head.vectors());
        let cells = sums.par_chunks_mut(tables.first_sums.len()).with_min_len(4096);
        cells.for_each(|cell| cell.copy_from_slice(&tables.first_sums));
        let energies =
            if let Head::Perceptron(_) = tables.head { vec![0.0; sites] } else { vec![] };
        Self { occupants: vec![0; sites], sums, energies }
    }

    /// Works on a copy of each tile, and writes it back. Returns the sum of what `work` does.
    fn in_tiles(
        &mut self,
        tables: &Tables,
        origin: [usize; 3],
        work: impl Fn(usize, Cell<'_>) -> u64 + Sync,
    ) -> u64 {
        let tiling = &tables.tiling;
        let tiles = (
            tiling.split(&mut self.occupants, origin),
            tiling.split(&mut self.sums, origin),
            tiling.split(&mut self.energies, origin),
        );
        let blank = || Self::blank(tables, tiling.tile_sites());
        let on_tile =
            |copy: &mut Self,
             (index, (occupants, sums, energies)): (_, (Vec<_>, Vec<_>, Vec<_>))| {
                gather(&occupants, &mut copy.occupants);
                gather(&sums, &mut copy.sums);
                gather(&energies, &mut copy.energies);
                let done = work(index, copy.cell(tables));
                scatter(&copy.occupants, occupants);
                scatter(&copy.sums, sums);
                scatter(&copy.energies, energies);
                done
            };
        tiles.into_par_iter().enumerate().map_init(blank, on_tile).sum()
    }
}

impl Tables {
    /// The passes over all tiles that try about so many moves. In one, a tile tries as many as its core
    /// has sites that can move.
    pub fn passes(&self, moves: u64) -> u64 {
        let cores = self.tiling.core_sites().len() * self.tiling.grid().iter().product::<usize>();
        let share = self.sublattices.movable() as f64 / self.sublattices.sites as f64;
        (moves as f64 / (share * cores as f64)).round().max(1.0) as u64
    }

    /// What the occupants add to E − Σ μ n, beside the network.
    pub fn linear_energy(&self, occupants: &[u8]) -> f64 {
        let (species, mut counts) =
            (self.sublattices.species, vec![0u32; self.site_energies.len()]);
        for (&occupant, own) in occupants.iter().zip((0..self.stencils.len()).cycle()) {
            counts[own * species + usize::from(occupant)] += 1;
        }
        let terms = counts.iter().zip(&self.site_energies).map(|(&it, each)| f64::from(it) * each);
        terms.sum::<f64>() - self.sublattices.chemical_work(occupants)
    }
}

/// Tries so many moves, with the estimates and the random numbers in the processor's widest vectors.
fn advance(mut chain: Chain<Cell<'_>, Proposer<'_>>, beta: f64, count: usize) {
    vectorised(
        #[inline(always)]
        || chain.advance(&mut Boltzmann(beta), count),
    );
}

/// The seed of a tile's moves. The first three of a pass choose its origin.
fn tile_seed(pass_seed: u64, tile: usize) -> u64 {
    derived_seed(pass_seed, 3 + tile as u64)
}

fn gather<T: Copy>(pieces: &[&mut [T]], mut to: &mut [T]) {
    for piece in pieces {
        to.split_off_mut(..piece.len()).expect("the pieces make a tile").copy_from_slice(piece);
    }
}

fn scatter<T: Copy>(mut from: &[T], pieces: Vec<&mut [T]>) {
    for piece in pieces {
        piece.copy_from_slice(from.split_off(..piece.len()).expect("the pieces make a tile"));
    }
}
