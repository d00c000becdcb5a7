//! What the network is fitted to: targets of order one, or indicators of classes.

use super::least_squares::LeastSquares;
use crate::backend::TrainingSet;
use crate::data::{Dataset, Part};
use crate::memory::ensure_available;
use crate::trained::units::{Units, shares};
use crate::{Error, Result};

/// The least scale, as a share of the largest target. Below it lies only rounding.
const LEAST_SCALE: f64 = 1e-12;

pub(super) struct Objective {
    /// The wanted outputs, as `[sample, row, output]`. They are zero for rows in no part.
    outputs: Vec<f32>,
    row_weights: Vec<f32>,
    width: usize,
    are_classes: bool,
}

impl Objective {
    /// The objective, and the map from its outputs back to the targets.
    pub fn new(data: &Dataset) -> Result<(Self, Units)> {
        let (width, classes) = (data.targets.width(), &data.targets.classes);
        let units = if classes.is_some() { Units::identity(width) } else { fit_units(data)? };
        let length = data.samples() * data.rows() * width;
        ensure_available("the targets", length * size_of::<f32>())?;

        let mut outputs = vec![0.0; length];
        for part in data.split.parts() {
            for_each_residual(data, part, &units, |position, residuals| {
                let outputs = outputs[position * width..][..width].iter_mut();
                match classes {
                    // In the identity's units, the residual is the label.
                    Some(classes) => outputs
                        .zip(classes)
                        .for_each(|(is, &label)| *is = f32::from(label as f64 == residuals[0])),
                    None => outputs.zip(residuals.iter().zip(&units.scale)).for_each(
                        |(output, (residual, scale))| *output = (residual / scale) as f32,
                    ),
                }
            });
        }

        let rows = &data.split.train.rows;
        let mut row_weights = vec![0.0; data.rows()];
        let weight = 1.0 / (rows.len() * data.targets.columns) as f32;
        rows.iter().for_each(|&row| row_weights[row as usize] = weight);
        Ok((Self { outputs, row_weights, width, are_classes: classes.is_some() }, units))
    }

    pub fn training_set<'a>(&'a self, data: &'a Dataset) -> TrainingSet<'a> {
        TrainingSet { inputs: &data.inputs, targets: &self.outputs, row_weights: &self.row_weights }
    }

    /// The loss that training minimises, for the row at `position` among all.
    pub fn loss(&self, position: usize, outputs: &[f32]) -> f64 {
        let wanted = &self.outputs[position * self.width..][..self.width];
        let pairs = outputs.iter().zip(wanted).map(|(&a, &b)| (f64::from(a), f64::from(b)));
        if !self.are_classes {
            return pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>() / self.width as f64;
        }
        let largest = f64::from(outputs.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let partition: f64 = pairs.clone().map(|(logit, _)| (logit - largest).exp()).sum();
        partition.ln() - pairs.map(|(logit, is)| is * (logit - largest)).sum::<f64>()
    }
}

/// Centres the training targets, takes out what the composition explains if the samples are
/// species, and scales the rest to a variance of one.
fn fit_units(data: &Dataset) -> Result<Units> {
    let (train, width) = (&data.split.train, data.targets.columns);
    let mut units = Units::identity(width);
    if let Some(species) = data.encoding.species() {
        let (mut sums, mut composition) = (LeastSquares::new(species.len(), width), Vec::new());
        for position in train.positions(data.rows()) {
            composition.clear();
            composition.extend(shares(data.inputs_at(position), species.len()));
            sums.add(&composition, data.targets_at(position));
        }
        let fit = sums.solve()?;
        (units.mean, units.composition) = (fit.intercepts, fit.coefficients);
    } else {
        units.mean = mean_of_residuals(data, train, &units, |residual| residual);
    }

    let [variances, held_out] = [train, &data.split.validation]
        .map(|part| mean_of_residuals(data, part, &units, |residual| residual * residual));
    if !variances.iter().chain(&held_out).all(|variance| variance.is_finite()) {
        return Err(Error::Invalid("the targets are too large: their squares overflow".to_owned()));
    }
    for (column, scale) in units.scale.iter_mut().enumerate() {
        let (mean, variance) = (units.mean[column], variances[column]);
        let size = if variance == 0.0 { mean.abs().max(1.0) } else { mean.abs() };
        let least = LEAST_SCALE * size;
        // A target that varies only in validation must not swamp the others in the loss there.
        let is_constant = variance.sqrt() <= least;
        *scale = if is_constant { held_out[column].sqrt().max(least) } else { variance.sqrt() };
    }
    Ok(units)
}

fn mean_of_residuals(
    data: &Dataset,
    part: &Part,
    units: &Units,
    of: impl Fn(f64) -> f64,
) -> Vec<f64> {
    let mut sums = vec![0.0; data.targets.columns];
    for_each_residual(data, part, units, |_, residuals| {
        sums.iter_mut().zip(residuals).for_each(|(sum, &residual)| *sum += of(residual));
    });
    sums.into_iter().map(|sum| sum / part.len().max(1) as f64).collect()
}

/// Calls `visit` with each row's position, and with what its targets have beyond their offsets.
fn for_each_residual(
    data: &Dataset,
    part: &Part,
    units: &Units,
    mut visit: impl FnMut(usize, &[f64]),
) {
    let mut values = vec![0.0; units.mean.len()];
    for position in part.positions(data.rows()) {
        units.offsets(data.inputs_at(position), &mut values);
        values
            .iter_mut()
            .zip(data.targets_at(position))
            .for_each(|(it, actual)| *it = actual - *it);
        visit(position, &values);
    }
}
