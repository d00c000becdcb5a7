//! The other side of a first-order transition in composition.
//!
//! Near the chemical potential at which two phases coexist, cooling and heating may both end in the same
//! one, and would then agree on a wrong result. So half of the runs start from a pure species there.

use monograph_monte_carlo::{Filling, Replica, Sublattices};

use crate::monte_carlo::{Spin, System};

/// A phase that lies this many kT above another, beyond what heat excites, has no weight.
const OUT_OF_REACH: f64 = 20.0;
/// With more species, loading each would take long.
const MOST_SPECIES: usize = 8;

/// A configuration, with its open sublattices filled by each of their species in turn. Those that the
/// model does not know are left out, and so are spins that are alike up and down.
pub(super) fn pure_states(
    system: &System<'_>,
    sublattices: &Sublattices,
    from: &[u8],
) -> Vec<Replica> {
    let pure = |turn: usize| {
        let occupant = |(site, &now): (usize, &u8)| match &sublattices.all[sublattices.of(site)] {
            it if matches!(it.filling, Filling::Open(_)) => it.occupants[turn % it.occupants.len()],
            _ => now,
        };
        let occupants = Vec::from_iter(from.iter().enumerate().map(occupant));
        let counts = Vec::from_iter(sublattices.count(&occupants).into_iter().map(f64::from));
        system.check_composition(&counts).ok().map(|()| Replica::new(occupants))
    };
    let open = sublattices.all.iter().filter(|it| matches!(it.filling, Filling::Open(_)));
    let species = open.map(|it| it.occupants.len().min(MOST_SPECIES)).fold(0, usize::max);
    (0..species)
        .filter(|_| system.magnetisation() != Some(Spin::Absolute))
        .filter_map(pure)
        .collect()
}

/// The lowest of some pure states that is mostly unlike a `start`, unless it is far above `energy`.
pub(super) fn rival<'a>(
    pure: &'a [Replica],
    start: &[u8],
    beta: f64,
    energy: f64,
) -> Option<&'a Replica> {
    let unlike = |it: &Replica| it.occupants.iter().zip(start).filter(|(a, b)| a != b).count();
    let farthest = pure.iter().map(unlike).max()?;
    let others = pure.iter().filter(|it| 2 * unlike(it) > farthest);
    others
        .min_by(|a, b| a.energy.total_cmp(&b.energy))
        .filter(|it| beta * (it.energy - energy) < OUT_OF_REACH)
}
