//! Augmentation: the translations, rotations, reflections and negation that keep an energy.

use monograph_plan::graph::LatticeKind;
use rand::RngExt;

use super::Hamiltonian;
use crate::Graph;
use monograph_monte_carlo::Random;

/// The symmetries of a Hamiltonian that are known from its lattice and its fields.
#[derive(Clone)]
pub(super) struct Symmetries {
    /// Three axes, the last of which may be a honeycomb's two sites in a cell.
    axes: [Axis; 3],
    /// A diagonal bond survives only the reflection of all axes at once.
    reflect_together: bool,
    negation: bool,
}

#[derive(Clone)]
struct Axis {
    periodic: bool,
    reflects: bool,
    /// For each coordinate, its share of the site that the current image reads from.
    offsets: Vec<usize>,
}

impl Symmetries {
    pub fn new(graph: &Graph, hamiltonian: &Hamiltonian) -> Self {
        let axis = |side, periodic, reflects| Axis { periodic, reflects, offsets: vec![0; side] };
        let kind = graph.lattice().map(|lattice| lattice.kind());
        let mut axes: Vec<_> = match graph.lattice() {
            None => vec![axis(graph.nodes(), false, false)],
            Some(lattice) => {
                let periodic = kind != Some(LatticeKind::Grid);
                lattice.sides().iter().map(|&side| axis(side, periodic, true)).collect()
            }
        };
        if kind == Some(LatticeKind::Honeycomb) {
            axes.push(axis(2, false, true));
        }
        Self {
            axes: std::array::from_fn(|index| match (index + axes.len()).checked_sub(3) {
                Some(own) => axes[own].clone(),
                None => axis(1, false, false),
            }),
            reflect_together: !matches!(kind, Some(LatticeKind::Torus | LatticeKind::Grid)),
            negation: !hamiltonian.has_fields(),
        }
    }

    /// Sets `words` to the bits of a random image of `spins`.
    pub fn pack_image(&mut self, spins: &[f64], words: &mut [u64], random: &mut Random) {
        self.draw(random);
        let negated = self.negation && random.random();
        let [outer, middle, inner] = &self.axes;
        let (mut site, mut word) = (0, 0);
        for plane in &outer.offsets {
            for row in middle.offsets.iter().map(|row| plane + row) {
                for column in &inner.offsets {
                    word |=
                        u64::from(spins[row + column].is_sign_positive() != negated) << (site % 64);
                    words[site / 64] = word;
                    site += 1;
                    if site % 64 == 0 {
                        word = 0;
                    }
                }
            }
        }
    }

    /// Rotations are exchanges of like axes together with reflections.
    fn draw(&mut self, random: &mut Random) {
        let kinds = self.axes.each_ref().map(|axis| (axis.offsets.len(), axis.periodic));
        let mut strides = [kinds[1].0 * kinds[2].0, kinds[2].0, 1];
        for axis in 1..3 {
            let mut like = (0..=axis).filter(|&other| kinds[other] == kinds[axis]);
            let choice = random.random_range(0..like.clone().count());
            strides.swap(axis, like.nth(choice).unwrap_or(axis));
        }
        let reflections: u8 = random.random();
        for (index, (axis, stride)) in self.axes.iter_mut().zip(strides).enumerate() {
            let side = axis.offsets.len();
            let shift = if axis.periodic { random.random_range(0..side) } else { 0 };
            for (offset, coordinate) in axis.offsets.iter_mut().zip(shift..) {
                *offset = stride * if coordinate < side { coordinate } else { coordinate - side };
            }
            let bit = if self.reflect_together { 0 } else { index };
            if axis.reflects && reflections >> bit & 1 == 1 {
                axis.offsets.reverse();
            }
        }
    }
}
