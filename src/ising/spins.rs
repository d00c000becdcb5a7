//! A configuration whose energy is updated as its spins flip.

use std::collections::VecDeque;

use monograph_monte_carlo::{Random, exponential_variate};
use rand::Rng;

use super::Hamiltonian;

/// The steps of the annealing that improves a frustrated extreme state, within a range of sweeps.
const ANNEALING_STEPS: usize = 2 << 20;
const ANNEALING_SWEEPS: [usize; 2] = [200, 10_000];
/// The proposals that are drawn at once, so that their logarithms are taken in vectors.
const DRAWN_AT_ONCE: usize = 32;

/// Spins of ±1, with their energy.
#[derive(Clone, Debug)]
pub(super) struct Spins {
    pub values: Vec<f64>,
    pub energy: f64,
    /// For each spin, the change of energy when it goes from −1 to +1.
    gaps: Vec<f64>,
}

impl Spins {
    pub fn new(hamiltonian: &Hamiltonian, values: Vec<f64>) -> Self {
        let gap = |node| {
            2.0 * (hamiltonian.neighbour_field(node, &values) + hamiltonian.pairs.fields[node])
        };
        Self {
            gaps: (0..values.len()).map(gap).collect(),
            energy: hamiltonian.energy(&values),
            values,
        }
    }

    /// The ground state (`direction` −1) or the highest state (+1).
    ///
    /// Every bond of a spanning tree is satisfied, which is exact without frustration: aligned
    /// spins, or a checkerboard. A frustrated state is annealed, and may fall short of the extreme.
    pub fn extreme(hamiltonian: &Hamiltonian, direction: f64, random: &mut Random) -> Self {
        let (mut values, mut queue) = (vec![0.0; hamiltonian.nodes()], VecDeque::new());
        let favoured = |field: f64| if field * direction >= 0.0 { 1.0 } else { -1.0 };
        for root in 0..values.len() {
            if values[root] == 0.0 {
                values[root] = favoured(hamiltonian.pairs.fields[root]);
                queue.push_back(root);
            }
            while let Some(node) = queue.pop_front() {
                for (other, bond) in hamiltonian.pairs.couplings.row(node) {
                    if values[other as usize] == 0.0 {
                        values[other as usize] = favoured(bond) * values[node];
                        queue.push_back(other as usize);
                    }
                }
            }
        }
        let constructed = Self::new(hamiltonian, values);
        if (constructed.energy - hamiltonian.pairs.constant) * direction
            >= hamiltonian.bound() * (1.0 - 1e-12)
        {
            return constructed;
        }
        let (mut annealed, hottest) = (constructed.clone(), 0.5 * hamiltonian.typical_change());
        let [fewest, most] = ANNEALING_SWEEPS;
        let sweeps = (ANNEALING_STEPS / hamiltonian.nodes()).clamp(fewest, most);
        for sweep in (0..sweeps).rev() {
            let temperature = hottest * (sweep as f64 / sweeps as f64).powi(2);
            annealed.walk(hamiltonian, hamiltonian.nodes(), random, |from, to, threshold| {
                (from - to) * direction <= temperature * threshold
            });
        }
        if (annealed.energy - constructed.energy) * direction > 0.0 {
            annealed
        } else {
            constructed
        }
    }

    /// Proposes to flip a random spin, `steps` times. `accepts` is given the energies before and
    /// after, and a threshold, which is an [`exponential_variate`].
    #[inline(always)]
    pub fn walk(
        &mut self,
        hamiltonian: &Hamiltonian,
        steps: usize,
        random: &mut Random,
        mut accepts: impl FnMut(f64, f64, f64) -> bool,
    ) {
        let (mut energy, nodes) = (self.energy, self.values.len() as u64);
        for done in (0..steps).step_by(DRAWN_AT_ONCE) {
            let (mut sites, mut chances) = ([0; DRAWN_AT_ONCE], [0; DRAWN_AT_ONCE]);
            for (site, chance) in sites.iter_mut().zip(&mut chances) {
                let bits = random.next_u64();
                (*site, *chance) = ((((bits >> 32) * nodes) >> 32) as usize, bits as u32);
            }
            let mut thresholds = [0.0; DRAWN_AT_ONCE];
            thresholds
                .iter_mut()
                .zip(&chances)
                .for_each(|(to, &chance)| *to = exponential_variate(chance));

            for (&site, &threshold) in sites.iter().zip(&thresholds).take(steps - done) {
                let proposed = energy + self.change(site);
                if accepts(energy, proposed, threshold.into()) {
                    self.flip(hamiltonian, site);
                    energy = proposed;
                }
            }
        }
        self.energy = energy;
    }

    /// What a flip would do to the energy.
    #[inline(always)]
    pub fn change(&self, site: usize) -> f64 {
        -self.values[site] * self.gaps[site]
    }

    /// Flips a spin, and leaves the energy to the caller.
    #[inline(always)]
    pub fn flip(&mut self, hamiltonian: &Hamiltonian, site: usize) {
        let (spin, couplings) = (self.values[site], &hamiltonian.pairs.couplings);
        self.values[site] = -spin;
        let span = couplings.offsets()[site] as usize..couplings.offsets()[site + 1] as usize;
        for (&other, bond) in
            couplings.indices()[span.clone()].iter().zip(&couplings.values()[span])
        {
            self.gaps[other as usize] -= 4.0 * spin * bond;
        }
    }
}
