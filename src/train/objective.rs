//! What the network is fitted to: targets of order one, or indicators of classes.

use crate::backend::{Backend, Batch, Resident};
use crate::data::{Dataset, Encoding, LeastSquares, Part};
use crate::memory::ensure_available;
use crate::trained::TrainedModel;
use crate::trained::units::{Growth, Units, means};
use crate::{Error, Result};

/// The least scale, as a share of the largest target. Below it lies only rounding.
const LEAST_SCALE: f64 = 1e-12;
/// The bounds on a linear fit to the means of real channels.
const MOST_CHANNELS: usize = 256;
const SAMPLES_PER_CHANNEL: usize = 10;

pub(super) struct Objective {
    /// The wanted outputs, as `[sample, row, output]`. They are zero for rows in no part.
    outputs: Vec<f32>,
    /// Which rows of a shared graph are fitted. Graphs of their own have none.
    row_weights: Option<Vec<f32>>,
    /// Makes the loss a mean over the fitted values.
    weight: f32,
    width: usize,
    are_classes: bool,
}

/// A data set with its objective, on a device.
pub(super) struct ResidentData<'a> {
    inputs: Resident<'a>,
    targets: Resident<'a>,
    row_weights: Option<Resident<'a>>,
    weight: f32,
}

impl ResidentData<'_> {
    pub fn batch<'a>(&'a self, samples: &'a [u32]) -> Batch<'a> {
        let batch = Batch::new(&self.inputs).with_targets(&self.targets).with_order(samples);
        Batch {
            row_weights: self.row_weights.as_ref().map(Into::into),
            weight: self.weight,
            ..batch
        }
    }
}

impl Objective {
    /// The objective, and the map from its outputs back to the targets.
    pub fn new(data: &Dataset, model: &TrainedModel) -> Result<(Self, Units)> {
        let (width, classes) = (data.targets.width(), &data.targets.classes);
        let units =
            if classes.is_some() { Units::identity(width) } else { fit_units(data, model)? };
        let length = data.target_values.len() / data.targets.columns * width;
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
                    None => outputs.zip(residuals).for_each(|(output, &it)| *output = it as f32),
                }
            });
        }

        let train = &data.split.train;
        let row_weights = data.own_graphs.is_none().then(|| {
            let mut weights = vec![0.0; data.rows_of(0).len()];
            train.rows.iter().for_each(|&row| weights[row as usize] = 1.0);
            weights
        });
        let weight =
            (train.samples.len() as f64 / (data.count(train) * data.targets.columns) as f64) as f32;
        Ok((Self { outputs, row_weights, weight, width, are_classes: classes.is_some() }, units))
    }

    pub fn on<'a>(&'a self, backend: &dyn Backend, data: &'a Dataset) -> Result<ResidentData<'a>> {
        Ok(ResidentData {
            inputs: backend.resident(&data.inputs)?,
            targets: backend.resident(&self.outputs)?,
            row_weights: self.row_weights.as_deref().map(|it| backend.resident(it)).transpose()?,
            weight: self.weight,
        })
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

/// Centres the training targets, takes out what the composition and the size explain, and
/// scales the rest to a variance of one.
fn fit_units(data: &Dataset, model: &TrainedModel) -> Result<Units> {
    let (train, width) = (&data.split.train, data.targets.columns);
    let mut units = Units::identity(width);
    if data.targets.can_scale() && data.graphs().sizes_vary() {
        let finite_size = data.finite_size_terms(model.targets.scaling)?;
        units.growth = Some(Growth::new(&model.model, &model.targets, finite_size));
    }
    let factor = data.size_factor(model.targets.scaling);
    let mut fit = has_composition(data).then(|| LeastSquares::new(data.encoding.width(), width));
    let (mut rest, mut sums, mut composition) = (vec![0.0; width], vec![0.0; width], Vec::new());
    for position in data.positions(train) {
        // So far the offsets are the finite-size terms alone.
        let inputs = data.inputs_at(position);
        units.at(inputs.len() / data.encoding.width()).offsets(inputs, &mut rest);
        for ((rest, sum), target) in rest.iter_mut().zip(&mut sums).zip(data.targets_at(position)) {
            *rest = (target - *rest) * factor(position);
            *sum += *rest;
        }
        if let Some(fit) = &mut fit {
            composition.clear();
            composition.extend(means(inputs, data.encoding.width()));
            fit.add(&composition, &rest);
        }
    }
    let count = data.count(train) as f64;
    (units.mean, units.composition) = match fit.map(LeastSquares::solve).transpose()? {
        Some(fit) => (fit.intercepts, fit.coefficients),
        None => (sums.iter().map(|sum| sum / count).collect(), Vec::new()),
    };

    let [variances, held_out] =
        [train, &data.split.validation].map(|part| mean_squares(data, part, &units));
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

/// Species have one. So do whole graphs with few channels, which are often one-hot elements whose own
/// energies dwarf the rest of the target.
fn has_composition(data: &Dataset) -> bool {
    let are_few =
        data.encoding.width() <= MOST_CHANNELS.min(data.split.train.len() / SAMPLES_PER_CHANNEL);
    let are_values = matches!(data.encoding, Encoding::Values { .. });
    data.encoding.species().is_some()
        || data.own_graphs.is_some() && !data.targets.per_node && are_values && are_few
}

fn mean_squares(data: &Dataset, part: &Part, units: &Units) -> Vec<f64> {
    let mut sums = vec![0.0; data.targets.columns];
    for_each_residual(data, part, units, |_, residuals| {
        sums.iter_mut().zip(residuals).for_each(|(sum, &residual)| *sum += residual * residual);
    });
    sums.into_iter().map(|sum| sum / data.count(part).max(1) as f64).collect()
}

/// Calls `visit` with each row's position, and with the outputs that would give its targets.
fn for_each_residual(
    data: &Dataset,
    part: &Part,
    units: &Units,
    mut visit: impl FnMut(usize, &[f64]),
) {
    let mut values = vec![0.0; units.mean.len()];
    for position in data.positions(part) {
        let inputs = data.inputs_at(position);
        let units = units.at(inputs.len() / data.encoding.width());
        units.offsets(inputs, &mut values);
        for (value, (actual, scale)) in
            values.iter_mut().zip(data.targets_at(position).iter().zip(&units.scale))
        {
            *value = (actual - *value) / scale;
        }
        visit(position, &values);
    }
}
