//! A crystal's model as Monte Carlo takes it.

use std::ops::Range;

use monograph_monte_carlo::Torus;
use monograph_monte_carlo::network::{self, LocalNetwork};

use super::CrystalModel;
use super::ensemble::Ensemble;
use super::member::Member;
use crate::Result;
use crate::backend::cpu::activate;

impl CrystalModel {
    /// The mean of some members on a supercell, in the form that a move updates.
    pub fn local_network(&self, torus: &Torus, members: Range<usize>) -> Result<LocalNetwork> {
        let Ensemble { neighbourhood, network, .. } = &self.ensemble;
        let (share, members) = ((members.len() as f64).recip(), &self.ensemble.members[members]);
        let local = |Member { parameters, scale, .. }: &Member| {
            let layers = network.dense_layers(neighbourhood.columns().len(), parameters)?;
            Ok(network::Member { layers, scale: share * scale })
        };
        let mean = |kind: usize| members.iter().map(|it| share * it.species_energies[kind]).sum();
        let energies = Vec::from_iter((0..neighbourhood.site_columns()).map(mean));
        let members = members.iter().map(local).collect::<Result<Vec<_>>>()?;
        Ok(LocalNetwork::on_crystal(torus, neighbourhood, (&members, &energies), activate))
    }
}
