//! Finds out which kernels some work needs, by preparing it on a driver that does nothing.
#![expect(unsafe_code, reason = "a driver's methods are unsafe, even when they are empty")]

use std::sync::{Arc, Mutex};

use monograph::backend::cuda::codegen::Entry;
use monograph::backend::cuda::{Address, Cuda, Driver, Launch, Loaded, Options, Properties};
use monograph::backend::{Backend, Optimizer, State, TrainingSet};
use monograph::{Plan, Result};
use monograph_harness::baselines::{Baselines, HostLibraries};
use monograph_harness::bench::Case;

#[derive(Clone)]
struct Collector {
    properties: Properties,
    sources: Arc<Mutex<Vec<String>>>,
}

/// The sources that Monograph loads for a case, besides its library.
pub fn of_model(
    properties: &Properties,
    options: Options,
    case: &Case,
    plan: &Plan,
) -> Result<Vec<String>> {
    let cuda = Cuda::new(Collector::new(properties), options)?;
    cuda.driver().take_sources();
    let zeros = |count: usize| vec![0.0; count];
    if case.trains() {
        let (inputs, targets) = (&zeros(plan.input().elements()), &zeros(plan.output().elements()));
        let data = TrainingSet { inputs, targets, row_weights: &zeros(plan.output().rows) };
        let state = State::new(zeros(plan.parameters()));
        cuda.trainer(plan, data, case.batch, Optimizer::ADAM, &state)?;
    } else {
        cuda.predictor(plan, &zeros(plan.parameters()))?;
    }
    Ok(cuda.driver().take_sources())
}

pub fn of_baselines(properties: &Properties) -> Result<Vec<String>> {
    let collector = Collector::new(properties);
    Baselines::new(&collector, &HostLibraries(&collector))?;
    Ok(collector.take_sources())
}

impl Collector {
    fn new(properties: &Properties) -> Self {
        Self { properties: properties.clone(), sources: Arc::default() }
    }

    fn take_sources(&self) -> Vec<String> {
        std::mem::take(&mut self.sources.lock().unwrap())
    }
}

impl Driver for Collector {
    type Module = ();
    type Function = ();
    type Recording = ();

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn load(&self, source: &str) -> Result<Option<()>> {
        self.sources.lock().unwrap().push(source.to_owned());
        Ok(Some(()))
    }

    fn function(&self, (): &(), entry: &Entry) -> Result<Loaded<()>> {
        let (&Entry { threads, shared_bytes, .. }, function) = (entry, ());
        let resident_blocks = self.properties.multiprocessors;
        Ok(Loaded { function, threads, shared_bytes, resident_blocks })
    }

    /// Any aligned address will do but null.
    fn allocate(&self, _: &str, _: usize) -> Result<Address> {
        Ok(256)
    }

    unsafe fn free(&self, _: Address) {}

    unsafe fn upload(&self, _: Address, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn download(&self, _: Address, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn launch(&self, _: &Launch<()>) -> Result<()> {
        Ok(())
    }

    unsafe fn record(&self, _: Vec<Launch<()>>) -> Result<()> {
        Ok(())
    }

    unsafe fn replay(&self, (): &()) -> Result<()> {
        Ok(())
    }
}
