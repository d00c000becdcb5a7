//! The energy that a graph defines for values on its nodes: Σ J s s over its bonds, plus Σ h s.

use crate::{Csr, Error, Graph, Result};

/// A graph's weights as couplings and fields, with each bond counted once.
#[derive(Clone, Debug)]
pub(crate) struct PairEnergy {
    /// Symmetric, with no diagonal. As in `fields`, the sign is part of each value.
    pub couplings: Csr,
    pub fields: Vec<f64>,
    /// The energy of the bonds between sites and their own periodic images.
    pub constant: f64,
}

impl PairEnergy {
    /// Takes J from the graph's edges and h from its diagonal, both times `sign`. The matrix must be
    /// symmetric, or hold each bond in one direction only.
    pub fn new(graph: &Graph, sign: f64) -> Result<Self> {
        let (matrix, nodes) = (graph.adjacency(), graph.nodes());
        crate::memory::ensure_copies("the Hamiltonian", matrix, 3)?;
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
            _ => Ok(Self { couplings: Csr::new(nodes, nodes, &bonds)?, fields, constant }),
        }
    }

    /// The energies of `N` configurations side by side, given each node's spin in all of them.
    #[inline(always)]
    pub fn energies<const N: usize>(&self, spins: impl Fn(usize) -> [f64; N]) -> [f64; N] {
        let mut energies = [self.constant; N];
        for (node, field) in self.fields.iter().enumerate() {
            let (own, neighbours) = (spins(node), self.neighbour_fields(node, &spins));
            for lane in 0..N {
                energies[lane] += own[lane] * (0.5 * neighbours[lane] + field);
            }
        }
        energies
    }

    /// Σⱼ Jᵢⱼ sⱼ at one node, in `N` configurations.
    #[inline(always)]
    pub fn neighbour_fields<const N: usize>(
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
}

fn unsymmetric((i, j, value, back): (u32, u32, f64, f64)) -> Error {
    Error::Invalid(format!(
        "couplings must be symmetric, but J[{i}, {j}] is {value} and J[{j}, {i}] is {back} \
         (counting nodes from 0)"
    ))
}
