//! What the benchmarks ask of a GPU besides a [`Driver`], and the emulator's stand-in for it.

use std::time::Instant;

use monograph::backend::cuda::{DeviceArray, Driver};
use monograph::{Error, Result};
use monograph_harness::baselines::HostLibraries;
use monograph_harness::baselines::library::{Call, Libraries};
use monograph_harness::emulator::Emulator;

/// Starts some work on the stream.
pub type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

pub trait Machine: Driver + Sized {
    /// The size of L2.
    fn cache_bytes(&self) -> Result<usize>;

    fn libraries(&self) -> Result<Box<dyn Libraries + '_>>;

    /// Fills the cache of compiled kernels, on all cores.
    fn precompile(&self, sources: &[&str]) -> Result<()>;

    /// A CUDA graph of work that neither allocates nor waits. It is good while the work's memory is.
    fn capture(&self, work: Work<'_>) -> Result<Call<'_>>;

    /// The seconds that the device takes.
    fn time(&self, work: Work<'_>) -> Result<f64>;

    /// Starts a copy between arrays of one length.
    fn copy(&self, from: &DeviceArray<Self>, to: &mut DeviceArray<Self>) -> Result<()>;
}

impl Machine for Emulator {
    fn cache_bytes(&self) -> Result<usize> {
        Ok(512)
    }

    fn libraries(&self) -> Result<Box<dyn Libraries + '_>> {
        Ok(Box::new(HostLibraries(self)))
    }

    fn precompile(&self, _: &[&str]) -> Result<()> {
        Ok(())
    }

    fn capture(&self, _: Work<'_>) -> Result<Call<'_>> {
        Err(Error::Device("the emulator has none".to_owned()))
    }

    fn time(&self, work: Work<'_>) -> Result<f64> {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    }

    fn copy(&self, from: &DeviceArray<Self>, to: &mut DeviceArray<Self>) -> Result<()> {
        let mut values = vec![0.0; from.length()];
        from.download(&mut values).and_then(|()| to.upload(&values))
    }
}
