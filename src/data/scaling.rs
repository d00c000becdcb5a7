//! Finds how a whole sample's target changes with the size of its graph.

use super::{DataOptions, Dataset, Encoding, Features, LeastSquares, Scaling, targets};
use crate::error::Setting;
use crate::{Error, Result};

/// The F-statistic past which a term is no chance. Small graphs vary most, which inflates it.
const DECISIVE: f64 = 50.0;

impl Dataset {
    pub(super) fn find_scaling(&self, options: &DataOptions) -> Result<Option<Scaling>> {
        match options.scaling {
            Some(_) if !self.targets.can_scale() => {
                Err(Error::setting(Setting::Scaling, format!("does not apply to {}", self.targets)))
            }
            None if self.targets.can_scale() && self.graphs().sizes_vary() => {
                self.likelier_scaling().map(Some)
            }
            None if self.targets.can_scale() && self.may_be_pair_energies() => {
                Ok(targets::scaling_of_energies(&self.graph, &self.inputs, &self.target_values))
            }
            given => Ok(given),
        }
    }

    /// The factor from a row's targets to what is fitted in their place: one over the nodes for an
    /// extensive target on graphs of several sizes.
    pub(crate) fn size_factor(&self, scaling: Option<Scaling>) -> impl Fn(usize) -> f64 {
        let divides = scaling == Some(Scaling::Extensive) && self.graphs().sizes_vary();
        move |position| {
            if divides { 1.0 / self.graphs().nodes_of(position).len() as f64 } else { 1.0 }
        }
    }

    fn may_be_pair_energies(&self) -> bool {
        self.own_graphs.is_none() && self.encoding == Encoding::Spins && self.targets.columns == 1
    }

    /// For each target, the c of a term c / n in its value or, if it is extensive, in its value for
    /// each of the n nodes. A `mean` readout cannot see n, and so could not undo a term that was fitted
    /// to noise. So it is zero unless the data leave no doubt.
    pub(crate) fn finite_size_terms(&self, scaling: Option<Scaling>) -> Result<Vec<f64>> {
        let factor = self.size_factor(scaling);
        let [with, without] = [true, false].map(|has_size| self.linear_fit(scaling, has_size));
        let (with, without) = (with?, without?);
        let weight = |position| factor(position).powi(2);
        let squares = with.squares(weight).into_iter().zip(without.squares(weight));
        let term = |((with, without), c): ((f64, f64), &f64)| {
            let f_statistic = (without - with) / with * self.split.train.len() as f64;
            if f_statistic > DECISIVE { *c } else { 0.0 }
        };
        Ok(squares.zip(&with.size_terms).map(term).collect())
    }

    /// The one under which a linear fit leaves the likelier residuals. What the fit cannot explain of
    /// a sum over n nodes grows as √n. Of a mean it falls as 1/√n, and noise does not change.
    fn likelier_scaling(&self) -> Result<Scaling> {
        let log_size = |sample: usize| (self.graphs().nodes_of(sample).len() as f64).ln();
        let train = &self.split.train;
        let mean_log_size = self.positions(train).map(log_size).sum::<f64>() / train.len() as f64;
        // The negative log-likelihood but for constants, if the variance grows as a power of n.
        let misfit = |fit: &LinearFit, power: f64| -> f64 {
            let squares = fit.squares(|sample| (power * (mean_log_size - log_size(sample))).exp());
            squares.iter().map(|sum| sum.max(f64::MIN_POSITIVE).ln()).sum()
        };
        let [extensive, intensive] =
            [Scaling::Extensive, Scaling::Intensive].map(|it| self.linear_fit(Some(it), true));
        let (extensive, intensive) = (misfit(&extensive?, 1.0), intensive?);
        let is_extensive = extensive < misfit(&intensive, 0.0).min(misfit(&intensive, -1.0));
        Ok(if is_extensive { Scaling::Extensive } else { Scaling::Intensive })
    }

    /// On the training set. One over the size is the last feature, and counts if it `has_size`.
    fn linear_fit(&self, scaling: Option<Scaling>, has_size: bool) -> Result<LinearFit> {
        let (features, train) = (Features::affordable(self), &self.split.train);
        let (count, columns, factor) =
            (features.count(), self.targets.columns, self.size_factor(scaling));
        let (mut sums, mut row) = (LeastSquares::new(count, columns), Vec::new());
        features.for_each(train, |features, position| {
            row.clear();
            row.extend(features);
            row[count - 1] *= f64::from(has_size);
            row.extend(self.targets_at(position).iter().map(|target| target * factor(position)));
            sums.add(&row[..count], &row[count..]);
        });
        let (affine, mut residuals) = (sums.solve()?, Vec::new());
        features.for_each(train, |features, position| {
            affine.apply(features, &mut row[..columns]);
            let pairs = row.iter().zip(self.targets_at(position));
            residuals.push((
                position,
                pairs.map(|(fitted, it)| it - fitted / factor(position)).collect(),
            ));
        });
        let size_terms = affine.coefficients.chunks(count).map(|row| row[count - 1]).collect();
        Ok(LinearFit { residuals, size_terms })
    }
}

struct LinearFit {
    /// Each training sample with its residuals, in the targets' units.
    residuals: Vec<(usize, Vec<f64>)>,
    /// For each target, the coefficient of one over the size.
    size_terms: Vec<f64>,
}

impl LinearFit {
    /// For each target, the sum of the squared residuals, each times its sample's weight.
    fn squares(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.size_terms.len()];
        for (sample, residuals) in &self.residuals {
            let weight = weight(*sample);
            sums.iter_mut()
                .zip(residuals)
                .for_each(|(sum, residual)| *sum += weight * residual.powi(2));
        }
        sums
    }
}
