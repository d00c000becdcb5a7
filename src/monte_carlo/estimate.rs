//! A mean with its error.

use serde::{Deserialize, Serialize};

/// A mean over samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
}

impl Estimate {
    /// Of two or more independent values.
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (values.len() > 1).then(|| Self { mean, error: (squares / count / (count - 1.0)).sqrt() })
    }

    /// With an independent error added.
    pub(super) fn widened(self, error: f64) -> Self {
        Self { error: self.error.hypot(error), ..self }
    }
}
