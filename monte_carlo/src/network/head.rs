//! What turns the sums of a site's first layer into its energy.

use monograph_plan::Nonlinearity;

use super::{Member, Perceptron, Squares, Vector};

/// The lanes of a site are padded to a multiple of this.
pub(super) const LANE_GROUP: usize = 16;

/// Applies a function in place, to a multiple of 16 values.
pub type Activate = fn(Nonlinearity, &mut [f32]);

/// The layers after the first one's sums. All members' units lie side by side, one in each lane.
#[derive(Clone, Debug)]
pub enum Head {
    /// On lanes of 16 bits.
    Squares(Squares),
    /// On lanes of 32 bits.
    Perceptron(Perceptron),
}

impl Head {
    /// The lanes of a site.
    pub fn lanes(&self) -> usize {
        match self {
            Self::Squares(squares) => 2 * squares.weights.len(),
            Self::Perceptron(perceptron) => perceptron.steps.len(),
        }
    }

    /// The vectors that hold them.
    #[inline(always)]
    pub fn vectors(&self) -> usize {
        match self {
            Self::Squares(squares) => squares.signs.len(),
            Self::Perceptron(perceptron) => perceptron.steps.len() / 8,
        }
    }

    /// The lanes for a first-layer weight, which `weight` gives for a member and one of its units.
    pub(super) fn quantise(
        &self,
        members: &[Member],
        weight: impl Fn(&Member, usize) -> f64,
    ) -> Vec<i32> {
        let mut lanes = vec![0; self.lanes()];
        for (lane, member, unit) in units(members) {
            let (lane, step) = match self {
                Self::Squares(it) => (2 * it.places[lane / 2] + lane % 2, 1.0),
                Self::Perceptron(it) => (lane, it.steps[lane].into()),
            };
            lanes[lane] = (weight(member, unit) / step).round() as i64 as i32;
        }
        lanes
    }

    /// Lanes as they are stored. A change may wrap around, since the sum that it leads to fits.
    pub(super) fn pack(&self, lanes: &[i32]) -> Vec<Vector> {
        match self {
            Self::Squares(_) => {
                bytemuck::pod_collect_to_vec(&Vec::from_iter(lanes.iter().map(|&it| it as i16)))
            }
            Self::Perceptron(_) => bytemuck::pod_collect_to_vec(lanes),
        }
    }
}

/// The lanes from one member's first unit to the next one's.
pub(super) fn member_lanes(members: &[Member]) -> usize {
    members[0].layers[0].bias.len().next_multiple_of(2)
}

pub(super) fn all_lanes(members: &[Member]) -> usize {
    (members.len() * member_lanes(members)).next_multiple_of(LANE_GROUP)
}

/// Each unit of the first layers: its lane, its member, and its place in that.
pub(super) fn units(members: &[Member]) -> impl Iterator<Item = (usize, &Member, usize)> {
    members.iter().enumerate().flat_map(|(index, member)| {
        let first = index * member_lanes(members);
        (0..member.layers[0].bias.len()).map(move |unit| (first + unit, member, unit))
    })
}
