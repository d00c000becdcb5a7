//! A cheap estimate of a move's change of energy, for [delayed acceptance](crate::Incremental).
//!
//! A site's own sums are linear in its counts. So a linear function of them is a cluster expansion of
//! what a flip costs, and takes one dot product. It is fitted to the moves of a short quench.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rand::SeedableRng;

use super::cell::Cell;
use super::perceptron::dot;
use super::{Cache, Head, Tables};
use crate::moves::{Move, Propose, Proposer};
use crate::{Draws, Incremental, Random, Sublattices};

/// The most sites that move in the quench.
const QUENCHED_SITES: usize = 512;
/// The moves at infinite temperature, which also give the scale of the energies.
const FREE_MOVES: usize = 1024;
const COOLED_MOVES: usize = 11 * FREE_MOVES;
/// The last kT, over the typical change of energy.
const COLDEST: f64 = 0.15;
/// One move in so many is left out of the fit, to measure its error.
const HELD_OUT: usize = 6;
/// The penalty on each slope, over its lane's sum of squares.
const RIDGE: f64 = 1e-5;

/// For each kind of flip, a slope for each lane and a constant.
#[derive(Clone, Debug)]
pub struct Screen {
    /// `[component, occupant after]`: which of the fits is for that flip. The first is all zeros.
    pub fit_of: Vec<u32>,
    /// `[fit, lane]`.
    pub slopes: Vec<f32>,
    /// One for each fit.
    pub constants: Vec<f64>,
    /// The root-mean-square error on a whole move.
    pub error: f64,
    /// The changes of E − Σ μ n by some moves from random configurations.
    pub changes: Vec<f64>,
}

/// A flip of the quench.
struct Sample {
    kind: usize,
    /// The number of its move.
    step: usize,
    /// The site's lanes before the move, and after the move's earlier flips.
    lanes: [Vec<f64>; 2],
    change: f64,
}

impl Screen {
    /// One that rejects nothing.
    pub(super) fn none(sublattices: &Sublattices, lanes: usize) -> Self {
        Self {
            fit_of: vec![0; sublattices.all.len() * sublattices.species.pow(2)],
            slopes: vec![0.0; lanes],
            constants: vec![0.0],
            error: f64::INFINITY,
            changes: Vec::new(),
        }
    }

    pub(super) fn fit(tables: &Tables) -> Self {
        let (mut screen, lanes) = (tables.screen.clone(), tables.head.lanes());
        let mut samples = quench(tables, &mut screen.changes);
        samples.sort_by_key(|sample| sample.kind);
        let mut errors = vec![0.0; FREE_MOVES + COOLED_MOVES];
        for samples in samples.chunk_by(|a, b| a.kind == b.kind) {
            let fitted = Vec::from_iter(samples.iter().filter(|it| it.step % HELD_OUT != 0));
            let (slopes, constant) = regression(&fitted, lanes);
            for Sample { step, lanes, change, .. } in samples {
                let terms = slopes.iter().zip(&lanes[0]).map(|(slope, lane)| slope * lane);
                errors[*step] += constant + terms.sum::<f64>() - change;
            }
            screen.fit_of[samples[0].kind] = screen.constants.len() as u32;
            screen.slopes.extend(slopes.iter().map(|&slope| slope as f32));
            screen.constants.push(constant);
        }
        // A flip that the quench never tried has no fit, so nothing can be said of the moves.
        if flips(&tables.sublattices).all(|kind| screen.fit_of[kind] != 0) {
            screen.error = root_mean_square(errors.iter().step_by(HELD_OUT));
        }
        screen
    }

    #[inline(always)]
    pub(super) fn estimate(&self, cell: &Cell<'_>, step: Move) -> f64 {
        let Tables { sublattices, head, .. } = cell.tables;
        let mut total = 0.0;
        for flip in step.flips() {
            let (fit, sums) = (self.fit_of[kind(sublattices, flip)] as usize, cell.sums_of(flip.0));
            let slopes = &self.slopes[fit * head.lanes()..];
            let product = match head {
                Head::Squares(_) => dot(bytemuck::cast_slice(sums), slopes, |it: i16| it.into()),
                Head::Perceptron(_) => dot(sums.as_flattened(), slopes, |it| it as f32),
            };
            total += self.constants[fit] + f64::from(product);
        }
        total
    }
}

#[inline(always)]
fn kind(sublattices: &Sublattices, (site, from, to): (usize, u8, u8)) -> usize {
    let species = sublattices.species;
    (sublattices.of(site) * species + usize::from(from)) * species + usize::from(to)
}

/// Every kind of flip that a move can make.
fn flips(sublattices: &Sublattices) -> impl Iterator<Item = usize> {
    let species = sublattices.species;
    sublattices.components().flat_map(move |from| {
        let others = sublattices.all[from / species].occupants.iter().copied().map(usize::from);
        others.filter(move |&to| to != from % species).map(move |to| from * species + to)
    })
}

/// Cools part of a random tile, and notes every flip that is tried.
fn quench(tables: &Tables, changes: &mut Vec<f64>) -> Vec<Sample> {
    let (sublattices, sites) = (&tables.sublattices, tables.tiling.tile_sites());
    let mut occupants = sublattices.random(&mut Random::seed_from_u64(0));
    occupants.truncate(sites);
    // Even the rarest occupant takes part.
    let mut moving = Vec::from_iter(0..sites.min(QUENCHED_SITES) as u32);
    for component in sublattices.components() {
        let (sublattice, occupant) =
            (component / sublattices.species, component % sublattices.species);
        let own = Vec::from_iter((0..sites).filter(|&site| sublattices.of(site) == sublattice));
        let holder = own.iter().find(|&&site| usize::from(occupants[site]) == occupant);
        let site = holder.or(own.get(occupant % own.len().max(1))).copied();
        if let Some(site) = site {
            occupants[site] = occupant as u8;
            moving.push(site as u32);
        }
    }
    moving.sort_unstable();
    moving.dedup();

    let mut moves = Proposer::among(sublattices, &occupants, moving.into_iter());
    let (mut cache, mut draws) = (Cache::new(tables, &occupants), Draws::new(0));
    let (mut cell, mut samples, mut typical) = (cache.cell(tables), Vec::new(), f64::INFINITY);
    for index in 0..if moves.movable() > 0 { FREE_MOVES + COOLED_MOVES } else { 0 } {
        let [draw] = draws.take();
        let step = moves.propose(draw.choices, |site| cell.occupant(site));
        let before = Vec::from_iter(step.flips().map(|(site, ..)| lanes(&cell, site)));
        let mut total = -step.chemical_work;
        cell.begin();
        for (flip, before) in step.flips().zip(before) {
            let (lanes, change) = ([before, lanes(&cell, flip.0)], cell.flip(flip));
            samples.push(Sample { kind: kind(sublattices, flip), step: index, lanes, change });
            total += change;
        }
        if index < FREE_MOVES {
            changes.push(total);
        } else if index == FREE_MOVES {
            typical = root_mean_square(changes.iter());
        }
        let cooled = index.saturating_sub(FREE_MOVES) as f64 / COOLED_MOVES as f64;
        match total <= typical * COLDEST.powf(cooled) * f64::from(draw.threshold) {
            true => moves.accept(step),
            false => cell.undo(step),
        }
    }
    samples
}

fn lanes(cell: &Cell<'_>, site: usize) -> Vec<f64> {
    let sums = cell.sums_of(site);
    match cell.tables.head {
        Head::Squares(_) => {
            bytemuck::cast_slice::<_, i16>(sums).iter().map(|&it| it.into()).collect()
        }
        Head::Perceptron(_) => sums.as_flattened().iter().map(|&it| it.into()).collect(),
    }
}

/// The slopes and the constant, by ridge regression.
fn regression(samples: &[&Sample], lanes: usize) -> (Vec<f64>, f64) {
    let count = samples.len().max(1) as f64;
    let mean =
        |value: &dyn Fn(&Sample) -> f64| samples.iter().map(|it| value(it)).sum::<f64>() / count;
    let means = Vec::from_iter((0..lanes).map(|lane| mean(&|it| it.lanes[1][lane])));
    let mean_change = mean(&|it| it.change);
    let (mut gram, mut moments) = (vec![0.0; lanes * lanes], vec![0.0; lanes]);
    for sample in samples {
        let centred =
            Vec::from_iter(sample.lanes[1].iter().zip(&means).map(|(it, mean)| it - mean));
        for (lane, row) in gram.chunks_mut(lanes).enumerate() {
            row.iter_mut().zip(&centred[..=lane]).for_each(|(sum, it)| *sum += centred[lane] * it);
            moments[lane] += centred[lane] * (sample.change - mean_change);
        }
    }
    // A lane that never changes gets no slope.
    gram.iter_mut().step_by(lanes + 1).for_each(|it| *it = (1.0 + RIDGE) * *it + 1.0);
    let factors = Mat::from_fn(lanes, lanes, |i, j| gram[i * lanes + j]).llt(Side::Lower);
    let slopes = factors.map_or(vec![0.0; lanes], |factors| {
        factors
            .solve(Mat::from_fn(lanes, 1, |lane, _| moments[lane]))
            .col(0)
            .iter()
            .copied()
            .collect()
    });
    let at_means: f64 = slopes.iter().zip(&means).map(|(slope, mean)| slope * mean).sum();
    (slopes, mean_change - at_means)
}

fn root_mean_square<'a>(values: impl ExactSizeIterator<Item = &'a f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(|value| value * value).sum::<f64>() / count).sqrt()
}
