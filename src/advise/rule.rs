//! Picks one of the values that the forest predicts to be good.

use super::{Outcome, Votes};

/// A value of the parameter, and what the forest expects of it on one problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    /// The value.
    pub value: f64,
    /// The trees' predictions.
    pub votes: Votes,
}

/// How to choose among the values that are predicted good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rule {
    /// Scan upwards, and switch when the probability of failure falls by more than 0.2, or does not
    /// rise while that of good rises.
    #[default]
    Hybrid,
    /// The highest probability of good.
    Likeliest,
    /// The smallest value.
    Smallest,
}

impl Rule {
    /// Chooses from candidates in ascending order, unless none is predicted good. A tie goes to the
    /// smaller value.
    pub fn choose(self, candidates: &[Candidate]) -> Option<&Candidate> {
        let good = candidates.iter().filter(|own| own.votes.prediction() == Outcome::Good);
        good.reduce(|held, next| if self.switches(held.votes, next.votes) { next } else { held })
    }

    fn switches(self, held: Votes, next: Votes) -> bool {
        let likelier = next.good > held.good;
        match self {
            // Whole votes keep a fall of exactly 0.2 from rounding to more.
            Self::Hybrid => held
                .failed
                .checked_sub(next.failed)
                .is_some_and(|fall| 5 * fall > held.total() || likelier),
            Self::Likeliest => likelier,
            Self::Smallest => false,
        }
    }
}
