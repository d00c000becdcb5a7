//! Decides where a network's sums lie while they move, and generates its kernels. That needs no GPU.

use monograph_codegen::Target;
use monograph_codegen::replicas::{Layer, Perceptron, ReplicaKernels, Shape, board_bytes};
use monograph_monte_carlo::Sublattices;
use monograph_monte_carlo::network::{Head, LocalNetwork, Tables, Tiling, Vector};

use super::runs::Runs;
use crate::memory::ensure_available;
use crate::{Error, Result};

/// The sites that move in a region that does not fit on chip.
const OFF_CHIP_REGION_SITES: usize = 512;
/// The bytes of a quad.
const QUAD_BYTES: usize = 16;

/// How Monte Carlo runs for one network on one kind of GPU.
pub struct Blueprint {
    /// The network, cut into tiles.
    pub tables: Tables,
    /// Its kernels.
    pub kernels: ReplicaKernels,
    /// Whether a tile lies in shared memory.
    pub is_on_chip: bool,
    pub(super) runs: Runs,
    pub(super) layout: Layout,
}

/// Where a tile's arrays start, in bytes. Its sums come first.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub energies: usize,
    pub list: usize,
    pub occupants: usize,
    pub end: usize,
}

impl Blueprint {
    /// A tile takes at most `most_bytes` of shared memory. It is the whole cell if that fits, or else
    /// the largest region that does. If none does, it lies in global memory.
    pub fn new(
        network: &LocalNetwork,
        sublattices: &Sublattices,
        target: Target,
        most_bytes: usize,
    ) -> Result<Self> {
        let (head, species) = (network.head(), sublattices.species);
        let board = board_bytes(sublattices.all.len() * species);
        let room = most_bytes.min(target.shared_bytes_per_block(1).saturating_sub(board));
        let site_bytes = head.vectors() * size_of::<Vector>();
        let fits = |sites: &usize| {
            let tiling = network.tiling(*sites);
            tiling.tile_sites() * site_bytes <= room && Layout::new(head, &tiling).end <= room
        };
        let smaller = |&sites: &usize| (sites > 1).then_some(sites * 9 / 10);
        let regions = std::iter::successors(Some((room / site_bytes).max(1)), smaller);
        // The smallest region goes first, so that a large graph is not tried at every size.
        let on_chip =
            fits(&1).then(|| [usize::MAX].into_iter().chain(regions).find(fits)).flatten();
        let region_sites = on_chip.unwrap_or(OFF_CHIP_REGION_SITES);

        let quads = site_bytes / QUAD_BYTES;
        if i32::try_from(network.tiling(region_sites).tile_sites() * quads).is_err() {
            let cause =
                "a cell that cannot be cut into regions must have under 32 GiB of sums on a GPU";
            return Err(Error::Invalid(cause.to_owned()));
        }
        // The runs are a second copy of the neighbours, with padding.
        ensure_available(
            "the cell's neighbours",
            network.table_bytes(region_sites).saturating_mul(3),
        )?;
        let tables = Tables::new(network, sublattices, region_sites);
        // The kernels trust these counts to index their arrays.
        if sublattices.sites != network.sites()
            || tables.site_energies.len() != tables.stencils.len() * species
        {
            return Err(Error::Invalid("the sublattices are not those of this network".to_owned()));
        }
        let (runs, layout) = (Runs::new(&tables), Layout::new(head, &tables.tiling));
        let shape = Shape {
            quads,
            run: runs.length,
            runs: runs.most(),
            basis: tables.stencils.len(),
            species,
            sublattices: sublattices.all.len(),
            pattern: sublattices.pattern.len(),
            perceptron: perceptron(head),
        };
        let kernels = ReplicaKernels::new(&shape, on_chip.map(|_| layout.end), target);
        Ok(Self { tables, kernels, is_on_chip: on_chip.is_some(), runs, layout })
    }
}

impl Layout {
    fn new(head: &Head, tiling: &Tiling) -> Self {
        let sites = tiling.tile_sites();
        let energies = sites * head.vectors() * size_of::<Vector>();
        let list = energies + kept_energies(head, sites) * size_of::<f32>();
        let occupants = list + tiling.core_sites().len() * size_of::<u32>();
        // In global memory, the next block's tile then starts a cache line.
        Self { energies, list, occupants, end: (occupants + sites).next_multiple_of(128) }
    }
}

/// The energies that a head keeps for so many sites.
pub(super) fn kept_energies(head: &Head, sites: usize) -> usize {
    if let Head::Perceptron(_) = head { sites } else { 0 }
}

fn perceptron(head: &Head) -> Option<Perceptron> {
    let Head::Perceptron(head) = head else { return None };
    let layers = head.layers.iter().map(|layer| Layer {
        members: layer.bias.len() / layer.outputs,
        stride: layer.stride,
        inputs: layer.inputs,
        outputs: layer.outputs,
        nonlinearity: layer.nonlinearity,
    });
    Some(Perceptron { nonlinearity: head.nonlinearity, layers: layers.collect() })
}
