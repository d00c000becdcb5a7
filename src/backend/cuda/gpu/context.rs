//! A GPU's primary context with one stream, and the objects that live in it.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use cust::device::Device;
use cust::stream::{Stream, StreamFlags};

use super::libcuda::{
    CUcontext, CUgraphExec_st, CUmod_st, CUresult, CUstream, Code, Libcuda, check, explain, failed,
};
use crate::Result;

pub(super) struct Context {
    pub api: &'static Libcuda,
    pub device: Device,
    /// Destroyed by hand, since that call may report a fault.
    pub stream: ManuallyDrop<Stream>,
    handle: CUcontext,
}

// SAFETY: the driver API takes a context and its streams from any thread, and from several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(api: &'static Libcuda, device: Device) -> Result<Arc<Self>> {
        const DOING: &str = "creating a context";
        let mut handle = ptr::null_mut();
        // SAFETY: the first call writes only the handle, which is live until it is released.
        let stream = unsafe {
            check(api.cuDevicePrimaryCtxRetain(&mut handle, device.as_raw()))
                .map_err(failed(DOING))?;
            (check(api.cuCtxSetCurrent(handle)).map_err(failed(DOING)))
                .and_then(|()| explain(DOING, Stream::new(StreamFlags::DEFAULT, None)))
                .inspect_err(|_| _ = api.cuDevicePrimaryCtxRelease_v2(device.as_raw()))?
        };
        Ok(Arc::new(Self { api, device, stream: ManuallyDrop::new(stream), handle }))
    }

    /// Makes a call with this context current. Other code on the thread may have chosen another
    /// GPU since the last one.
    pub fn call(
        &self,
        call: impl FnOnce(&Libcuda, CUstream) -> CUresult,
    ) -> std::result::Result<(), Code> {
        // SAFETY: the context is retained.
        check(unsafe { self.api.cuCtxSetCurrent(self.handle) })?;
        check(call(self.api, self.stream.as_inner().cast()))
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
        // SAFETY: nothing else refers to the stream, or to this hold on the context.
        unsafe {
            self.destroy(|api, stream| api.cuStreamDestroy_v2(stream));
            self.api.cuDevicePrimaryCtxRelease_v2(self.device.as_raw());
        }
    }
}

/// A module, a graph or an event. It keeps its context, so that drops may come in any order.
pub struct Object<T> {
    pub(super) handle: *mut T,
    destroy: unsafe extern "C" fn(*mut T) -> CUresult,
    context: Arc<Context>,
}

// SAFETY: a module belongs to its context and not to a thread, and the driver locks it.
unsafe impl Send for Object<CUmod_st> {}
// SAFETY: as above.
unsafe impl Sync for Object<CUmod_st> {}
// SAFETY: any thread may use a graph. It is not `Sync`, because the driver does not lock graphs.
unsafe impl Send for Object<CUgraphExec_st> {}

impl<T> Object<T> {
    /// # Safety
    /// Where `create` succeeds, it writes a new handle of the kind that `destroy` takes.
    pub(super) unsafe fn new(
        context: &Arc<Context>,
        destroy: unsafe extern "C" fn(*mut T) -> CUresult,
        create: impl FnOnce(&Libcuda, &mut *mut T) -> CUresult,
    ) -> std::result::Result<Self, Code> {
        let mut handle = ptr::null_mut();
        context.call(|api, _| create(api, &mut handle))?;
        Ok(Self { handle, destroy, context: context.clone() })
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: the handle is this object's own, and no launch is running.
        self.context.destroy(|_, _| unsafe { (self.destroy)(self.handle) });
    }
}
