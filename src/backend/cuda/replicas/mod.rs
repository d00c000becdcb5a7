//! Monte Carlo sweeps: a block for each replica, and for each region of a large one.
//!
//! The sums stay on the device. A sweep uploads the temperatures and the seeds, queues its passes and
//! the kernel that adds up the energies, and then waits once, for all its results.

mod blueprint;
mod runs;
mod tables;

use bytemuck::{cast_slice, cast_slice_mut};
use monograph_codegen::arguments::{EnergyKernel, Sites, SweepKernel};
use monograph_monte_carlo::network::{Cache, Head, LocalNetwork, Tables, Vector};
use monograph_monte_carlo::{Boltzmann, Replica, Rule, Sublattices};
use rayon::prelude::*;

pub use self::blueprint::Blueprint;
use self::blueprint::kept_energies;
use self::tables::DeviceTables;
use super::{Cuda, DeviceArray, Driver, Loaded, profiled};
use crate::backend::Replicas;
use crate::memory::ensure_available;
use crate::{Error, Result};

/// The sites whose energy one block adds up.
const CHUNK_SITES: usize = 1024;
/// The host builds the sums of so many bytes of replicas at once, or of one replica.
const STAGED_BYTES: usize = 256 << 20;
const WHAT: &str = "the replicas";

pub(super) struct CudaReplicas<D: Driver> {
    driver: D,
    blueprint: Blueprint,
    sweep: Loaded<D::Function>,
    energy: Loaded<D::Function>,
    /// Those of a sweep's arguments that do not depend on the replicas.
    arguments: SweepKernel,
    state: Option<State<D>>,
    _tables: DeviceTables<D>,
    /// Dropped after the arrays, which wait for its kernels.
    _module: D::Module,
}

/// The loaded replicas.
struct State<D: Driver> {
    replicas: usize,
    sums: DeviceArray<D, Vector>,
    energies: DeviceArray<D, f32>,
    /// Each replica's β, margin and seed, as bits.
    thermostats: DeviceArray<D, [u64; 3]>,
    /// Each block's tile, unless that is on chip.
    scratch: DeviceArray<D, u8>,
    /// All that the host reads, so that one copy brings it: each chunk's energy, each tile's tried
    /// moves, and the occupants.
    results: DeviceArray<D, u64>,
    /// Where the moves and the occupants start there.
    starts: [usize; 2],
    /// The host's copy of the results.
    received: Vec<u64>,
}

impl<D: Driver> CudaReplicas<D> {
    pub fn new(cuda: &Cuda<D>, network: &LocalNetwork, sublattices: &Sublattices) -> Result<Self> {
        let (driver, most_bytes) = (cuda.driver.clone(), cuda.options.region_bytes as usize);
        let blueprint =
            Blueprint::new(network, sublattices, driver.properties().target, most_bytes)?;
        let kernels = &blueprint.kernels;
        let module = driver.load(&kernels.source)?.ok_or_else(|| {
            let cause = driver.properties().missing_compiler.as_deref().unwrap_or_default();
            Error::NoCompiler(format!("the kernels of Monte Carlo cannot be compiled: {cause}"))
        })?;
        let sweep = driver.function(&module, &kernels.sweep)?;
        let energy = driver.function(&module, &kernels.energy)?;
        let (_tables, arguments) = DeviceTables::new(&driver, &blueprint)?;
        Ok(Self {
            driver,
            blueprint,
            sweep,
            energy,
            arguments,
            state: None,
            _tables,
            _module: module,
        })
    }

    fn sites(&self) -> usize {
        self.blueprint.tables.sublattices.sites
    }

    fn chunks(&self) -> usize {
        self.sites().div_ceil(CHUNK_SITES)
    }

    fn allocate(&self, replicas: usize) -> Result<State<D>> {
        let Blueprint { tables: Tables { head, .. }, is_on_chip, layout, .. } = &self.blueprint;
        let (driver, sites) = (&self.driver, replicas * self.sites());
        let (chunks, tiles) = (replicas * self.chunks(), replicas * self.arguments.tiles as usize);
        if i32::try_from(chunks.max(tiles)).is_err() {
            return Err(Error::Invalid("a GPU takes fewer than 2³¹ regions at once".to_owned()));
        }
        let scratch = if *is_on_chip { 0 } else { tiles * layout.end };
        let length = chunks + tiles + sites.div_ceil(size_of::<u64>());
        Ok(State {
            replicas,
            sums: DeviceArray::new(driver, WHAT, sites * head.vectors())?,
            energies: DeviceArray::new(driver, WHAT, kept_energies(head, sites))?,
            thermostats: DeviceArray::new(driver, WHAT, replicas)?,
            scratch: DeviceArray::new(driver, WHAT, scratch)?,
            results: DeviceArray::new(driver, WHAT, length)?,
            starts: [chunks, chunks + tiles],
            received: vec![0; length],
        })
    }

    /// Adds up the energies, waits, and brings the replicas up to date. Gives the moves that they tried.
    fn report(&mut self, replicas: &mut [Replica]) -> Result<u64> {
        let (sites, chunks) = (self.sites(), self.chunks());
        let state = self.state.as_mut().expect("replicas are loaded");
        let arguments = EnergyKernel {
            network: self.arguments.network,
            sublattices: self.arguments.sublattices,
            all: state.sites(),
            energies: state.results.address(0),
            sites: sites as i32,
            chunks: chunks as i32,
            chunk_sites: CHUNK_SITES as i32,
        };
        // SAFETY: `self` keeps the module and the arrays, which were made for these counts. `load` has
        // checked the occupants, which index the tables.
        unsafe { self.driver.launch(&self.energy.on([state.replicas * chunks, 1], arguments)) }?;
        state.results.download(&mut state.received)?;

        let constant = match &self.blueprint.tables.head {
            Head::Squares(squares) => squares.constant,
            Head::Perceptron(perceptron) => perceptron.constant,
        };
        let (received, [tried, occupants]) = (&state.received, state.starts);
        let energies = cast_slice::<_, f64>(&received[..tried]).chunks(chunks);
        let results = energies.zip(cast_slice(&received[occupants..]).chunks(sites));
        for (replica, (energies, occupants)) in replicas.iter_mut().zip(results) {
            replica.energy = energies.iter().sum::<f64>() + constant * sites as f64;
            replica.occupants.copy_from_slice(occupants);
        }
        Ok(received[tried..][..replicas.len() * self.arguments.tiles as usize].iter().sum())
    }
}

impl<D: Driver> State<D> {
    fn sites(&self) -> Sites {
        let (sums, energies) = (self.sums.address(0), self.energies.address(0));
        Sites { sums, energies, occupants: self.results.address(self.starts[1]) }
    }

    /// Uploads the occupants, and the sums that the host builds from them.
    fn fill(&mut self, tables: &Tables, replicas: &[Replica]) -> Result<()> {
        let sites = tables.sublattices.sites;
        let places = cast_slice_mut(&mut self.received[self.starts[1]..]).chunks_mut(sites);
        places.zip(replicas).for_each(|(to, replica)| to.copy_from_slice(&replica.occupants));
        self.results.upload(&self.received)?;

        let vectors = sites * tables.head.vectors();
        let bytes = vectors * size_of::<Vector>();
        let at_once = (STAGED_BYTES / bytes).clamp(1, replicas.len());
        ensure_available(WHAT, at_once * bytes)?;
        for (group, first) in replicas.chunks(at_once).zip((0..).step_by(at_once)) {
            let caches: Vec<_> =
                group.par_iter().map(|it| Cache::new(tables, &it.occupants)).collect();
            for (cache, index) in caches.iter().zip(first..) {
                self.sums.upload_at(index * vectors, cache.sums())?;
            }
        }
        Ok(())
    }
}

impl<D: Driver> Replicas for CudaReplicas<D> {
    fn tables(&self) -> &Tables {
        &self.blueprint.tables
    }

    fn width(&self) -> usize {
        (self.sweep.resident_blocks / self.arguments.tiles as usize).max(1)
    }

    fn load(&mut self, replicas: &mut [Replica]) -> Result<()> {
        let _range = profiled("load replicas");
        // The old memory goes first, in case there is no room for both.
        let old = self.state.take().filter(|state| state.replicas == replicas.len());
        let tables = &self.blueprint.tables;
        let is_valid = |Replica { occupants, .. }: &Replica| {
            let is_known = |&it: &u8| usize::from(it) < tables.sublattices.species;
            occupants.len() == self.sites() && occupants.iter().all(is_known)
        };
        if !replicas.iter().all(is_valid) {
            return Err(Error::Invalid(
                "a replica's occupants are not those of this cell".to_owned(),
            ));
        } else if replicas.is_empty() {
            return Ok(());
        }
        let mut state = old.map_or_else(|| self.allocate(replicas.len()), Ok)?;
        state.fill(tables, replicas)?;
        self.state = Some(state);
        self.report(replicas).map(drop)
    }

    fn sweep(&mut self, replicas: &mut [Replica], moves: u64) -> Result<u64> {
        let _range = profiled("sweep");
        let (tables, count) = (&self.blueprint.tables, replicas.len());
        // As on the CPU, only the replicas that are both loaded and given move.
        let Some(state) = self.state.as_mut().filter(|_| count > 0) else { return Ok(0) };
        let count = count.min(state.replicas);
        let thermostat = |&Replica { beta, seed, .. }: &Replica| {
            [beta.to_bits(), Boltzmann(beta).margin(tables.screen.error).to_bits(), seed]
        };
        state.thermostats.upload(&Vec::from_iter(replicas[..count].iter().map(thermostat)))?;
        let arguments = SweepKernel {
            all: state.sites(),
            thermostats: state.thermostats.address(0),
            tried: state.results.address(state.starts[0]),
            scratch: state.scratch.address(0),
            moves: moves.try_into().unwrap_or(i64::MAX),
            ..self.arguments
        };
        let blocks = count * arguments.tiles as usize;
        for pass in 0..if tables.tiling.is_whole() { 1 } else { tables.passes(moves) } {
            let arguments = SweepKernel { pass: pass as i64, ..arguments };
            // SAFETY: `self` keeps the module and the arrays, which were made for these counts and
            // this grid. The tables hold only sites of a tile, and `load` has checked the occupants.
            unsafe { self.driver.launch(&self.sweep.on([blocks, 1], arguments)) }?;
        }
        self.report(&mut replicas[..count])
    }
}
