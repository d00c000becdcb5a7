//! Finds how a whole sample's target changes with the size of its graph.

use super::{DataOptions, Dataset, Encoding, Features, LeastSquares, Scaling, targets};
use crate::error::Setting;
use crate::{Error, Result};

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

    /// The one under which a linear fit leaves the likelier residuals. What the fit cannot explain of
    /// a sum over n nodes grows as √n. Of a mean it falls as 1/√n, and noise does not change.
    fn likelier_scaling(&self) -> Result<Scaling> {
        let extensive = self.misfit(Scaling::Extensive, &[1.0])?;
        let intensive = self.misfit(Scaling::Intensive, &[0.0, -1.0])?;
        Ok(if extensive < intensive { Scaling::Extensive } else { Scaling::Intensive })
    }

    /// The negative log-likelihood of the training targets but for constants, if the residuals'
    /// variance grows with the best of these `powers` of the number of nodes.
    fn misfit(&self, scaling: Scaling, powers: &[f64]) -> Result<f64> {
        let (features, train) = (Features::affordable(self), &self.split.train);
        let (columns, factor) = (self.targets.columns, self.size_factor(Some(scaling)));
        let (mut sums, mut row) =
            (LeastSquares::new(features.count(), columns), vec![0.0; columns]);
        features.for_each(train, |features, position| {
            let targets = self.targets_at(position).iter().map(|it| it * factor(position));
            row.iter_mut().zip(targets).for_each(|(to, target)| *to = target);
            sums.add(features, &row);
        });
        let fit = sums.solve()?;

        let log_size = |sample: usize| (self.graphs().nodes_of(sample).len() as f64).ln();
        let mean_log_size = self.positions(train).map(log_size).sum::<f64>() / train.len() as f64;
        let mut squares = vec![vec![0.0; columns]; powers.len()];
        features.for_each(train, |features, position| {
            fit.apply(features, &mut row);
            for (squares, power) in squares.iter_mut().zip(powers) {
                let variance = (power * (log_size(position) - mean_log_size)).exp();
                for (sum, (fitted, target)) in
                    squares.iter_mut().zip(row.iter().zip(self.targets_at(position)))
                {
                    *sum += (fitted / factor(position) - target).powi(2) / variance;
                }
            }
        });
        let total =
            |squares: &Vec<f64>| squares.iter().map(|sum| sum.max(f64::MIN_POSITIVE).ln()).sum();
        Ok(squares.iter().map(total).fold(f64::INFINITY, f64::min))
    }
}
