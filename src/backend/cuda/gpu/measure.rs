//! What timing on a GPU takes: events, the size of L2, a plain copy, and names for a profiler.

use cust::device::DeviceAttribute;
use cust::sys;

use super::Gpu;
use super::libcuda::{explain, failed};
use super::object::Object;
use crate::Result;
use crate::backend::cuda::DeviceArray;

impl Gpu {
    /// The seconds that the device takes for all that `work` starts on the [stream](Gpu::stream).
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let (context, failed) = (&self.context, failed("timing"));
        // SAFETY: the call makes an event.
        let event = || unsafe {
            Object::new(context, context.api.cuEventDestroy_v2, |api, to| api.cuEventCreate(to, 0))
        };
        let (start, end) = (event().map_err(&failed)?, event().map_err(&failed)?);
        // SAFETY: the event and the stream are live.
        let record =
            |event| context.call(|api, stream| unsafe { api.cuEventRecord(event, stream) });
        record(start.handle).map_err(&failed)?;
        work()?;
        record(end.handle).map_err(&failed)?;
        self.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are done, and no fault is pending. This is cust's form of the call,
        // because drivers before CUDA 12.8 lack the header's.
        let elapsed = context.call(|_, _| unsafe {
            sys::cuEventElapsedTime(&mut milliseconds, start.handle.cast(), end.handle.cast()) as _
        });
        elapsed.map_err(&failed)?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    /// The bytes of the L2 cache.
    pub fn cache_bytes(&self) -> Result<usize> {
        let bytes = self.context.device.get_attribute(DeviceAttribute::L2CacheSize);
        Ok(explain("querying the GPU", bytes)? as usize)
    }

    /// Starts a copy between arrays of one length, and does not wait.
    pub fn copy(&self, from: &DeviceArray<Self>, to: &mut DeviceArray<Self>) -> Result<()> {
        assert_eq!(from.length(), to.length(), "the arrays differ in length");
        let (from, to, bytes) = (from.address(0), to.address(0), from.length() * size_of::<f32>());
        // SAFETY: both arrays have these bytes.
        (self
            .context
            .call(|api, stream| unsafe { api.cuMemcpyDtoDAsync_v2(to, from, bytes, stream) }))
        .map_err(failed("copying on the GPU"))
    }
}

/// An NVTX range, which ends when dropped.
pub(in crate::backend::cuda) struct ProfilerRange;

impl ProfilerRange {
    pub fn new(name: &str) -> Self {
        nvtx::range_push!("{name}");
        Self
    }
}

impl Drop for ProfilerRange {
    fn drop(&mut self) {
        nvtx::range_pop!();
    }
}
