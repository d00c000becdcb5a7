//! What a fixed block's kernels look up on the device, and the launches that refer to it.

use std::ops::Range;

use monograph_codegen::blocks::BlockKernels;
use monograph_codegen::library::THREADS;
use monograph_codegen::segments::LONGEST_RUN;

use crate::Result;
use crate::backend::BlockJob;
use crate::backend::cuda::arguments::{Lanes, Pass, SwapKernel, Tile, TotalKernel};
use crate::backend::cuda::{Address, DeviceArray, Driver, Launch};
use crate::io::Real;
use crate::plan::block::{Domain, Program, Sharing, Topology};

/// The most samples of a block of threads: a warp, which then has one vertex at a time.
const MOST_LANES: usize = 32;
/// The vertices that a thread takes. More would leave fewer partial totals, but fewer blocks too.
const VERTICES_PER_THREAD: usize = 4;
/// A vertex with more edges is a hub, which gets a block of threads to itself.
const MOST_EDGES: usize = 128;

pub(super) fn has_hubs(topology: &Topology) -> bool {
    (0..topology.rows(Domain::Vertices)).any(|vertex| is_hub(topology, vertex))
}

fn is_hub(topology: &Topology, vertex: usize) -> bool {
    degree(topology, vertex) > MOST_EDGES
}

fn degree(topology: &Topology, vertex: usize) -> usize {
    topology.received_by(vertex..vertex + 1).len()
}

/// The samples of a block of threads. Fewer leave more threads for a large hub.
fn lanes(topology: &Topology, samples: usize) -> usize {
    let degrees = (0..topology.rows(Domain::Vertices)).map(|vertex| degree(topology, vertex));
    let sharers = degrees.max().unwrap_or(0).div_ceil(LONGEST_RUN).next_power_of_two();
    samples.min(MOST_LANES).next_power_of_two().min(THREADS / sharers).max(1)
}

pub(super) struct Tables<D: Driver, T> {
    lanes: Lanes,
    offsets: DeviceArray<D, u32>,
    senders: DeviceArray<D, u32>,
    /// The tiles of vertices, then an empty tile for each graph.
    tiles: DeviceArray<D, Tile>,
    first_tiles: DeviceArray<D, u32>,
    /// The vertices of each graph, then the edges of each.
    counts: DeviceArray<D, u32>,
    slots: DeviceArray<D, Address>,
    /// The bindings of every pass, then the swaps.
    bindings: DeviceArray<D, u32>,
    partials: DeviceArray<D, T>,
}

impl<D: Driver, T: Real> Tables<D, T> {
    pub fn new(
        driver: &D,
        job: &BlockJob<'_>,
        program: &Program,
        kernels: &BlockKernels,
        slots: &[DeviceArray<D, T>],
    ) -> Result<Self> {
        let (topology, lanes) = (job.topology, lanes(job.topology, job.samples));
        let (graphs, height) =
            (0..topology.rows(Domain::Globals), THREADS / lanes * VERTICES_PER_THREAD);
        let (mut tiles, mut first_tiles) = (Vec::new(), vec![0]);
        for graph in graphs.clone() {
            let Range { start: mut first, end } = topology.rows_of(graph, Domain::Vertices);
            while first < end {
                let ordinary =
                    (first..end).take(height).take_while(|&it| !is_hub(topology, it)).count();
                let last = first + ordinary.max(1);
                tiles.push(Tile { is_hub: (ordinary == 0).into(), ..tile(graph, first..last) });
                first = last;
            }
            first_tiles.push(tiles.len() as u32);
        }
        let totals = program.passes.iter().map(|pass| pass.totals().count()).max().unwrap_or(0);
        let partials =
            DeviceArray::new(driver, "partial totals", tiles.len() * totals * job.samples)?;
        tiles.extend(graphs.clone().map(|graph| tile(graph, 0..0)));
        let counts = [Domain::Vertices, Domain::Edges].map(|domain| {
            graphs
                .clone()
                .map(|graph| topology.rows_of(graph, domain).len() as u32)
                .collect::<Vec<_>>()
        });
        let bindings = kernels.passes.iter().flat_map(|(_, bindings)| bindings).copied();
        let swaps = program.swaps.as_flattened().iter().map(|&slot| slot as u32);
        let addresses: Vec<_> = slots.iter().map(|slot| slot.address(0)).collect();
        let words = |values: &[u32]| DeviceArray::copy_of(driver, "the graph", values);
        Ok(Self {
            lanes: Lanes { samples: job.samples as i32, lanes: lanes as i32 },
            offsets: words(topology.offsets())?,
            senders: words(topology.senders())?,
            tiles: DeviceArray::copy_of(driver, "the graph", &tiles)?,
            first_tiles: words(&first_tiles)?,
            counts: words(&counts.concat())?,
            slots: DeviceArray::copy_of(driver, "the block", &addresses)?,
            bindings: words(&bindings.chain(swaps).collect::<Vec<_>>())?,
            partials,
        })
    }

    /// The launches of one run.
    pub fn launches(
        &self,
        driver: &D,
        module: &D::Module,
        program: &Program,
        kernels: &BlockKernels,
    ) -> Result<Vec<Launch<D::Function>>> {
        let (total_kernel, swap_kernel) =
            (driver.function(module, &kernels.total)?, driver.function(module, &kernels.swap)?);
        let (lanes, graphs) = (self.lanes, self.first_tiles.length() - 1);
        let grid =
            |tiles: usize| [tiles * (lanes.samples as usize).div_ceil(lanes.lanes as usize), 1];
        let (vertex_tiles, partials) = (self.tiles.length() - graphs, self.partials.address(0));
        let (mut launches, mut binding) = (Vec::new(), 0);
        for (pass, (entry, bindings)) in program.passes.iter().zip(&kernels.passes) {
            let is_global = pass.domain == Domain::Globals;
            let (first, tiles) = if is_global { (vertex_tiles, graphs) } else { (0, vertex_tiles) };
            let arguments = Pass {
                lanes,
                tiles: self.tiles.address(first),
                offsets: self.offsets.address(0),
                senders: self.senders.address(0),
                slots: self.slots.address(0),
                bindings: self.bindings.address(binding),
                partials,
            };
            binding += bindings.len();
            launches.push(driver.function(module, entry)?.on(grid(tiles), arguments));
            for (position, total) in (0..).zip(pass.totals()) {
                let first_count = if total.over == Domain::Edges { graphs } else { 0 };
                let arguments = TotalKernel {
                    lanes,
                    partials,
                    first_tiles: self.first_tiles.address(0),
                    counts: self.counts.address(first_count),
                    slot: self.slots.address(total.slot),
                    reduction: total.reduction.into(),
                    total: position,
                    totals: pass.totals().count() as i32,
                    is_shared: program.slots[total.slot].sharing == Sharing::Shared,
                };
                launches.push(total_kernel.on(grid(graphs), arguments));
            }
        }
        let (pairs, count) = (self.bindings.address(binding), program.swaps.len() as i64);
        let arguments = SwapKernel { slots: self.slots.address(0), pairs, count };
        launches.push(swap_kernel.on([usize::from(count > 0), 1], arguments));
        launches.retain(|launch| launch.grid[0] > 0);
        Ok(launches)
    }
}

fn tile(graph: usize, vertices: Range<usize>) -> Tile {
    Tile { graph: graph as u32, first: vertices.start as u32, end: vertices.end as u32, is_hub: 0 }
}
