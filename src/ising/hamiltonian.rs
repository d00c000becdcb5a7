//! Exact energies.

use std::array::from_fn;
use std::path::Path;

use rayon::prelude::*;

use crate::data::encoding::{SPIN_RULE, first_non_spin, spin, spin_down};
use crate::io::ArrayReader;
use crate::{Csr, Error, Graph, Result};

/// The configurations of a file that share each load of a coupling.
const SIDE_BY_SIDE: usize = 16;

/// The sign in front of a Hamiltonian's sums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Sign {
    /// H = −Σ J s s − Σ h s.
    #[default]
    Minus,
    /// H = +Σ J s s + Σ h s, as in Gset and on annealers.
    Plus,
}

/// H = ∓Σ J s s ∓ Σ h s, where each bond counts once.
#[derive(Clone, Debug)]
pub struct Hamiltonian {
    /// Symmetric, with no diagonal. As in `fields`, the sign is part of each value.
    pub(super) couplings: Csr,
    pub(super) fields: Vec<f64>,
    /// The energy of the bonds between sites and their own periodic images.
    pub(super) constant: f64,
    graph: Graph,
}

impl Hamiltonian {
    /// Takes J from the graph's edges and h from its diagonal. The matrix must be symmetric, or
    /// hold each bond in one direction only.
    pub fn new(graph: &Graph, sign: Sign) -> Result<Self> {
        let (matrix, nodes) = (graph.adjacency(), graph.nodes());
        crate::memory::ensure_copies("the Hamiltonian", matrix, 3)?;
        let sign = if sign == Sign::Minus { -1.0 } else { 1.0 };
        let (mut fields, mut bonds) = (vec![0.0; nodes], Vec::with_capacity(matrix.nonzeros()));
        let (mut one_way, mut two_way, mut constant) = (None, false, 0.0);
        for (i, j, value) in matrix.entries().filter(|entry| entry.2 != 0.0) {
            let back = matrix.at(j, i);
            if i == j && graph.has_self_images() {
                constant += 0.5 * sign * value;
            } else if i == j {
                fields[i as usize] = sign * value;
            } else if back == 0.0 {
                one_way = one_way.or(Some((i, j, value, back)));
                bonds.extend([(i, j, sign * value), (j, i, sign * value)]);
            } else if (value - back).abs() <= 1e-6 * value.abs() {
                two_way = true;
                bonds.push((i, j, sign * value.midpoint(back)));
            } else {
                return Err(unsymmetric((i, j, value, back)));
            }
        }
        match one_way {
            Some(bond) if two_way => Err(unsymmetric(bond)),
            _ => Ok(Self {
                couplings: Csr::new(nodes, nodes, &bonds)?,
                fields,
                constant,
                graph: graph.clone(),
            }),
        }
    }

    /// The number of spins.
    pub fn nodes(&self) -> usize {
        self.fields.len()
    }

    /// The energy of one configuration, which has a spin of ±1 for each node.
    pub fn energy<T: Copy + Into<f64>>(&self, spins: &[T]) -> f64 {
        self.energies(|node| [spins[node].into()])[0]
    }

    /// The energies of `N` configurations side by side, given each node's spin in all of them.
    #[inline(always)]
    fn energies<const N: usize>(&self, spins: impl Fn(usize) -> [f64; N]) -> [f64; N] {
        let mut energies = [self.constant; N];
        for (node, field) in self.fields.iter().enumerate() {
            let (own, neighbours) = (spins(node), self.neighbour_fields(node, &spins));
            for lane in 0..N {
                energies[lane] += own[lane] * (0.5 * neighbours[lane] + field);
            }
        }
        energies
    }

    /// The energies of configurations as a file writes them, in groups that fill vectors.
    fn energies_of(&self, values: &[f32]) -> Vec<f64> {
        let (nodes, processor) = (self.nodes(), pulp::Arch::new());
        let groups = values.par_chunks_exact(SIDE_BY_SIDE * nodes);
        let rest = groups.remainder().par_chunks(nodes);
        let groups = groups.map_init(Vec::new, |by_node, group| {
            by_node.resize(nodes, [0.0; SIDE_BY_SIDE]);
            for (lane, sample) in group.chunks(nodes).enumerate() {
                by_node.iter_mut().zip(sample).for_each(|(lanes, &value)| lanes[lane] = value);
            }
            processor.dispatch(SideBySide { hamiltonian: self, by_node })
        });
        let mut energies = groups.collect::<Vec<_>>().into_flattened();
        energies
            .par_extend(rest.map(|sample| self.energies(|node| [spin(sample[node]).into()])[0]));
        energies
    }

    /// The energy of each configuration in a file. Spins are ±1, or bits b with s = 2b − 1.
    pub fn energies_of_file(&self, path: &Path) -> Result<Vec<f64>> {
        let (reader, nodes) =
            (ArrayReader::open(path, "x")?.ordered_by_nodes(&self.graph)?, self.nodes());
        // A sample may also have its lattice's shape, as in [samples, 8, 8].
        if reader.shape().iter().skip(1).product::<usize>() != nodes {
            reader.node_axis(nodes)?;
            if let [_, _, channels] = reader.shape() {
                let cause = format!("a node has one spin, not {channels} channels");
                return Err(Error::Content { path: path.to_owned(), cause });
            }
        }
        let (mut energies, mut down) = (Vec::new(), None);
        reader.for_each_chunk(nodes, |values| {
            down = down.or_else(|| spin_down(values));
            if let Some(index) = down.and_then(|down| first_non_spin(values, down)) {
                let (sample, node) = (energies.len() + index / nodes, index % nodes);
                let cause = format!(
                    "sample {sample}, node {node} (from 0) is {}, but it must be {SPIN_RULE}",
                    values[index]
                );
                return Err(Error::Content { path: path.to_owned(), cause });
            }
            energies.extend(self.energies_of(values));
            Ok(())
        })?;
        Ok(energies)
    }

    pub(super) fn neighbour_field<T: Copy + Into<f64>>(&self, node: usize, spins: &[T]) -> f64 {
        self.neighbour_fields(node, |node| [spins[node].into()])[0]
    }

    #[inline(always)]
    fn neighbour_fields<const N: usize>(
        &self,
        node: usize,
        spins: impl Fn(usize) -> [f64; N],
    ) -> [f64; N] {
        let mut sums = [0.0; N];
        for (other, bond) in self.couplings.row(node) {
            let spins = spins(other as usize);
            for lane in 0..N {
                sums[lane] += bond * spins[lane];
            }
        }
        sums
    }

    pub(super) fn has_fields(&self) -> bool {
        self.fields.iter().any(|&field| field != 0.0)
    }

    /// No energy is further than this from the constant.
    pub(super) fn bound(&self) -> f64 {
        let total = |values: &[f64]| values.iter().map(|value| value.abs()).sum::<f64>();
        0.5 * total(self.couplings.values()) + total(&self.fields)
    }

    /// The root-mean-square change of energy when a spin of a random configuration flips.
    pub(super) fn typical_change(&self) -> f64 {
        let squares = self.couplings.values().iter().chain(&self.fields).map(|value| value * value);
        2.0 * (squares.sum::<f64>() / self.nodes() as f64).sqrt()
    }

    /// The step that all energies are whole multiples apart by, unless it is too fine to matter.
    pub(super) fn level_spacing(&self) -> Option<f64> {
        // Flipping a spin among aligned ones costs 2 (Σ J + h); each unaligned one takes off 4 J.
        let aligned = (0..self.nodes()).map(|node| {
            2.0 * (self.couplings.row(node).map(|(_, bond)| bond).sum::<f64>() + self.fields[node])
        });
        let changes = self.couplings.values().iter().map(|bond| 4.0 * bond).chain(aligned);
        let typical = self.typical_change();
        let spacing = changes.fold(0.0, |mut divisor: f64, change| {
            let mut rest = change.abs();
            while rest > 1e-9 * typical {
                (divisor, rest) = (rest, (divisor - (divisor / rest).round() * rest).abs());
            }
            divisor
        });
        (spacing > typical / 16.0).then_some(spacing)
    }
}

/// Configurations as a file writes them, `[node, configuration]`.
struct SideBySide<'a> {
    hamiltonian: &'a Hamiltonian,
    by_node: &'a mut [[f32; SIDE_BY_SIDE]],
}

impl pulp::WithSimd for SideBySide<'_> {
    type Output = [f64; SIDE_BY_SIDE];

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Self::Output {
        let Self { hamiltonian, by_node } = self;
        for value in by_node.as_flattened_mut() {
            *value = spin(*value);
        }
        hamiltonian.energies(
            #[inline(always)]
            |node| from_fn(|lane| by_node[node][lane].into()),
        )
    }
}

fn unsymmetric((i, j, value, back): (u32, u32, f64, f64)) -> Error {
    Error::Invalid(format!(
        "couplings must be symmetric, but J[{i}, {j}] is {value} and J[{j}, {i}] is {back} \
         (counting nodes from 0)"
    ))
}
