//! Proposals. Each is as likely as the one that takes it back, so a rule needs only the energies.

use std::ops::Range;

use crate::random::below;
use crate::{Filling, Sublattices};

/// A site changes its occupant and, in a swap, a partner does the reverse.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The site.
    pub site: u32,
    /// The other site of a swap.
    pub partner: Option<u32>,
    /// The site's occupant before the move.
    pub from: u8,
    /// Its occupant after it.
    pub to: u8,
    /// The change of Σ μ n.
    pub chemical_work: f64,
    /// Where the two sites stand in their proposer's list.
    places: [u32; 2],
}

impl Move {
    /// The move that takes it back.
    #[inline(always)]
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, chemical_work: -self.chemical_work, ..self }
    }

    /// Each site, with its occupants before and after.
    #[inline(always)]
    pub fn flips(self) -> impl DoubleEndedIterator<Item = (usize, u8, u8)> {
        let partner = self.partner.map(|partner| (partner as usize, self.to, self.from));
        std::iter::once((self.site as usize, self.from, self.to)).chain(partner)
    }
}

/// A kind of move.
pub trait Propose {
    /// The move that uniform bits choose. `occupant` gives what is on a site.
    fn propose(&self, choices: [u32; 2], occupant: impl Fn(usize) -> u8) -> Move;

    /// Hears that its last proposal was accepted.
    fn accept(&mut self, step: Move);

    /// The sites that each component has.
    fn counts(&self) -> &[u32];
}

/// Flips of free spins: what a [`Proposer`] does for [`Sublattices::spins`], with no lists.
pub struct SpinFlips {
    sites: usize,
    counts: [u32; 2],
}

impl SpinFlips {
    /// For a configuration.
    pub fn new(occupants: &[u8]) -> Self {
        let up = occupants.iter().copied().map(u32::from).sum();
        Self { sites: occupants.len(), counts: [occupants.len() as u32 - up, up] }
    }
}

impl Propose for SpinFlips {
    #[inline(always)]
    fn propose(&self, [choice, _]: [u32; 2], occupant: impl Fn(usize) -> u8) -> Move {
        let site = below(self.sites, choice);
        let from = occupant(site) & 1;
        let site = site as u32;
        Move { site, partner: None, from, to: 1 - from, chemical_work: 0.0, places: [site; 2] }
    }

    #[inline(always)]
    fn accept(&mut self, step: Move) {
        self.counts[usize::from(step.from)] -= 1;
        self.counts[usize::from(step.to)] += 1;
    }

    fn counts(&self) -> &[u32] {
        &self.counts
    }
}

/// Takes a site at random. On an open sublattice it gets another occupant, and on any other it swaps
/// with an unlike site of the same sublattice, however far away.
pub struct Proposer<'a> {
    sublattices: &'a Sublattices,
    potentials: Vec<f64>,
    /// The sites that can move, by sublattice, and by occupant where amounts are fixed. So an unlike
    /// site is found at once, however dilute the alloy is.
    sites: Vec<u32>,
    /// Where each component's sites stand. An open sublattice has all under its occupant 0.
    groups: Vec<Range<usize>>,
    counts: Vec<u32>,
}

impl<'a> Proposer<'a> {
    /// For all sites of a configuration.
    pub fn new(sublattices: &'a Sublattices, occupants: &[u8]) -> Self {
        Self::among(sublattices, occupants, 0..occupants.len() as u32)
    }

    /// For some of its sites. None of them may be able to move.
    pub fn among(
        sublattices: &'a Sublattices,
        occupants: &[u8],
        sites: impl Iterator<Item = u32> + Clone,
    ) -> Self {
        let species = sublattices.species;
        let group_of = |site: u32| {
            let sublattice = sublattices.of(site as usize);
            let is_fixed = matches!(sublattices.all[sublattice].filling, Filling::Fixed(_));
            sublattice * species + if is_fixed { occupants[site as usize].into() } else { 0 }
        };
        let mut sizes = vec![0; sublattices.all.len() * species];
        sites.clone().for_each(|site| sizes[group_of(site)] += 1);
        for (sublattice, sizes) in sublattices.all.iter().zip(sizes.chunks_mut(species)) {
            let choices = match &sublattice.filling {
                Filling::Fixed(_) => sizes.iter().filter(|&&size| size > 0).count(),
                Filling::Open(potentials) => potentials.len(),
            };
            if choices < 2 {
                sizes.fill(0);
            }
        }
        let mut end = 0;
        let groups = Vec::from_iter(sizes.iter().map(|size| {
            end += size;
            end - size..end
        }));
        let (mut listed, mut free) = (vec![0; end], groups.clone());
        for site in sites {
            if let Some(place) = free[group_of(site)].next() {
                listed[place] = site;
            }
        }
        let (potentials, counts) = (sublattices.potentials(), sublattices.count(occupants));
        Self { sublattices, potentials, sites: listed, groups, counts }
    }

    /// How many of its sites can move. It has no proposal if none can.
    pub fn movable(&self) -> usize {
        self.sites.len()
    }
}

impl Propose for Proposer<'_> {
    #[inline(always)]
    fn propose(&self, choices: [u32; 2], occupant: impl Fn(usize) -> u8) -> Move {
        let place = below(self.sites.len(), choices[0]);
        let site = self.sites[place];
        let (from, index) = (occupant(site as usize), self.sublattices.of(site as usize));
        let (sublattice, first) = (&self.sublattices.all[index], index * self.sublattices.species);
        if let Filling::Open(_) = sublattice.filling {
            // The last occupant stands in for the present one, should that be drawn.
            let (&last, others) = sublattice.occupants.split_last().expect("it has two or more");
            let drawn = others[below(others.len(), choices[1])];
            let to = if drawn == from { last } else { drawn };
            let [before, after] = [from, to].map(|it| self.potentials[first + usize::from(it)]);
            let places = [place as u32; 2];
            return Move { site, partner: None, from, to, chemical_work: after - before, places };
        }
        let alike = &self.groups[first + usize::from(from)];
        let all = self.groups[first].start..self.groups[first + self.sublattices.species - 1].end;
        let drawn = all.start + below(all.len() - alike.len(), choices[1]);
        let other = if drawn < alike.start { drawn } else { drawn + alike.len() };
        let (partner, places) = (self.sites[other], [place as u32, other as u32]);
        let to = occupant(partner as usize);
        Move { site, partner: Some(partner), from, to, chemical_work: 0.0, places }
    }

    #[inline(always)]
    fn accept(&mut self, step: Move) {
        if step.partner.is_some() {
            return self.sites.swap(step.places[0] as usize, step.places[1] as usize);
        }
        let first = self.sublattices.of(step.site as usize) * self.sublattices.species;
        self.counts[first + usize::from(step.from)] -= 1;
        self.counts[first + usize::from(step.to)] += 1;
    }

    fn counts(&self) -> &[u32] {
        &self.counts
    }
}
