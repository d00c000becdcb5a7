//! Chooses a solver's damping and interval from the spectrum of its preconditioned matrix.

use super::has_real_spectrum;
use super::lanczos::{Spectrum, Stop, spectrum};
use crate::backend::Backend;
use crate::error::Setting;
use crate::{Csr, Error, Result};

/// Whatever the matrix, this many steps come within [`MARGIN`] of the highest eigenvalue, unless its
/// vector's share in the random start is below 10⁻⁶.
const LANCZOS_STEPS: usize = 64;
const MARGIN: f64 = 0.02;
/// The lowest eigenvalue has settled when half as many steps again take less than this off it.
const SETTLED: f64 = 0.05;
/// An eigenvalue of a semidefinite matrix may come out this far below zero.
const ROUNDING: f64 = 1e-7;

/// An iteration. Both are preconditioned by the diagonal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Weighted Jacobi.
    #[default]
    Jacobi,
    /// Chebyshev iteration, for a symmetric definite matrix. It needs far fewer steps.
    Chebyshev,
}

/// What the solver's settings fix of a [`Tuning`].
pub(super) struct Request {
    pub method: Method,
    pub omega: Option<f64>,
    /// Whether the preconditioner already holds a smoother's damping.
    pub has_smoother: bool,
    pub most_iterations: usize,
    pub seed: u64,
}

/// What the iteration runs with.
pub(super) struct Tuning {
    pub omega: f64,
    /// Chebyshev's interval is 1 ± `radius`, after damping.
    pub radius: f64,
    /// The estimate, for a matrix that has a real spectrum.
    pub spectrum: Option<Spectrum>,
}

/// Refuses an iteration that is known to diverge.
pub(super) fn tune(
    backend: &dyn Backend,
    request: Request,
    matrix: &Csr,
    diagonal: &[f64],
    preconditioner: &[f64],
) -> Result<Tuning> {
    let row_sum =
        |(row, scale): (usize, &f64)| matrix.row(row).map(|(_, a)| (a * scale).abs()).sum();
    let gershgorin = preconditioner.iter().enumerate().map(row_sum).fold(0.0, f64::max);
    if !has_real_spectrum(matrix, diagonal) {
        if request.method == Method::Chebyshev {
            let rule = "must be jacobi: Chebyshev iteration needs a symmetric matrix whose diagonal \
                        has one sign";
            return Err(Error::setting(Setting::Method, rule));
        }
        // A diagonally dominant matrix converges undamped.
        let damped =
            if gershgorin <= 2.0 + ROUNDING { 1.0 } else { (2.0 - 2.0 * MARGIN) / gershgorin };
        return Ok(Tuning { omega: request.omega.unwrap_or(damped), radius: 0.0, spectrum: None });
    }

    // A given damping needs no estimate where Gershgorin's discs show that it converges.
    if let (Some(omega), false) = (request.omega, request.has_smoother)
        && gershgorin * omega.max(1.0) <= 2.0 + ROUNDING
    {
        let discs = Spectrum { lowest: (2.0 - gershgorin).max(0.0), highest: gershgorin };
        return Ok(Tuning { omega, radius: 0.0, spectrum: Some(discs) });
    }

    // Jacobi's damping hardly depends on the lowest eigenvalue, but Chebyshev's rate does.
    let steps = if request.method == Method::Chebyshev { request.most_iterations } else { 0 };
    let stop = Stop {
        fewest_steps: LANCZOS_STEPS,
        most_steps: steps.max(LANCZOS_STEPS),
        is_settled: |old: Spectrum, new: Spectrum| {
            new.lowest <= 0.0 || new.lowest >= (1.0 - SETTLED) * old.lowest
        },
    };
    let estimate = spectrum(backend, matrix, preconditioner, request.seed, stop)?;
    if estimate.lowest.is_nan() || estimate.lowest < -ROUNDING * estimate.highest {
        let cause = format!(
            "the iteration diverges with any damping: the matrix is indefinite (D⁻¹A has an \
             eigenvalue of {:.3e} or less)",
            estimate.lowest
        );
        return Err(Error::NotConverged { cause, choices: Vec::new() });
    }
    let highest = gershgorin.min(estimate.highest / (1.0 - MARGIN));
    let lowest = match request.method {
        // The floor keeps the highest mode from decaying as slowly as the lowest.
        Method::Jacobi => estimate.lowest.max(MARGIN * highest),
        // The steps are too few to tell lower eigenvalues from zero.
        Method::Chebyshev => {
            ((1.0 - SETTLED) * estimate.lowest).max(highest / (1.0 + steps as f64).powi(2))
        }
    };
    let optimal = Spectrum { lowest, highest }.optimal_damping();
    let omega = match request.omega {
        Some(omega) if omega * estimate.highest > 2.0 + ROUNDING => {
            let rule = format!(
                "is too high, and the iteration diverges with ω = {omega}: this matrix needs ω \
                 below {:.4}, and by default gets {optimal:.4}",
                2.0 / estimate.highest
            );
            return Err(Error::setting(Setting::Omega, rule));
        }
        Some(omega) => omega,
        None if request.has_smoother && request.method == Method::Jacobi => optimal.min(1.0),
        None => optimal,
    };
    Ok(Tuning { omega, radius: (highest - lowest) / (highest + lowest), spectrum: Some(estimate) })
}
