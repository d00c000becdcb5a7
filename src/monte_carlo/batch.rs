//! Any function of a batch as the system: each walker proposes a move, and one call gives all the
//! new energies.

use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

use super::{
    Landscape, Levels, Magnetisation, Random, Run, Survey, System, Walker, exponential_variate,
};
use crate::memory::ensure_available;
use crate::{Error, Result};

/// The random configurations that the survey moves once each.
const PROBES: usize = 256;
/// The default steps of a run: at least this many, and this many times the sites squared.
const STEPS: [u64; 2] = [2_000_000, 40];
/// The steps of a run between two reports, times the number of sites.
const BLOCK_SITE_STEPS: u64 = 1 << 18;

/// What sits on the sites, and how it moves.
#[derive(Clone, Debug, PartialEq)]
pub enum Sites {
    /// This many spins of ±1. A move flips one.
    Spins(usize),
    /// For each species, the value that stands for it and its number of atoms. A move swaps two
    /// unlike atoms, so the composition is conserved.
    Alloy(Vec<(f32, usize)>),
}

struct Batch<F> {
    sites: Sites,
    energies: F,
}

/// The sites that a move changes. A flip names its site twice.
type Move = [usize; 2];

impl<'a> System<'a> {
    /// Sites whose energies come from a function, which is given `[walkers, sites]` and sets an
    /// energy for each walker.
    pub fn batched(
        sites: Sites,
        energies: impl FnMut(&[f32], &mut [f64]) -> Result<()> + 'a,
    ) -> Result<Self> {
        let can_move = match &sites {
            Sites::Spins(nodes) => *nodes > 0,
            Sites::Alloy(species) => {
                species.len() <= 128 && species.iter().filter(|(_, atoms)| *atoms > 0).count() > 1
            }
        };
        if !can_move {
            return Err(Error::Invalid("a composition needs atoms of 2 to 128 species".to_owned()));
        }
        Ok(Self(Box::new(Batch { sites, energies })))
    }
}

impl Sites {
    fn nodes(&self) -> usize {
        match self {
            Self::Spins(nodes) => *nodes,
            Self::Alloy(species) => species.iter().map(|(_, atoms)| atoms).sum(),
        }
    }

    fn ln_states(&self) -> f64 {
        let ln_factorial =
            |count: usize| (1..=count).map(|factor| (factor as f64).ln()).sum::<f64>();
        match self {
            Self::Spins(nodes) => *nodes as f64 * std::f64::consts::LN_2,
            Self::Alloy(species) => {
                ln_factorial(self.nodes())
                    - species.iter().map(|&(_, atoms)| ln_factorial(atoms)).sum::<f64>()
            }
        }
    }

    fn random(&self, random: &mut Random) -> Vec<i8> {
        match self {
            Self::Spins(nodes) => {
                (0..*nodes).map(|_| if random.random() { 1 } else { -1 }).collect()
            }
            Self::Alloy(species) => {
                let atoms = species
                    .iter()
                    .enumerate()
                    .flat_map(|(kind, &(_, atoms))| vec![kind as i8; atoms]);
                let mut states: Vec<_> = atoms.collect();
                states.shuffle(random);
                states
            }
        }
    }

    fn values(&self, states: &[i8]) -> impl Iterator<Item = f32> {
        states.iter().map(move |&state| match self {
            Self::Spins(_) => f32::from(state),
            Self::Alloy(species) => species[state as usize].0,
        })
    }

    fn propose(&self, states: &[i8], random: &mut Random) -> Move {
        let mut site = || random.random_range(0..states.len());
        if let Self::Spins(_) = self {
            return [site(); 2];
        }
        // Every configuration has as many unlike pairs, so the choice is symmetric.
        loop {
            let [one, other] = [site(), site()];
            if states[one] != states[other] {
                return [one, other];
            }
        }
    }
}

/// Makes a move, or takes it back.
fn apply<T: Copy + std::ops::Neg<Output = T>>(sites: &mut [T], [one, other]: Move) {
    if one == other { sites[one] = -sites[one] } else { sites.swap(one, other) }
}

impl<F: FnMut(&[f32], &mut [f64]) -> Result<()>> Batch<F> {
    fn energies_of(&mut self, configurations: &[Vec<i8>]) -> Result<Vec<f64>> {
        let values: Vec<_> =
            configurations.iter().flat_map(|states| self.sites.values(states)).collect();
        let mut energies = vec![0.0; configurations.len()];
        (self.energies)(&values, &mut energies)?;
        Ok(energies)
    }
}

impl<F: FnMut(&[f32], &mut [f64]) -> Result<()>> Landscape for Batch<F> {
    fn survey(&mut self) -> Result<Survey> {
        let (nodes, random) = (self.sites.nodes(), &mut Random::seed_from_u64(0));
        ensure_available("the walkers", 5 * PROBES * nodes)?;
        let mut probes: Vec<_> = (0..PROBES).map(|_| self.sites.random(random)).collect();
        let before = self.energies_of(&probes)?;
        for states in &mut probes {
            let step = self.sites.propose(states, random);
            apply(states, step);
        }
        let squares =
            self.energies_of(&probes)?.into_iter().zip(&before).map(|(a, b)| (a - b).powi(2));
        let typical_change = (squares.sum::<f64>() / PROBES as f64).sqrt();
        let mean_energy = before.iter().sum::<f64>() / PROBES as f64;
        // A nearest-neighbour ferromagnet needs a quarter of this.
        let reach = 2.0 * nodes as f64 * typical_change;
        let span = [mean_energy - reach, mean_energy + reach];
        Ok(Survey {
            nodes,
            ln_states: self.sites.ln_states(),
            mean_energy,
            typical_change,
            // Narrower bands would single out the rare errors of a network that learned discrete levels.
            levels: Levels::spanning(span, mean_energy, 1.25 * typical_change, false),
            ceiling: Some(mean_energy + typical_change),
            magnetisation: match self.sites {
                Sites::Spins(_) => Magnetisation::Absolute,
                Sites::Alloy(_) => Magnetisation::Conserved,
            },
            fingerprint: before[..8].to_vec(),
            is_costly: true,
            default_steps: STEPS[0].max(STEPS[1] * (nodes as u64).pow(2)),
            block_steps: BLOCK_SITE_STEPS.div_ceil(nodes as u64),
        })
    }

    fn start(&mut self, walkers: usize, random: &mut Random) -> Result<Vec<Walker>> {
        let states: Vec<_> = (0..walkers).map(|_| self.sites.random(random)).collect();
        let energies = self.energies_of(&states)?;
        Ok(states
            .into_iter()
            .zip(energies)
            .map(|(states, energy)| Walker { states, energy })
            .collect())
    }

    fn advance(&mut self, runs: &mut [Run], randoms: &mut [Random], steps: u64) -> Result<()> {
        let (nodes, per_run) = (self.sites.nodes(), runs[0].walkers.len());
        let mut walkers: Vec<_> = runs.iter().flat_map(|run| run.walkers.clone()).collect();
        let mut values: Vec<_> =
            walkers.iter().flat_map(|walker| self.sites.values(&walker.states)).collect();
        let (mut moves, mut energies) = (vec![[0; 2]; walkers.len()], vec![0.0; walkers.len()]);
        for _ in 0..steps.div_ceil(per_run as u64) {
            for (index, values) in values.chunks_mut(nodes).enumerate() {
                moves[index] =
                    self.sites.propose(&walkers[index].states, &mut randoms[index / per_run]);
                apply(values, moves[index]);
            }
            (self.energies)(&values, &mut energies)?;
            for (index, (walker, values)) in
                walkers.iter_mut().zip(values.chunks_mut(nodes)).enumerate()
            {
                let (run, random) = (&mut runs[index / per_run], &mut randoms[index / per_run]);
                if run.step(
                    walker.energy,
                    energies[index],
                    exponential_variate(random.next_u32()).into(),
                ) {
                    apply(&mut walker.states, moves[index]);
                    walker.energy = energies[index];
                } else {
                    apply(values, moves[index]);
                }
                run.record(
                    walker.energy,
                    walker.states.iter().copied().map(i32::from).sum::<i32>().into(),
                );
            }
        }
        runs.iter_mut()
            .zip(walkers.chunks(per_run))
            .for_each(|(run, own)| run.walkers = own.to_vec());
        Ok(())
    }
}
