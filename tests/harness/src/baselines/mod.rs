//! The library baselines: an SpMM, inference or a training step as a chain of cuBLAS and cuSPARSE
//! calls. The chains are written over [`Libraries`] and a [`Driver`], so the tests run these very
//! chains in the emulator, with [`HostLibraries`].
#![expect(unsafe_code, reason = "library calls and kernels work on raw addresses")]

mod array;
mod builder;
mod form;
mod host;
mod kernels;
pub mod library;
mod network;
mod operator;
mod weights;

pub use array::{Array, Element};
pub use form::{Family, Form};
pub use host::HostLibraries;
pub use kernels::KERNEL_SOURCE;
use monograph::backend::cuda::{Driver, Precision};
use monograph::backend::{State, Step};
use monograph::{Csr, Plan, Result};
pub use network::is_supported;

use self::builder::{Builder, Matrix};
use self::kernels::Kernels;
use self::library::{Call, Libraries};
use self::operator::Operator;
use self::weights::Weights;

/// All that chains run on.
pub struct Baselines<'a, D: Driver> {
    driver: &'a D,
    libraries: &'a dyn Libraries,
    kernels: Kernels<D>,
}

/// What a chain computes.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// L̄.
    pub matrix: &'a Csr,
    pub samples: usize,
    pub channels: usize,
    /// The plan of a model that [`is_supported`], and its parameters. `None` is L̄ X alone.
    pub model: Option<(&'a Plan, &'a [f32])>,
    /// `None` is inference.
    pub step: Option<Step>,
    pub precision: Precision,
}

/// An input, and its output or in training its targets, both in the family's layout.
pub type Ends<'a, D> = [Array<'a, D>; 2];

/// The calls of one job for each of several [`Ends`]. They share all other memory.
pub struct Chain<'a, D: Driver> {
    calls: Vec<Vec<Call<'a>>>,
    weights: Option<Weights<'a, D>>,
    /// The first output, unless the job is a step.
    output: Option<&'a Array<'a, D>>,
    _operator: Operator<'a, D>,
    _buffers: Vec<Array<'a, D>>,
}

impl Job<'_> {
    /// A copy of these inputs, and of these targets or values in the place of the outputs.
    pub fn ends<'a, D: Driver>(
        &self,
        driver: &'a D,
        inputs: &[f32],
        end: &[f32],
    ) -> Result<Ends<'a, D>> {
        let element = Element::of(self.precision);
        let has_readout = self.model.is_some_and(|(plan, _)| plan.output().columns == 1);
        let last = if has_readout { Element::Float32 } else { element };
        Ok([Array::copy_of(driver, element, inputs)?, Array::copy_of(driver, last, end)?])
    }
}

impl<'a, D: Driver> Baselines<'a, D> {
    pub fn new(driver: &'a D, libraries: &'a dyn Libraries) -> Result<Self> {
        Ok(Self { driver, libraries, kernels: Kernels::load(driver)? })
    }

    pub fn chain<'b>(
        &'b self,
        form: Form,
        job: Job<'b>,
        ends: &'b [Ends<'_, D>],
    ) -> Result<Chain<'b, D>> {
        let operator = Operator::new(self.driver, job, form.family.is_dense())?;
        let element = Element::of(job.precision);
        let weights =
            job.model.map(|(plan, values)| Weights::new(self.driver, plan, values, element));
        let weights = weights.transpose()?;
        let (mut builder, mut calls) = (Builder::new(self, form, job, &operator), Vec::new());
        for [input, output] in ends {
            let rows = job.samples * job.matrix.rows();
            let x = Matrix::within(input, job.channels, rows);
            match &weights {
                Some(weights) => builder.network(weights, x, output)?,
                None => builder.propagate(x, Matrix::within(output, job.channels, rows), false)?,
            }
            calls.push(builder.take_calls());
        }
        let output = job.step.is_none().then(|| &ends[0][1]);
        Ok(Chain { calls, weights, output, _buffers: builder.into_buffers(), _operator: operator })
    }
}

impl<D: Driver> Chain<'_, D> {
    /// Starts the job on one of the ends, and neither allocates nor waits.
    pub fn run(&self, ends: usize) -> Result<()> {
        self.calls[ends].iter().try_for_each(|call| call())
    }

    /// Undoes all steps, and spoils the first output, so that no earlier result can pass for the
    /// next. NaN or infinity would not do: cuSPARSE may start by scaling the output by β.
    pub fn restart(&self) -> Result<()> {
        if let Some(output) = self.output {
            output.upload(&vec![half::f16::MAX.to_f32(); output.length()])?;
        }
        self.weights.as_ref().map_or(Ok(()), Weights::restart)
    }

    /// The last step's loss, and the state after it.
    pub fn trained(&self) -> Result<(f32, State)> {
        self.weights.as_ref().expect("a step has a model").read()
    }
}
