//! What may sit on each site, and how much of it.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use crate::Random;

/// The configurations that moves range over. A configuration is a `u8` for each site, its occupant.
///
/// A *component* is one occupant on one sublattice, and is numbered `sublattice × species + occupant`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sublattices {
    /// How many sites there are.
    pub sites: usize,
    /// Every occupant is below this.
    pub species: usize,
    /// The sublattice of each of the first sites. It repeats over the others.
    pub pattern: Vec<u32>,
    /// The sublattices.
    pub all: Vec<Sublattice>,
}

/// Sites among which atoms can change places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sublattice {
    /// What may sit there, in ascending order.
    pub occupants: Vec<u8>,
    /// How much of each.
    pub filling: Filling,
}

/// A value for each occupant of a sublattice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filling {
    /// Numbers of atoms, none of them zero. A move swaps two unlike ones.
    Fixed(Vec<usize>),
    /// Chemical potentials. A move flips a site to another occupant.
    Open(Vec<f64>),
}

impl Sublattices {
    /// Spins that are free to flip: occupant 0 is down, and 1 is up.
    pub fn spins(sites: usize) -> Self {
        let all = vec![Sublattice { occupants: vec![0, 1], filling: Filling::Open(vec![0.0; 2]) }];
        Self { sites, species: 2, pattern: vec![0], all }
    }

    /// A site's sublattice.
    #[inline(always)]
    pub fn of(&self, site: usize) -> usize {
        if let [only] = self.pattern[..] {
            return only as usize;
        }
        self.pattern[site % self.pattern.len()] as usize
    }

    /// How many sites a sublattice has.
    pub fn size(&self, sublattice: usize) -> usize {
        let in_pattern = self.pattern.iter().filter(|&&it| it as usize == sublattice).count();
        in_pattern * (self.sites / self.pattern.len())
    }

    /// The sites whose occupant can change. A sweep tries as many moves.
    pub fn movable(&self) -> usize {
        let movable = self.all.iter().enumerate().filter(|(_, it)| it.occupants.len() > 1);
        movable.map(|(index, _)| self.size(index)).sum()
    }

    /// Whether moves change the composition.
    pub fn is_open(&self) -> bool {
        self.all.iter().any(|it| it.occupants.len() > 1 && matches!(it.filling, Filling::Open(_)))
    }

    /// The components that may occur, in ascending order.
    pub fn components(&self) -> impl Iterator<Item = usize> + Clone {
        self.all.iter().enumerate().flat_map(move |(index, sublattice)| {
            sublattice.occupants.iter().map(move |&it| index * self.species + usize::from(it))
        })
    }

    /// The sites that each component has.
    pub fn count(&self, occupants: &[u8]) -> Vec<u32> {
        let mut counts = vec![0; self.all.len() * self.species];
        for (&occupant, &sublattice) in occupants.iter().zip(self.pattern.iter().cycle()) {
            counts[sublattice as usize * self.species + usize::from(occupant)] += 1;
        }
        counts
    }

    /// The chemical potential of each component, which is zero where amounts are fixed.
    pub fn potentials(&self) -> Vec<f64> {
        let mut potentials = vec![0.0; self.all.len() * self.species];
        for (sublattice, row) in self.all.iter().zip(potentials.chunks_mut(self.species)) {
            let Filling::Open(given) = &sublattice.filling else { continue };
            sublattice.occupants.iter().zip(given).for_each(|(&at, &it)| row[usize::from(at)] = it);
        }
        potentials
    }

    /// Σ μ n for a configuration.
    pub fn chemical_work(&self, occupants: &[u8]) -> f64 {
        let potentials = self.potentials();
        if potentials.iter().all(|&it| it == 0.0) {
            return 0.0;
        }
        potentials.iter().zip(self.count(occupants)).map(|(it, count)| it * f64::from(count)).sum()
    }

    /// The logarithm of the number of configurations.
    pub fn ln_states(&self) -> f64 {
        let ln_factorial = |count: usize| (1..=count).map(|it| (it as f64).ln()).sum::<f64>();
        let of_sublattice = |(index, sublattice): (usize, &Sublattice)| match &sublattice.filling {
            Filling::Fixed(amounts) => {
                let repeats: f64 = amounts.iter().copied().map(ln_factorial).sum();
                ln_factorial(self.size(index)) - repeats
            }
            Filling::Open(potentials) => self.size(index) as f64 * (potentials.len() as f64).ln(),
        };
        self.all.iter().enumerate().map(of_sublattice).sum()
    }

    /// Whether a configuration is one of these.
    pub fn allows(&self, occupants: &[u8]) -> bool {
        let is_allowed = |(site, it)| self.all[self.of(site)].occupants.contains(it);
        occupants.len() == self.sites && occupants.iter().enumerate().all(is_allowed) && {
            let counts = self.count(occupants);
            self.all.iter().zip(counts.chunks(self.species)).all(|(sublattice, counts)| {
                let found = sublattice.occupants.iter().map(|&it| counts[usize::from(it)] as usize);
                !matches!(&sublattice.filling, Filling::Fixed(it) if found.ne(it.iter().copied()))
            })
        }
    }

    /// A configuration, with each as likely as another. Saved walks know their system by the energies
    /// of those from one seed, so the order of the draws must stay.
    pub fn random(&self, random: &mut Random) -> Vec<u8> {
        let mut draw = |(index, Sublattice { occupants, filling }): (usize, &Sublattice)| {
            let mut drawn = Vec::with_capacity(self.size(index));
            match (filling, &occupants[..]) {
                (Filling::Fixed(amounts), _) => {
                    occupants.iter().zip(amounts).for_each(|(&it, &n)| drawn.extend(vec![it; n]));
                    drawn.shuffle(random);
                }
                (_, &[down, up]) => {
                    drawn.resize_with(self.size(index), || if random.random() { up } else { down });
                }
                _ => drawn.extend((0..self.size(index)).flat_map(|_| occupants.choose(random))),
            }
            drawn.into_iter()
        };
        let mut drawn = Vec::from_iter(self.all.iter().enumerate().map(&mut draw));
        (0..self.sites).flat_map(|site| drawn[self.of(site)].next()).collect()
    }
}
