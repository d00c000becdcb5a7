//! The linear fit on composition and pair counts, which a network has to beat to be of use.

use super::features::Features;
use super::least_squares::LeastSquares;
use super::score::{Scorer, Scores};
use crate::Result;
use crate::data::Dataset;
use crate::trained::likeliest;

/// With more features or outputs than this, the fit would cost more than the network.
const MAX_COLUMNS: usize = 1024;

/// Fits the training set by least squares, and scores the fit on each part.
///
/// A node's features are its channels and, for each type of edge, their products with the sums of
/// its neighbours' channels. A sample's are the mean over its nodes: with species, the composition
/// and the pair counts of a cluster expansion. Classes are fitted as columns of 0 and 1.
/// It is `None` where the channels are so many that there would be over a thousand features.
pub fn linear_baseline(data: &Dataset) -> Result<Option<Scores>> {
    let (features, width) = (Features::new(data), data.targets.width());
    if features.count().max(width) > MAX_COLUMNS {
        return Ok(None);
    }
    let classes = data.targets.classes.as_deref();
    let (mut sums, mut outputs) = (LeastSquares::new(features.count(), width), vec![0.0; width]);
    features.for_each(&data.split.train, |features, actual| match classes {
        None => sums.add(features, actual),
        Some(classes) => {
            let indicators = outputs.iter_mut().zip(classes);
            indicators.for_each(|(is, &label)| *is = f64::from(label as f64 == actual[0]));
            sums.add(features, &outputs);
        }
    });
    let fit = sums.solve()?;

    Ok(Some(Scores::of_parts(data.split.parts().map(|part| {
        let mut scorer = Scorer::new(&data.targets);
        features.for_each(part, |features, actual| {
            fit.apply(features, &mut outputs);
            match classes {
                None => scorer.add(&outputs, actual),
                Some(classes) => scorer.add(&[likeliest(classes, outputs.iter().copied())], actual),
            }
        });
        scorer
    }))))
}
