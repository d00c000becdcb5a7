//! Errors in the targets' units, and accuracy.

use serde::Serialize;

use crate::data::Targets;

/// About so many predictions of a part are kept for its plot.
const PLOTTED: usize = 4000;

/// How well some rows of targets were predicted: errors for quantities, or accuracy for classes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    /// The samples or nodes that were scored.
    pub count: usize,
    /// The mean absolute error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// The root of the mean squared error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The share of labels that were right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// The errors of each target, where there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_target: Vec<Score>,
    /// Some true and predicted values of the first target, spread evenly over the rows.
    #[serde(skip)]
    pub examples: Vec<(f64, f64)>,
}

/// The scores on the parts of a data set. A part that is empty has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    /// On the training set.
    pub train: Score,
    /// On the validation set.
    pub validation: Option<Score>,
    /// On the test set.
    pub test: Option<Score>,
    /// On the test samples that never occur in training, if those were scored apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_unseen: Option<Score>,
}

impl Scores {
    pub(super) fn of_parts(scorers: [Scorer; 3]) -> Self {
        let [train, validation, test] = scorers.map(Scorer::finish);
        Self { train: train.unwrap_or_default(), validation, test, test_unseen: None }
    }

    /// The name and score of each part that has one.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &Score)> {
        let parts = [
            ("train", Some(&self.train)),
            ("validation", self.validation.as_ref()),
            ("test", self.test.as_ref()),
            ("test, unseen", self.test_unseen.as_ref()),
        ];
        parts.into_iter().filter_map(|(name, score)| Some((name, score?)))
    }

    /// The score on the test set or, without one, on the validation or the training set.
    pub fn held_out(&self) -> (&'static str, &Score) {
        self.named()
            .filter(|(name, _)| *name != "test, unseen")
            .last()
            .unwrap_or(("train", &self.train))
    }
}

/// Adds up a [`Score`] a row at a time.
pub(crate) struct Scorer {
    are_labels: bool,
    count: usize,
    correct: usize,
    /// The sums of the absolute and the squared errors of each column.
    errors: Vec<[f64; 2]>,
    examples: Vec<(u32, (f64, f64))>,
    /// Rows whose lot is above this are not examples.
    highest_lot: u32,
}

impl Scorer {
    pub fn new(targets: &Targets) -> Self {
        Self {
            are_labels: targets.classes.is_some(),
            count: 0,
            correct: 0,
            errors: vec![[0.0; 2]; targets.columns],
            examples: Vec::new(),
            highest_lot: u32::MAX,
        }
    }

    pub fn add(&mut self, predicted: &[f64], actual: &[f64]) {
        // Multiples of the golden ratio spread evenly, and keep step with no period in the rows.
        let lot = (self.count as u32).wrapping_mul(0x9e37_79b9);
        self.count += 1;
        self.correct += usize::from(predicted[0] == actual[0]);
        for ([absolute, squared], (predicted, actual)) in
            self.errors.iter_mut().zip(predicted.iter().zip(actual))
        {
            *absolute += (predicted - actual).abs();
            *squared += (predicted - actual).powi(2);
        }
        if lot <= self.highest_lot && !self.are_labels {
            self.examples.push((lot, (actual[0], predicted[0])));
            if self.examples.len() > PLOTTED {
                self.highest_lot /= 2;
                self.examples.retain(|&(lot, _)| lot <= self.highest_lot);
            }
        }
    }

    /// The score, unless no row was added.
    pub fn finish(self) -> Option<Score> {
        let count = Some(self.count).filter(|&count| count > 0)?;
        if self.are_labels {
            let accuracy = Some(self.correct as f64 / count as f64);
            return Some(Score { count, accuracy, ..Score::default() });
        }
        let of_columns = |columns: &[[f64; 2]]| {
            let mean = |kind: usize| {
                columns.iter().map(|sums| sums[kind]).sum::<f64>() / (count * columns.len()) as f64
            };
            Score { count, mae: Some(mean(0)), rmse: Some(mean(1).sqrt()), ..Score::default() }
        };
        let are_several = self.errors.len() > 1;
        Some(Score {
            by_target: self.errors.chunks(1).filter(|_| are_several).map(of_columns).collect(),
            examples: self.examples.into_iter().map(|(_, example)| example).collect(),
            ..of_columns(&self.errors)
        })
    }
}
