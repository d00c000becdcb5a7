//! Copies a network's tables to the device, in the forms of `cuda/replicas/tables.cuh`.

use bytemuck::{Pod, cast_slice};
use monograph_codegen::arguments::{
    NetworkTables, ScreenTables, Sides, SublatticeTables, SweepKernel,
};
use monograph_monte_carlo::network::{Head, Screen};
use monograph_monte_carlo::{Filling, Sublattice, Sublattices};

use super::blueprint::Blueprint;
use super::runs::others;
use crate::Result;
use crate::backend::cuda::{Address, DeviceArray, Driver};

/// The arrays that kernels only read.
pub(super) struct DeviceTables<D: Driver> {
    driver: D,
    arrays: Vec<DeviceArray<D, u8>>,
}

impl<D: Driver> DeviceTables<D> {
    /// Also gives those of a sweep's arguments that do not depend on the replicas.
    pub fn new(driver: &D, blueprint: &Blueprint) -> Result<(Self, SweepKernel)> {
        let mut all = Self { driver: driver.clone(), arrays: Vec::new() };
        let Blueprint { tables, layout, .. } = blueprint;
        let (tiling, core) = (&tables.tiling, tables.tiling.core_sites());
        let sides = |[x, y, z]: [usize; 3]| Sides { x: x as u32, y: y as u32, z: z as u32 };
        let arguments = SweepKernel {
            network: all.network(blueprint)?,
            sublattices: all.sublattices(&tables.sublattices)?,
            screen: all.screen(&tables.screen)?,
            core: all.put(&core)?,
            tile_bytes: layout.end as i64,
            energies_at: layout.energies as i64,
            list_at: layout.list as i64,
            occupants_at: layout.occupants as i64,
            repeats: sides(tiling.repeats),
            tile: sides(tiling.tile),
            tiles: tiling.grid().iter().product::<usize>() as i32,
            core_sites: core.len() as i32,
            ..SweepKernel::default()
        };
        Ok((all, arguments))
    }

    fn network(&mut self, Blueprint { tables, runs, .. }: &Blueprint) -> Result<NetworkTables> {
        let (descriptions, species) = (runs.descriptions(), tables.sublattices.species);
        Ok(NetworkTables {
            first_runs: self.put(&runs.starts)?,
            runs: self.put(&descriptions)?,
            sites: self.put(&runs.sites(tables))?,
            triplets: self.put(&tables.triplets)?,
            others: self.put(&others(tables))?,
            changes: self.put(tables.changes())?,
            site_energies: self.put(&tables.site_energies)?,
            head: self.put(&weights(&tables.head))?,
            runs_per_cell: descriptions.len() as i32,
            triplets_per_cell: tables.triplets.len() as i32,
            rows: (tables.changes().len() / (species * species * tables.head.vectors())) as i32,
        })
    }

    fn sublattices(&mut self, sublattices: &Sublattices) -> Result<SublatticeTables> {
        let choices = sublattices.all.iter().map(|it| match it.filling {
            Filling::Open(_) => it.occupants.len() as u32,
            Filling::Fixed(_) => 0,
        });
        let occupants = sublattices.all.iter().flat_map(|Sublattice { occupants, .. }| {
            (0..sublattices.species).map(|at| occupants.get(at).copied().unwrap_or(0))
        });
        Ok(SublatticeTables {
            pattern: self.put(&sublattices.pattern)?,
            choices: self.put(&Vec::from_iter(choices))?,
            occupants: self.put(&Vec::from_iter(occupants))?,
            potentials: self.put(&sublattices.potentials())?,
        })
    }

    fn screen(&mut self, screen: &Screen) -> Result<ScreenTables> {
        Ok(ScreenTables {
            fit_of: self.put(&screen.fit_of)?,
            slopes: self.put(&screen.slopes)?,
            constants: self.put(&screen.constants)?,
        })
    }

    fn put<T: Pod>(&mut self, values: &[T]) -> Result<Address> {
        let array = DeviceArray::copy_of(&self.driver, "the network's tables", cast_slice(values))?;
        let address = array.address(0);
        self.arrays.push(array);
        Ok(address)
    }
}

/// A head's weights, as `squares.cuh` and `perceptron.cuh` read them.
fn weights(head: &Head) -> Vec<u8> {
    match head {
        Head::Squares(squares) => {
            let quads = squares.signs.as_flattened().chunks(4).zip(squares.weights.chunks(4));
            quads
                .flat_map(|(signs, weights)| [cast_slice(signs), cast_slice(weights)].concat())
                .collect()
        }
        Head::Perceptron(perceptron) => {
            let layers = perceptron.layers.iter().flat_map(|layer| [&layer.weights, &layer.bias]);
            let all = [&perceptron.steps].into_iter().chain(layers).chain([&perceptron.output]);
            all.flat_map(|values| cast_slice(values)).copied().collect()
        }
    }
}
