//! An Ising Hamiltonian as a Monte Carlo system: one walker a run, and a thread for each run.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Hamiltonian;
use super::spins::Spins;
use crate::Result;
use crate::monte_carlo::{Landscape, Levels, Magnetisation, Random, Run, Survey, System, Walker};

/// The default steps of a run, over the nodes to the power 1.5. That power keeps the heat
/// capacity's error about the same at each size.
const STEPS: f64 = 1e5;
const BLOCK_STEPS: u64 = 1 << 20;
/// Successive states differ in one spin at most, so tallying each would only cost time.
const STEPS_PER_RECORD: usize = 32;

impl<'a> System<'a> {
    /// The spins of a Hamiltonian, moved by single flips.
    pub fn exact(hamiltonian: &'a Hamiltonian) -> Self {
        Self(Box::new(hamiltonian))
    }
}

impl Landscape for &Hamiltonian {
    fn survey(&mut self) -> Result<Survey> {
        let (nodes, bound, typical_change) = (self.nodes(), self.bound(), self.typical_change());
        let mut random = Random::seed_from_u64(0);
        let probe = |_| {
            let spins: Vec<i8> = (0..nodes).map(|_| if random.random() { 1 } else { -1 }).collect();
            self.energy(&spins)
        };
        let fingerprint: Vec<_> = (0..8).map(probe).collect();
        let spacing = self.level_spacing();
        let width = spacing.unwrap_or(0.5 * typical_change);
        Ok(Survey {
            nodes,
            ln_states: nodes as f64 * std::f64::consts::LN_2,
            mean_energy: self.pairs.constant,
            typical_change,
            levels: Levels::spanning(
                [self.pairs.constant - bound, self.pairs.constant + bound],
                fingerprint[0],
                width,
                spacing.is_some(),
            ),
            ceiling: None,
            magnetisation: if self.has_fields() {
                Magnetisation::Signed
            } else {
                Magnetisation::Absolute
            },
            fingerprint,
            is_costly: false,
            default_steps: (STEPS * (nodes as f64).powf(1.5)) as u64,
            block_steps: BLOCK_STEPS,
        })
    }

    fn start(&mut self, _walkers: usize, random: &mut Random) -> Result<Vec<Walker>> {
        Ok(vec![walker(&Spins::extreme(self, -1.0, random))])
    }

    fn advance(&mut self, runs: &mut [Run], randoms: &mut [Random], steps: u64) -> Result<()> {
        runs.par_iter_mut().zip(randoms).with_max_len(1).for_each(|(shared, random)| {
            // Copies, because neighbours in a slice share cache lines.
            let (mut run, mut random) = (shared.clone(), random.clone());
            let mut spins =
                Spins::new(self, run.walkers[0].states.iter().copied().map(f64::from).collect());
            for _ in 0..steps.div_ceil(STEPS_PER_RECORD as u64) {
                if run.walks_freely() {
                    let mut accepts = run.weights.fixed_rule(spins.energy);
                    spins.walk(self, STEPS_PER_RECORD, &mut random, |_, to, threshold| {
                        accepts(to, threshold)
                    });
                } else {
                    spins.walk(self, STEPS_PER_RECORD, &mut random, |from, to, threshold| {
                        run.step(from, to, threshold)
                    });
                }
                run.record(spins.energy, spins.magnetisation);
            }
            run.walkers[0] = walker(&spins);
            *shared = run;
        });
        Ok(())
    }
}

fn walker(spins: &Spins) -> Walker {
    Walker { states: spins.values.iter().map(|&spin| spin as i8).collect(), energy: spins.energy }
}
