//! The sublattices that chemical potentials open.

use monograph_monte_carlo::{Filling, Sublattice};

use super::{Allowed, Named, Occupant};
use crate::error::Setting;
use crate::{Error, Result};

impl Allowed {
    /// A sublattice at one step of the ranges, if it is open. `has_amounts` tells whether the
    /// composition names one of its species.
    ///
    /// A vacancy costs nothing unless it is named, and nor does the other of two species. Of more, those
    /// that are not named are left out.
    pub(super) fn open(
        &self,
        index: usize,
        potentials: &[Named<'_, &[f64]>],
        step: usize,
        has_amounts: bool,
    ) -> Result<Option<Sublattice>> {
        let own = &self.sublattices[index];
        let named = Vec::from_iter(potentials.iter().filter(|it| self.holds(index, it)));
        if let Some(it) =
            potentials.iter().find(|it| (0..self.numbers.len()).all(|at| !self.holds(at, it)))
        {
            return refuse(format!("names {}, whose amount cannot change", it.name));
        }
        match (named.first(), has_amounts) {
            (Some(it), true) => {
                return refuse(format!("names {}, but its sites have a composition too", it.name));
            }
            (None, _) if has_amounts || !self.is_open => return Ok(None),
            _ => {}
        }
        let potential = |occupant: &Occupant| {
            let given = named.iter().find(|it| it.is(index, occupant));
            let is_free = own.len() <= 2 || occupant.is_vacancy();
            let value =
                given.map(|it| it.value[step.min(it.value.len() - 1)]).or(is_free.then_some(0.0));
            Some((occupant.number, value?))
        };
        let (occupants, values): (Vec<_>, _) = own.iter().filter_map(potential).unzip();
        if let ([_], [only]) = (&occupants[..], &named[..]) {
            let others =
                Vec::from_iter(own.iter().map(|it| &it.name[..]).filter(|&it| it != only.name));
            return refuse(format!(
                "needs a value for {} too, for {} to turn into",
                others.join(" or "),
                only.name
            ));
        }
        Ok(Some(Sublattice { occupants, filling: Filling::Open(values) }))
    }
}

/// The steps of the ranges, or 1.
pub(super) fn steps(potentials: &[Named<'_, &[f64]>]) -> Result<usize> {
    let steps = potentials.iter().map(|it| it.value.len()).fold(1, usize::max);
    for Named { name, value, .. } in potentials {
        if !value.iter().all(|it| it.abs() < 1e100) {
            return refuse(format!("needs a finite value for {name}"));
        }
        if ![1, steps].contains(&value.len()) {
            return refuse(format!(
                "has {} values for {name}, but {steps} for another species",
                value.len()
            ));
        }
    }
    Ok(steps)
}

fn refuse<T>(rule: String) -> Result<T> {
    Err(Error::setting(Setting::ChemicalPotentials, rule))
}
