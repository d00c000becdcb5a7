//! The range that training showed of some quantity.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Span(pub f64, pub f64);

impl Span {
    pub const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    pub fn with(self, value: f64) -> Self {
        Self(self.0.min(value), self.1.max(value))
    }

    /// Wider on each side by `widths` times its width, and then by `slack`.
    pub fn widened(self, widths: f64, slack: f64) -> Self {
        let margin = widths * (self.1 - self.0) + slack;
        Self(self.0 - margin, self.1 + margin)
    }

    pub fn holds(self, value: f64) -> bool {
        (self.0..=self.1).contains(&value)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = [self.0, self.1].map(crate::text::significant);
        if low == high { write!(f, "only {low}") } else { write!(f, "{low} to {high}") }
    }
}
