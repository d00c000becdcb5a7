//! From a composition or chemical potentials, by name, to what each sublattice holds.

mod amounts;
mod potentials;

use monograph_monte_carlo::{Filling, Sublattice, Sublattices};

use crate::crystal::Species;
use crate::error::Setting;
use crate::{Error, Result};

/// What the sites hold. Sublattices that neither list has a species for keep their usual composition.
///
/// A name may end in a sublattice's number, from 1, as in `Cu@2`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// Each species' share, in any unit. These amounts are conserved.
    pub composition: Vec<(String, f64)>,
    /// Each species' chemical potential: one value, or the steps of a range. Ranges advance together.
    pub chemical_potentials: Vec<(String, Vec<f64>)>,
}

/// What each sublattice may hold.
#[derive(Clone, Debug)]
pub(crate) struct Allowed {
    pub sites: usize,
    /// As [`Sublattices::pattern`].
    pub pattern: Vec<u32>,
    pub sublattices: Vec<Vec<Occupant>>,
    /// What each sublattice is called after an `@`.
    pub numbers: Vec<usize>,
    /// Every occupant's number is below this.
    pub species: usize,
    /// The atoms on a crystal's other sites, which never change.
    pub fixed: Vec<(String, usize)>,
    /// Whether occupants flip freely, unless a composition is given.
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Occupant {
    pub number: u8,
    pub name: String,
    /// Its share of the sublattice, if none is given.
    pub usual: f64,
}

/// A species that was named, and the sublattice that it was named for.
#[derive(Clone, Copy)]
struct Named<'a, T> {
    name: &'a str,
    sublattice: Option<usize>,
    value: T,
}

/// A species on the sublattices where it can come and go.
pub(super) struct Share {
    pub name: String,
    pub components: Vec<usize>,
    /// The sites of the sublattices that it shares with others.
    pub sites: usize,
}

impl Allowed {
    /// One sublattice with these species, in equal shares.
    pub fn anywhere(sites: usize, names: &[impl ToString]) -> Self {
        let occupant = |(name, number): (&_, u8)| Occupant {
            number,
            name: ToString::to_string(name),
            usual: 1.0,
        };
        let sublattices = vec![names.iter().zip(0..).map(occupant).collect()];
        let (pattern, numbers, species) = (vec![0], vec![1], names.len());
        Self { sites, pattern, sublattices, numbers, species, fixed: Vec::new(), is_open: false }
    }

    /// Spins that are free to flip.
    pub fn spins(sites: usize) -> Self {
        Self { is_open: true, ..Self::anywhere(sites, &["-1", "1"]) }
    }

    /// The sublattices at each step of the chemical potentials.
    pub fn fill(&self, contents: &Contents) -> Result<Vec<Sublattices>> {
        let shares = contents.composition.iter().map(|(name, share)| (name, *share));
        let shares = self.resolve(Setting::Composition, shares)?;
        let potentials = contents.chemical_potentials.iter().map(|(name, it)| (name, &it[..]));
        let potentials = self.resolve(Setting::ChemicalPotentials, potentials)?;
        let (amounts, mut fillings) = (self.amounts(&shares)?, Vec::new());
        for step in 0..potentials::steps(&potentials)? {
            let sublattice = |(index, amounts): (usize, &Vec<usize>)| {
                let is_given = shares.iter().any(|it| self.holds(index, it));
                if let Some(open) = self.open(index, &potentials, step, is_given)? {
                    return Ok(open);
                }
                let present = self.sublattices[index].iter().zip(amounts).filter(|(_, n)| **n > 0);
                let (occupants, amounts) = present.map(|(it, &n)| (it.number, n)).unzip();
                Ok(Sublattice { occupants, filling: Filling::Fixed(amounts) })
            };
            let all = amounts.iter().enumerate().map(sublattice).collect::<Result<_>>()?;
            fillings.push(Sublattices { all, ..self.unfilled() });
        }
        if fillings[0].movable() == 0 {
            let atoms = Vec::from_iter(
                self.atoms(&fillings[0]).iter().map(|(name, n)| format!("{name}={n}")),
            );
            let cause = format!(
                "no atom can move with {}: a sublattice needs 2 or more species",
                atoms.join(",")
            );
            return Err(Error::Invalid(cause));
        }
        Ok(fillings)
    }

    /// The sites of each component at the usual composition.
    pub fn usual_counts(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.sublattices.len() * self.species];
        for (index, occupants) in self.sublattices.iter().enumerate() {
            let unit = self.size(index) as f64 / occupants.iter().map(|it| it.usual).sum::<f64>();
            occupants.iter().for_each(|it| counts[self.component(index, it)] = unit * it.usual);
        }
        counts
    }

    /// The atoms of each species on those sublattices that have fixed amounts.
    pub(super) fn atoms(&self, filling: &Sublattices) -> Vec<(String, usize)> {
        let mut atoms = Vec::<(String, usize)>::new();
        for (occupants, sublattice) in self.sublattices.iter().zip(&filling.all) {
            let Filling::Fixed(amounts) = &sublattice.filling else { continue };
            for Occupant { number, name, .. } in occupants {
                let amount = sublattice.occupants.binary_search(number).map_or(0, |at| amounts[at]);
                match atoms.iter_mut().find(|(known, _)| known == name) {
                    Some((_, total)) => *total += amount,
                    None => atoms.push((name.clone(), amount)),
                }
            }
        }
        atoms
    }

    /// The species that a filling has on sublattices with a choice.
    pub(super) fn shares(&self, filling: &Sublattices) -> Vec<Share> {
        let mut shares = Vec::<Share>::new();
        for group in self.groups() {
            let sites = group.iter().map(|&index| self.size(index)).sum();
            for (index, occupant) in self.occupants(&group) {
                if !filling.all[index].occupants.contains(&occupant.number) {
                    continue;
                }
                let (name, component) = (occupant.name.clone(), self.component(index, occupant));
                match shares.iter_mut().find(|share| share.name == name) {
                    Some(share) => share.components.push(component),
                    None => shares.push(Share { name, components: vec![component], sites }),
                }
            }
        }
        shares
    }

    /// The name of what is on a site.
    pub(super) fn name(&self, site: usize, number: u8) -> &str {
        let occupants = &self.sublattices[self.pattern[site % self.pattern.len()] as usize];
        occupants.iter().find(|it| it.number == number).map_or("", |it| &it.name)
    }

    pub fn size(&self, sublattice: usize) -> usize {
        let in_pattern = self.pattern.iter().filter(|&&it| it as usize == sublattice).count();
        in_pattern * (self.sites / self.pattern.len())
    }

    fn unfilled(&self) -> Sublattices {
        Sublattices {
            sites: self.sites,
            species: self.species,
            pattern: self.pattern.clone(),
            all: vec![],
        }
    }

    fn component(&self, sublattice: usize, occupant: &Occupant) -> usize {
        sublattice * self.species + usize::from(occupant.number)
    }

    fn occupants(&self, of: &[usize]) -> impl Iterator<Item = (usize, &Occupant)> + Clone {
        of.iter().flat_map(|&index| self.sublattices[index].iter().map(move |it| (index, it)))
    }

    /// The sublattices with a choice, joined where they have a species in common.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = Vec::<Vec<usize>>::new();
        for (index, own) in self.sublattices.iter().enumerate().filter(|(_, it)| it.len() > 1) {
            let overlaps = |group: &mut Vec<usize>| {
                self.occupants(group).any(|(_, other)| own.iter().any(|it| it.name == other.name))
            };
            let joined = groups.extract_if(.., overlaps).flatten().chain([index]).collect();
            groups.push(joined);
        }
        groups
    }

    /// Whether a name is for a sublattice with a choice.
    fn holds<T>(&self, sublattice: usize, named: &Named<'_, T>) -> bool {
        let occupants = &self.sublattices[sublattice];
        occupants.len() > 1 && occupants.iter().any(|it| named.is(sublattice, it))
    }

    /// Finds the species that each name stands for, in any letter case.
    fn resolve<'a, T>(
        &self,
        setting: Setting,
        given: impl Iterator<Item = (&'a String, T)>,
    ) -> Result<Vec<Named<'_, T>>> {
        let variable = self.sublattices.iter().flatten().map(|it| &it.name[..]);
        let mut known = Vec::new();
        for name in variable.chain(self.fixed.iter().map(|(name, _)| &name[..])) {
            known.extend(Some(name).filter(|it| !known.contains(it)));
        }
        let mut all = Vec::<Named<'_, T>>::new();
        for (text, value) in given {
            let refuse = |rule: String| Err(Error::setting(setting, rule));
            let suffixed = text.rsplit_once('@').filter(|_| !known.contains(&&text[..]));
            let Some(name) = find(&known, suffixed.map_or(text, |it| it.0)) else {
                return refuse(format!("takes the species {}, not {text}", known.join(", ")));
            };
            let is_meant = |number: &str, it: usize| number.trim().parse() == Ok(self.numbers[it]);
            let sublattice =
                suffixed.and_then(|(_, at)| (0..self.numbers.len()).find(|&it| is_meant(at, it)));
            let named = Named { name, sublattice, value };
            if suffixed.is_some() && !sublattice.is_some_and(|it| self.holds(it, &named)) {
                return refuse(format!(
                    "names {text}, but the sublattices with a choice are {}",
                    self.listing()
                ));
            }
            let overlaps =
                |it: &Named<'_, T>| it.sublattice.zip(sublattice).is_none_or(|(a, b)| a == b);
            if all.iter().any(|it| it.name == name && overlaps(it)) {
                return refuse(format!("names {name} twice"));
            }
            all.push(named);
        }
        Ok(all)
    }

    /// "1 (Sr, Ba) and 3 (O, X)", for those with a choice.
    pub(super) fn listing(&self) -> String {
        let with_choice = self.sublattices.iter().zip(&self.numbers).filter(|(it, _)| it.len() > 1);
        let listed = with_choice.map(|(occupants, number)| {
            format!(
                "{number} ({})",
                Vec::from_iter(occupants.iter().map(|it| &it.name[..])).join(", ")
            )
        });
        Vec::from_iter(listed).join(" and ")
    }
}

impl<T> Named<'_, T> {
    fn is(&self, sublattice: usize, occupant: &Occupant) -> bool {
        self.name == occupant.name && self.sublattice.is_none_or(|it| it == sublattice)
    }
}

impl Occupant {
    fn is_vacancy(&self) -> bool {
        self.name.parse().is_ok_and(Species::is_vacancy)
    }
}

/// The name itself, or else another way to write it: `cu`, `Va` for a vacancy, `1.0`, or 0 for a spin down.
fn find<'a>(known: &[&'a str], text: &str) -> Option<&'a str> {
    let text = text.trim();
    let number = text
        .parse::<f32>()
        .ok()
        .map(|it| if it == 0.0 && known == ["-1", "1"] { -1.0 } else { it });
    let is_alike = |name: &&str| {
        name.parse::<Species>().is_ok_and(|it| text.parse() == Ok(it))
            || name.parse().is_ok_and(|it: f32| Some(it) == number)
    };
    known
        .iter()
        .copied()
        .find(|&name| name == text)
        .or_else(|| known.iter().copied().find(is_alike))
}
