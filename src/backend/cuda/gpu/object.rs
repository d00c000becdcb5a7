//! Handles that the driver makes in a context, and that are destroyed when dropped.

use std::ptr;
use std::sync::Arc;

use super::context::Context;
use super::libcuda::{CUgraphExec_st, CUmod_st, CUresult, Code, Libcuda};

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
    ) -> Result<Self, Code> {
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
