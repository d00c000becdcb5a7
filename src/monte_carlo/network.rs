//! A trained network as the system.

use super::{Sites, System};
use crate::backend::Backend;
use crate::data::{Encoding, Scaling};
use crate::trained::TrainedModel;
use crate::{Error, Result};

impl<'a> System<'a> {
    /// A model whose target is the energy.
    ///
    /// `composition` gives each species' share, in any unit, and is then conserved. Without it
    /// spins are free to flip and an alloy has equal shares or, if training did not cover that, the
    /// shares are those of training. Also returns the atoms of each species.
    pub fn learned(
        model: &'a TrainedModel,
        backend: &'a dyn Backend,
        composition: &[(String, f64)],
    ) -> Result<(Self, Vec<(String, usize)>)> {
        if model.own_graphs.is_some() {
            return Err(Error::Invalid("a walk needs the model on one graph".to_owned()));
        }
        let (nodes, targets) = (model.graph().nodes(), model.targets());
        if targets.per_node || targets.columns != 1 || targets.classes.is_some() {
            return Err(Error::Invalid(format!(
                "the model must predict one energy for each sample, not {targets}"
            )));
        }
        let factor = match targets.scaling {
            Some(Scaling::Extensive) => 1.0,
            Some(Scaling::Intensive) => nodes as f64,
            None => {
                let cause = "the model's scaling is unknown: it may predict a total energy, or \
                             one per site";
                return Err(Error::UnknownScaling(cause.to_owned()));
            }
        };
        let usual = usual_composition(model);
        let composition = if composition.is_empty() { &usual } else { composition };
        let (names, values) = match model.encoding() {
            Encoding::Spins if composition.is_empty() => (Vec::new(), Vec::new()),
            Encoding::Spins => {
                let down = if composition.iter().any(|(name, _)| name == "0") { "0" } else { "-1" };
                (vec![down.to_owned(), "1".to_owned()], vec![-1.0, 1.0])
            }
            Encoding::Species { species } => (species.clone(), model.encoding().species_codes()),
            other => {
                let cause = format!(
                    "the model takes {other} on each node, but a walk needs spins or species"
                );
                return Err(Error::Invalid(cause));
            }
        };
        let atoms = count_atoms(&names, composition, nodes)?;
        let sites = match names.is_empty() {
            true => Sites::Spins(nodes),
            false => Sites::Alloy(values.into_iter().zip(atoms.iter().copied()).collect()),
        };
        if !names.is_empty() {
            let skipped = names.len() - model.encoding().width();
            let shares: Vec<_> =
                atoms[skipped..].iter().map(|&it| it as f64 / nodes as f64).collect();
            let check = model.domain.check_composition(&shares, nodes, model.encoding());
            check.map_err(|cause| Error::OutsideDomain(format!("the cell {cause}")))?;
        }
        let mut predictor = model.predictor(backend)?;
        let system = Self::batched(sites, move |samples, energies| {
            let predictions = predictor.predict(samples)?;
            energies
                .iter_mut()
                .zip(predictions)
                .for_each(|(energy, value)| *energy = factor * value);
            Ok(())
        })?;
        Ok((system, names.into_iter().zip(atoms).collect()))
    }
}

/// The mean composition of training, or none if that covers equal shares or spins that are all alike.
fn usual_composition(model: &TrainedModel) -> Vec<(String, f64)> {
    let (encoding, mean) = (model.encoding(), model.domain.mean_composition());
    let covers = |share: f64| {
        let shares = vec![share; mean.len()];
        model.domain.check_composition(&shares, model.graph().nodes(), encoding).is_ok()
    };
    match encoding.species() {
        Some(names) if !covers(1.0 / names.len() as f64) => {
            names.iter().cloned().zip(mean.iter().copied()).collect()
        }
        None if !covers(0.0) || !covers(1.0) => {
            vec![("-1".to_owned(), 1.0 - mean[0]), ("1".to_owned(), mean[0])]
        }
        _ => Vec::new(),
    }
}

/// Divides the sites among the species, as nearly in proportion as whole numbers allow.
fn count_atoms(
    names: &[String],
    composition: &[(String, f64)],
    nodes: usize,
) -> Result<Vec<usize>> {
    let mut shares = vec![f64::from(composition.is_empty()); names.len()];
    for (name, share) in composition {
        let Some(species) = names.iter().position(|known| known == name) else {
            return Err(Error::Invalid(format!(
                "the model's species are {}, not {name}",
                names.join(", ")
            )));
        };
        if !(0.0..1e100).contains(share) || shares[species] != 0.0 {
            return Err(Error::Invalid(format!("species {name} needs one share, of 0 or more")));
        }
        shares[species] = *share;
    }
    let total: f64 = shares.iter().sum();
    // Rounding the running sums keeps the total exact.
    let (mut so_far, mut placed) = (0.0, 0);
    let atoms = shares.iter().map(|share| {
        so_far += share;
        let before =
            std::mem::replace(&mut placed, (so_far / total * nodes as f64).round() as usize);
        placed - before
    });
    Ok(atoms.collect())
}
