//! Monte Carlo sweeps: a thread for each replica, and for each region of a large one.

use monograph_monte_carlo::network::{Cache, LocalNetwork, Tables};
use monograph_monte_carlo::{Replica, Sublattices};
use rayon::prelude::*;

use super::kernels::{Activate, MatrixMut, Relu};
use super::{Cpu, InstructionSet};
use crate::Result;
use crate::backend::Replicas;
use crate::memory::ensure_available;
use crate::plan::Nonlinearity;

/// The sites that move in a region. With its rim, it then stays in a core's cache.
const REGION_SITES: usize = 512;

pub(super) struct CpuReplicas {
    cpu: Cpu,
    tables: Tables,
    cache_bytes: usize,
    caches: Vec<Cache>,
}

impl CpuReplicas {
    pub fn new(cpu: &Cpu, network: &LocalNetwork, sublattices: &Sublattices) -> Result<Self> {
        ensure_available("the table of neighbours", network.table_bytes(REGION_SITES))?;
        let tables = cpu.pool.install(|| Tables::new(network, sublattices, REGION_SITES));
        Ok(Self {
            cpu: cpu.clone(),
            tables,
            cache_bytes: network.cache_bytes(),
            caches: Vec::new(),
        })
    }
}

impl Replicas for CpuReplicas {
    fn tables(&self) -> &Tables {
        &self.tables
    }

    fn width(&self) -> usize {
        self.cpu.pool.current_num_threads()
    }

    fn load(&mut self, replicas: &mut [Replica]) -> Result<()> {
        let Self { cpu, tables, cache_bytes, caches } = self;
        caches.clear();
        ensure_available("the cache of the replicas", cache_bytes.saturating_mul(replicas.len()))?;
        let load = |replica: &mut Replica| {
            let cache = Cache::new(tables, &replica.occupants);
            replica.energy = cache.energy(tables);
            cache
        };
        cpu.pool.install(|| caches.par_extend(replicas.par_iter_mut().map(load)));
        Ok(())
    }

    fn sweep(&mut self, replicas: &mut [Replica], moves: u64) -> Result<u64> {
        let Self { cpu, tables, caches, .. } = self;
        // A hot replica takes several times as long as a cold one.
        let all = caches.par_iter_mut().zip(replicas).with_max_len(1);
        Ok(cpu.pool.install(|| all.map(|(cache, it)| cache.sweep(tables, it, moves)).sum()))
    }
}

/// Applies a function in place, to a multiple of 16 values.
pub(crate) fn activate(nonlinearity: Nonlinearity, values: &mut [f32]) {
    let (instructions, columns) = (InstructionSet::widest(), values.len());
    match nonlinearity {
        Nonlinearity::Identity => {}
        Nonlinearity::Relu => instructions.run(Relu(values)),
        Nonlinearity::Smooth(function) => {
            let values = MatrixMut { values, height: 1, columns, stride: columns };
            instructions.run(Activate { function, values, slopes: None });
        }
    }
}
