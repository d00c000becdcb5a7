//! Berg's multicanonical recursion, which levels the weights of a short Wang-Landau stage.
//!
//! Wang-Landau's errors fade only as walkers cross all energies many times, which a costly energy
//! cannot afford. The ratio of the visits to two neighbouring levels needs no crossing.

use serde::{Deserialize, Serialize};

use super::WangLandau;

/// The weights are fixed within each of this many rounds.
const ROUNDS: u64 = 64;
/// The walk goes further in 1/kT than is asked, by this share over √sites. That is a few standard
/// deviations of the coldest temperature's energy, whose tail must be covered.
const COLD_MARGIN: f64 = 4.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Refinement {
    steps_left: u64,
    round_steps: u64,
    /// The steepest slope of the weights. Where ln g is steeper, the walk is canonical.
    steepest: Option<f64>,
    /// This round's visits to each level.
    visits: Vec<u64>,
    links: Vec<Link>,
}

/// The rise of ln g from a level to the next known one, as a mean over the rounds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Link {
    upper: usize,
    rise: f64,
    /// The weight of the mean, in visits.
    evidence: f64,
}

impl Refinement {
    /// `coldest` is the lowest kT that is wanted.
    pub fn new(levels: usize, nodes: usize, steps: u64, coldest: Option<f64>) -> Self {
        Self {
            steps_left: steps,
            round_steps: steps.div_ceil(ROUNDS),
            steepest: coldest.map(|coldest| (1.0 + COLD_MARGIN / (nodes as f64).sqrt()) / coldest),
            visits: vec![0; levels],
            links: vec![Link::default(); levels],
        }
    }

    pub fn is_done(&self) -> bool {
        self.steps_left == 0
    }

    pub fn visit(&mut self, energy: f64, weights: &mut WangLandau) {
        self.visits[weights.levels.of(energy)] += 1;
        self.steps_left -= 1;
        if self.steps_left.is_multiple_of(self.round_steps) {
            self.end_round(weights);
        }
    }

    fn end_round(&mut self, weights: &mut WangLandau) {
        let levels = weights.levels.clone();
        weights.revise_rises(&self.visits, |[lower, upper], rise| {
            let link = &mut self.links[lower];
            if link.upper != upper {
                *link = Link { upper, rise, evidence: 0.0 };
            }
            if self.visits[lower] + self.visits[upper] > 0 {
                // One visit more for each lowers a wall that no walker got over.
                let [below, above] = [lower, upper].map(|level| (self.visits[level] + 1) as f64);
                let evidence = below * above / (below + above);
                link.evidence += evidence;
                link.rise += evidence / link.evidence * (rise + (above / below).ln() - link.rise);
            }
            let span = levels.centre(upper) - levels.centre(lower);
            self.steepest.map_or(link.rise, |slope| link.rise.min(slope * span))
        });
        self.visits.fill(0);
    }
}
