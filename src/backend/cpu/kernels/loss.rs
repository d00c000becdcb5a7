//! The losses and their gradients. Outputs are narrow, so this is scalar code.

use super::matrix::MatrixMut;
use crate::plan::ops::Loss;

/// Replaces each row of predictions with its gradient, and gives the rows' share of the loss.
pub fn loss(
    loss: Loss,
    mut predictions: MatrixMut<'_>,
    targets: &[f32],
    row_weights: Option<&[f32]>,
    factor: f32,
) -> f64 {
    let columns = predictions.columns;
    let mut sum = 0.0;
    for row in 0..predictions.height {
        let (values, targets) = (&mut predictions.row(row)[..columns], &targets[row * columns..]);
        let weight = factor * row_weights.map_or(1.0, |weights| weights[row]);
        sum += match loss {
            _ if weight == 0.0 => {
                values.fill(0.0);
                0.0
            }
            Loss::SquaredError => squared_error(values, targets, weight),
            Loss::CrossEntropy => cross_entropy(values, targets, weight),
            Loss::Upstream => upstream(values, targets, weight),
        } * f64::from(weight);
    }
    sum
}

fn squared_error(values: &mut [f32], targets: &[f32], weight: f32) -> f64 {
    let mut sum = 0.0;
    for (value, target) in values.iter_mut().zip(targets) {
        let error = *value - target;
        sum += f64::from(error * error);
        *value = 2.0 * weight * error;
    }
    sum
}

fn cross_entropy(values: &mut [f32], targets: &[f32], weight: f32) -> f64 {
    // With the largest logit at zero, no exponential overflows.
    let largest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let (mut partition, mut expected_logit) = (0.0, 0.0);
    for (value, target) in values.iter_mut().zip(targets) {
        expected_logit += target * (*value - largest);
        *value = (*value - largest).exp();
        partition += *value;
    }
    for (value, target) in values.iter_mut().zip(targets) {
        *value = weight * (*value / partition - target);
    }
    f64::from(partition.ln() - expected_logit)
}

/// The caller has the loss itself.
fn upstream(values: &mut [f32], gradient: &[f32], weight: f32) -> f64 {
    values.iter_mut().zip(gradient).for_each(|(value, gradient)| *value = weight * gradient);
    0.0
}
