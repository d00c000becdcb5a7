//! Classes past runs, fits the forest to them, and measures it.

use serde::Serialize;

use super::forest::{Example, Forest};
use super::runs::{Problem, Run};
use super::{Advisor, Feature, Log, Outcome, Votes};
use crate::error::Setting;
use crate::{Error, Result};

const FOLDS: usize = 5;

/// What [`Advisor::fit`] needs besides the runs.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The value to return when the forest cannot be trusted.
    pub safe: f64,
    /// How many percent a good run may cost above the best run on its problem.
    pub good_within: f64,
    /// The seed of the forest.
    pub seed: u64,
}

impl Settings {
    /// The default for [`Settings::good_within`].
    pub const GOOD_WITHIN: f64 = 10.0;
}

/// What a fit saw, and how well it predicts.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// The number of problems.
    pub problems: usize,
    /// The number of runs with each outcome.
    pub outcomes: Votes,
    /// The folds of the cross-validation. A problem's runs stay together in one.
    pub folds: usize,
    /// The share of runs classed rightly by a forest that saw none of their fold.
    pub accuracy: f64,
    /// Each feature's, and last the parameter's, share of the impurity that the splits remove.
    pub importance: Vec<f64>,
}

impl Advisor {
    /// Fits an advisor. The same log and settings give the same one, on any number of threads.
    pub fn fit(log: &Log, settings: Settings) -> Result<(Self, Summary)> {
        let Settings { safe, good_within, seed } = settings;
        if !safe.is_finite() {
            return Err(Error::setting(Setting::Safe, "must be finite"));
        }
        if !(0.0..f64::INFINITY).contains(&good_within) {
            return Err(Error::setting(Setting::GoodWithin, "must be a percentage of 0 or more"));
        }
        let problems: Vec<_> = log.problems.iter().map(|own| own.examples(good_within)).collect();
        let examples: Vec<_> = problems.iter().flatten().collect();
        let outcomes: Votes = examples.iter().map(|example| example.outcome).collect();
        if problems.len() < 2 || outcomes.good == 0 {
            let cause = "it needs runs on two problems or more, and one that did not fail".into();
            return Err(Error::Content { path: log.path.clone(), cause });
        }
        let (forest, importance) = Forest::grow(&examples, seed);
        let folds = problems.len().min(FOLDS);
        let right: usize = (0..folds).map(|fold| count_right(&problems, fold, folds, seed)).sum();
        let accuracy = right as f64 / examples.len() as f64;

        let runs = log.problems.iter().flat_map(|problem| &problem.runs);
        let mut candidates: Vec<_> = runs.map(|run| run.value).collect();
        candidates.sort_by(f64::total_cmp);
        candidates.dedup();
        let features = (0..log.features.len()).map(|feature| log.range_of(feature)).collect();
        let advisor = Self { parameter: log.parameter.clone(), safe, candidates, features, forest };
        Ok((advisor, Summary { problems: problems.len(), outcomes, folds, accuracy, importance }))
    }
}

impl Problem {
    fn examples(&self, good_within: f64) -> Vec<Example> {
        let best = self.runs.iter().filter_map(|run| run.cost).fold(f64::INFINITY, f64::min);
        let example = |run: &Run| Example {
            inputs: [&self.features[..], &[run.value]].concat(),
            outcome: match run.cost {
                None => Outcome::Failed,
                Some(cost) if 100.0 * cost <= (100.0 + good_within) * best => Outcome::Good,
                Some(_) => Outcome::Acceptable,
            },
        };
        self.runs.iter().map(example).collect()
    }
}

impl Log {
    fn range_of(&self, feature: usize) -> Feature {
        let values = || self.problems.iter().map(|problem| problem.features[feature]);
        let (min, max) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        Feature { name: self.features[feature].clone(), min, max }
    }
}

/// How many runs of a fold are classed rightly by a forest grown on the other folds.
fn count_right(problems: &[Vec<Example>], fold: usize, folds: usize, seed: u64) -> usize {
    let side = |held_out: bool| {
        let places = (0..problems.len()).filter(|place| (place % folds == fold) == held_out);
        places.flat_map(|place| &problems[place]).collect::<Vec<_>>()
    };
    let (forest, _) = Forest::grow(&side(false), seed);
    side(true).iter().filter(|run| forest.votes(&run.inputs).prediction() == run.outcome).count()
}
