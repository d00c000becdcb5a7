//! A GPU's primary context with one stream.
//!
//! The driver keeps a stack of current contexts for each thread. Every call pushes this context and
//! pops it again, so other CUDA code on the thread, such as PyTorch, finds its own still current.

use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread::{self, ThreadId};

use cust::device::Device;
use cust::stream::{Stream, StreamFlags};

use super::libcuda::{CUcontext, CUresult, CUstream, Code, Libcuda, check, explain, failed};
use crate::{Error, Result};

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: CUstream = ptr::without_provenance_mut(2);

pub(super) struct Context {
    pub api: &'static Libcuda,
    pub device: Device,
    pub stream: CUstream,
    owns_stream: bool,
    handle: CUcontext,
    /// Every call shares this, and a capture holds it alone.
    access: RwLock<()>,
    /// The thread that holds `access` alone.
    exclusive_user: Mutex<Option<ThreadId>>,
}

// SAFETY: the driver API takes a context and its streams from any thread, and from several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// With a new stream.
    pub fn new(api: &'static Libcuda, device: Device) -> Result<Arc<Self>> {
        const DOING: &str = "creating a stream";
        let mut context = Self::retain(api, device)?;
        let stream = context.enter(|| Stream::new(StreamFlags::DEFAULT, None));
        // cust would destroy it in whichever context is current, and might misread a fault's code.
        let stream = ManuallyDrop::new(explain(DOING, stream.map_err(failed(DOING))?)?);
        (context.stream, context.owns_stream) = (stream.as_inner().cast(), true);
        Ok(Arc::new(context))
    }

    /// # Safety
    /// The stream is null or outlives the result.
    pub unsafe fn on_stream(
        api: &'static Libcuda,
        device: Device,
        stream: CUstream,
    ) -> Result<Arc<Self>> {
        if stream == PER_THREAD_STREAM {
            let cause = "the per-thread stream cannot be used: it keeps no order between threads";
            return Err(Error::Device(cause.to_owned()));
        }
        let (mut context, mut owner) = (Self::retain(api, device)?, ptr::null_mut());
        context.stream = stream;
        // SAFETY: the caller's promise, and the call writes only `owner`.
        (context.call(|api, stream| unsafe { api.cuStreamGetCtx(stream, &mut owner) }))
            .map_err(failed("querying the stream"))?;
        if owner != context.handle {
            let cause = "the stream does not belong to this GPU's primary context";
            return Err(Error::Device(cause.to_owned()));
        }
        Ok(Arc::new(context))
    }

    /// With the null stream.
    fn retain(api: &'static Libcuda, device: Device) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the call writes only the handle, which is live until it is released.
        check(unsafe { api.cuDevicePrimaryCtxRetain(&mut handle, device.as_raw()) })
            .map_err(failed("creating a context"))?;
        let (stream, (access, exclusive_user)) = (ptr::null_mut(), Default::default());
        Ok(Self { api, device, stream, owns_stream: false, handle, access, exclusive_user })
    }

    /// Runs `work` with this context current, and then restores the thread's, even after a panic.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> std::result::Result<T, Code> {
        // SAFETY: the context is retained.
        check(unsafe { self.api.cuCtxPushCurrent_v2(self.handle) })?;
        // SAFETY: the call writes only the popped handle.
        Ok(finally(work, || _ = unsafe { self.api.cuCtxPopCurrent_v2(&mut ptr::null_mut()) }))
    }

    /// Makes one call to the driver in this context.
    pub fn call(
        &self,
        call: impl FnOnce(&Libcuda, CUstream) -> CUresult,
    ) -> std::result::Result<(), Code> {
        let must_share = self.exclusive_user().is_none_or(|user| user != thread::current().id());
        let _shared = must_share.then(|| self.access.read());
        check(self.enter(|| call(self.api, self.stream))?)
    }

    /// Runs `work` while other threads' calls wait.
    pub fn exclusively<T>(&self, work: impl FnOnce() -> T) -> T {
        let this_thread = Some(thread::current().id());
        if *self.exclusive_user() == this_thread {
            return work();
        }
        let _alone = self.access.write();
        *self.exclusive_user() = this_thread;
        finally(work, || *self.exclusive_user() = None)
    }

    fn exclusive_user(&self) -> MutexGuard<'_, Option<ThreadId>> {
        self.exclusive_user.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for all launches, and reports a fault in any of them.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.call(|api, stream| unsafe { api.cuStreamSynchronize(stream) })
            .map_err(failed("running a kernel"))
    }

    /// Destroys what launches may still be using. A fault stays with the context, and the next
    /// call that can report it will.
    pub fn destroy(&self, call: impl FnOnce(&Libcuda, CUstream) -> CUresult) {
        _ = self.synchronize();
        _ = self.call(call);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.owns_stream {
            // SAFETY: nothing else refers to the stream.
            self.destroy(|api, stream| unsafe { api.cuStreamDestroy_v2(stream) });
        }
        // SAFETY: this hold on the context is not used again.
        unsafe { self.api.cuDevicePrimaryCtxRelease_v2(self.device.as_raw()) };
    }
}

/// Runs `work` and then `cleanup`, even if `work` panics.
pub(super) fn finally<T>(work: impl FnOnce() -> T, cleanup: impl FnOnce()) -> T {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    cleanup();
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
