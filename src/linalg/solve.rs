//! Solves A x = b for many right-hand sides at once, by a block that stays on the device.

use super::smoother::Smoother;
use super::tuning::{Method, Request, Tuning, tune};
use super::{Spectrum, blocks, diagonal};
use crate::backend::{Backend, BlockJob, Runner, Scalar};
use crate::error::{Setting, Value};
use crate::memory::ensure_available;
use crate::plan::block::{Sharing, Topology};
use crate::plot::{Axis, Plot, Series};
use crate::{Csr, Error, Result};

/// A residual has diverged when it has grown this much more than the diagonal's range explains.
const DIVERGED: f64 = 1e6;

/// How to solve. The default runs Jacobi's method to [`Solver::TOLERANCE`].
///
/// ```
/// use monograph::linalg::Solver;
/// use monograph::{Csr, backend::cpu::Cpu};
///
/// let matrix = Csr::new(2, 2, &[(0, 0, 2.0), (0, 1, -1.0), (1, 0, -1.0), (1, 1, 2.0)])?;
/// let solution = Solver::default().solve(&Cpu::new(None)?, &matrix, vec![0.0, 3.0], |_, _| ())?;
/// assert!((solution.x?[1] - 2.0).abs() < 1e-7);
/// # Ok::<(), monograph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Solver<'a> {
    /// The iteration.
    pub method: Method,
    /// Jacobi's damping. The default converges on any symmetric definite matrix.
    pub omega: Option<f64>,
    /// The most iterations. Without a tolerance, exactly so many are taken.
    pub iterations: Option<usize>,
    /// The ‖b − A x‖ / ‖b‖ that every system must reach.
    pub tolerance: Option<f64>,
    /// Gives each row a damping of its own.
    pub smoother: Option<&'a Smoother>,
    /// Chooses the vector that the spectrum is estimated from.
    pub seed: u64,
}

/// How an iteration went.
#[derive(Debug)]
pub struct Solution {
    /// The solutions `[system, row]`, unless the iteration diverged or missed its tolerance.
    pub x: Result<Vec<f64>>,
    /// The largest ‖b − A x‖ / ‖b‖ of any system, at the start and after each iteration.
    pub history: Vec<f64>,
    /// The last ‖b − A x‖ / ‖b‖ of each system.
    pub residuals: Vec<f64>,
    /// The damping, on top of a smoother's.
    pub omega: f64,
    /// The range of the preconditioned matrix's eigenvalues, if they are real: an estimate, or
    /// Gershgorin's bounds where those show that a given damping converges.
    pub spectrum: Option<Spectrum>,
}

impl Solver<'_> {
    /// The tolerance when neither one nor a number of iterations is given.
    pub const TOLERANCE: f64 = 1e-8;
    /// The most iterations when no number is given.
    pub const ITERATIONS: usize = 20_000;

    /// Starts from zero, in float64. `rhs` is `[system, row]`. `observe` gets the iterations done
    /// and their limit.
    pub fn solve(
        &self,
        backend: &dyn Backend,
        matrix: &Csr,
        mut rhs: Vec<f64>,
        observe: impl FnMut(usize, usize),
    ) -> Result<Solution> {
        self.check()?;
        let (diagonal, rows) = (diagonal(matrix)?, matrix.rows());
        if rhs.is_empty() || !rhs.len().is_multiple_of(rows) {
            let cause = format!("{} values are no right-hand sides of {rows} rows", rhs.len());
            return Err(Error::Invalid(cause));
        }
        ensure_available("the solver", 24 * matrix.nonzeros() + 64 * rows)?;
        let damping = match self.smoother {
            Some(smoother) => smoother.damping(backend, matrix)?,
            None => vec![1.0; rows],
        };
        let preconditioner: Vec<_> = damping.iter().zip(&diagonal).map(|(w, d)| w / d).collect();
        let request = Request {
            method: self.method,
            omega: self.omega,
            has_smoother: self.smoother.is_some(),
            most_iterations: self.most_iterations(),
            seed: self.seed,
        };
        let Tuning { omega, radius, spectrum } =
            tune(backend, request, matrix, &diagonal, &preconditioner)?;

        let block = &match self.method {
            Method::Jacobi => blocks::jacobi(Sharing::Shared),
            Method::Chebyshev => blocks::chebyshev(Sharing::Shared),
        };
        let (topology, samples) = (&Topology::new(matrix), rhs.len() / rows);
        let mut runner =
            backend.runner(BlockJob { block, topology, samples, scalar: Scalar::F64 })?;
        let units: Vec<_> = rhs.chunks_mut(rows).map(normalize).collect();
        runner.write("a", matrix.values())?;
        runner.write("b", &rhs)?;
        drop(rhs);
        runner.write("scale", &preconditioner.iter().map(|p| omega * p).collect::<Vec<_>>())?;
        if self.method == Method::Chebyshev {
            runner.write("radius", &[radius])?;
        }

        let sizes = || preconditioner.iter().map(|value| value.abs());
        let limit =
            DIVERGED * (sizes().fold(0.0, f64::max) / sizes().fold(f64::MAX, f64::min)).sqrt();
        let (history, residuals) = self.iterate(&mut *runner, limit, observe)?;
        let x = self.judge(&history, limit, spectrum.is_some()).and_then(|()| {
            let mut x = runner.read("previous")?;
            for (system, unit) in x.chunks_mut(rows).zip(units) {
                system.iter_mut().for_each(|value| *value *= unit);
            }
            let is_finite = x.iter().all(|value| value.is_finite());
            is_finite
                .then_some(x)
                .ok_or(Error::Invalid("a solution is too large for float64".to_owned()))
        });
        Ok(Solution { x, history, residuals, omega, spectrum })
    }

    fn most_iterations(&self) -> usize {
        self.iterations.unwrap_or(Self::ITERATIONS)
    }

    fn goal(&self) -> Option<f64> {
        self.tolerance.or(self.iterations.is_none().then_some(Self::TOLERANCE))
    }

    fn check(&self) -> Result<()> {
        let is_wrong =
            |value: Option<f64>| value.is_some_and(|value| !value.is_finite() || value <= 0.0);
        let (setting, rule) = if is_wrong(self.omega) {
            (Setting::Omega, "must be a positive number")
        } else if is_wrong(self.tolerance) {
            (Setting::Tolerance, "must be a positive number")
        } else if self.omega.is_some() && self.method == Method::Chebyshev {
            (
                Setting::Omega,
                "belongs to Jacobi's method; Chebyshev iteration chooses its own weights",
            )
        } else {
            return Ok(());
        };
        Err(Error::setting(setting, rule))
    }

    /// A run measures one iterate and computes the next, so the result is left in `previous`.
    fn iterate(
        &self,
        runner: &mut dyn Runner,
        limit: f64,
        mut observe: impl FnMut(usize, usize),
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut history, mut initial) = (Vec::new(), None);
        loop {
            runner.run()?;
            let norms = runner.read("norm")?;
            let initial: &Vec<_> = initial.get_or_insert_with(|| norms.clone());
            let relative = |(&norm, &b): (&f64, &f64)| if b == 0.0 { 0.0 } else { norm / b };
            let residuals: Vec<_> = norms.iter().zip(initial).map(relative).collect();
            // Of either sign, NaN is the worst of all.
            let worst = residuals.iter().map(|r| r.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
            let (done, most) = (history.len(), self.most_iterations());
            history.push(worst);
            observe(done, most);
            let is_reached = self.goal().is_some_and(|goal| worst <= goal);
            if done == most || is_reached || !(0.0..=limit).contains(&worst) {
                return Ok((history, residuals));
            }
        }
    }

    fn judge(&self, history: &[f64], limit: f64, is_symmetric: bool) -> Result<()> {
        let (done, last) = (history.len() - 1, history[history.len() - 1]);
        // A symmetric matrix's residual may rise for a while, but its spectrum has been checked.
        // Any other's may too, which is no fault where only a number of iterations was asked for.
        let is_rising = self.goal().is_some() && !is_symmetric && last > history[done / 2].max(1.0);
        let mut choices = Vec::new();
        let cause = match self.goal() {
            _ if is_rising || !(0.0..=limit).contains(&last) => format!(
                "the iteration diverges: after {done} iterations the residual is {last:.2e} times \
                 the right-hand side; it is sure to converge only on a symmetric definite or a \
                 diagonally dominant matrix"
            ),
            Some(goal) if last > goal => {
                choices.extend(
                    [Setting::Iterations, Setting::Tolerance]
                        .map(|it| it.choice(Value::Higher, "")),
                );
                if is_symmetric && self.method == Method::Jacobi {
                    choices.push(Setting::Method.choice("chebyshev", ""));
                }
                format!(
                    "the residual is {last:.2e} after {done} iterations, above the tolerance of \
                     {goal:e}"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::NotConverged { cause, choices })
    }
}

impl Solution {
    /// The iterations that were taken.
    pub fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    /// The largest ‖b − A x‖ / ‖b‖ of any system at the end.
    pub fn residual(&self) -> f64 {
        self.history[self.iterations()]
    }

    /// The history, on a logarithmic axis.
    pub fn plot(&self) -> Plot {
        let points = self.history.iter().enumerate().map(|(step, &worst)| (step as f64, worst));
        Plot::new("Residual history", Axis::linear("Iteration"), Axis::log("‖b − A x‖ / ‖b‖"))
            .with(Series::line("worst system", points))
    }
}

/// Divides by a power of two, which changes no digit, so that squares neither overflow nor vanish.
fn normalize(values: &mut [f64]) -> f64 {
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let unit = if largest.is_normal() {
        2f64.powi((largest.log2() as i32).min(f64::MAX_EXP - 1))
    } else {
        1.0
    };
    let factor = unit.recip();
    values.iter_mut().for_each(|value| *value *= factor);
    unit
}
