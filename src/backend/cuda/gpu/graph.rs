//! CUDA graphs: launches that the driver starts with one call.

use std::ptr;

use super::context::finally;
use super::libcuda::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_KERNEL_NODE_PARAMS, CUgraph_st, CUgraphExec_st,
    CUgraphNode, failed,
};
use super::object::Object;
use super::{Function, Gpu, dimensions};
use crate::Result;
use crate::backend::cuda::Launch;

pub(super) type Graph = Object<CUgraphExec_st>;

const DOING: &str = "recording a graph";

impl Gpu {
    /// Records all that `work` starts on the [stream](Gpu::stream), other libraries' calls
    /// included, for [`Driver::replay`](crate::backend::cuda::Driver::replay). Work that waits,
    /// copies from the host or frees memory makes this fail, and the stream stays usable. The null
    /// stream cannot be captured.
    ///
    /// Other threads' calls on this `Gpu` would be recorded too, so they wait until the end. Hence
    /// `work` must not wait for such a thread.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let (context, mode) = (&self.context, CU_STREAM_CAPTURE_MODE_RELAXED);
        let nodes = context.exclusively(|| {
            // SAFETY: the stream is live.
            (context.call(|api, stream| unsafe { api.cuStreamBeginCapture_v2(stream, mode) }))
                .map_err(failed(DOING))?;
            let mut nodes = None;
            // SAFETY: the call makes a graph.
            let end = || unsafe {
                nodes = Some(Object::new(context, context.api.cuGraphDestroy, |api, nodes| {
                    api.cuStreamEndCapture(context.stream, nodes)
                }));
            };
            // The capture ends even after a failure, to give the stream back.
            finally(work, end)?;
            nodes.expect("the capture has ended").map_err(failed(DOING))
        });
        self.instantiate(&nodes?)
    }

    /// Builds a graph node by node. Unlike a capture, that cannot be upset by what other threads
    /// of the process do meanwhile.
    ///
    /// # Safety
    /// Each launch's module is loaded, and its arguments have the size of its kernel's parameter.
    pub(super) unsafe fn chain(&self, launches: &[Launch<Function>]) -> Result<Graph> {
        let context = &self.context;
        // SAFETY: the call makes a graph.
        let nodes = unsafe {
            Object::new(context, context.api.cuGraphDestroy, |api, to| api.cuGraphCreate(to, 0))
        };
        let nodes = nodes.map_err(failed(DOING))?;
        let mut last: Option<CUgraphNode> = None;
        for launch in launches {
            let [x, y, threads, shared_bytes] = dimensions(launch);
            let mut parameters = [launch.raw_arguments().0.cast_mut()];
            let kernel = CUDA_KERNEL_NODE_PARAMS {
                func: launch.kernel.function.0,
                gridDimX: x,
                gridDimY: y,
                gridDimZ: 1,
                blockDimX: threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: shared_bytes,
                kernelParams: parameters.as_mut_ptr(),
                extra: ptr::null_mut(),
                kern: ptr::null_mut(),
                ctx: ptr::null_mut(),
            };
            let (after, count) = last.as_ref().map_or((ptr::null(), 0), |node| (node, 1));
            let mut node = ptr::null_mut();
            // SAFETY: the caller's promise. The node keeps its own copy of the arguments.
            let added = context.call(|api, _| unsafe {
                api.cuGraphAddKernelNode_v2(&mut node, nodes.handle, after, count, &kernel)
            });
            added.map_err(failed(DOING))?;
            last = Some(node);
        }
        self.instantiate(&nodes)
    }

    /// The result is a snapshot, and needs the nodes no longer.
    fn instantiate(&self, nodes: &Object<CUgraph_st>) -> Result<Graph> {
        // SAFETY: the nodes are live, and the call makes an executable graph.
        let graph = unsafe {
            Object::new(&self.context, self.context.api.cuGraphExecDestroy, |api, graph| {
                api.cuGraphInstantiateWithFlags(graph, nodes.handle, 0)
            })
        };
        graph.map_err(failed(DOING))
    }
}
