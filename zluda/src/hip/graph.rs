//! Dispatches that HIP turns into packets once, and then only copies to a queue.
//!
//! HIP does that for a graph that is a chain of kernels, so no other graph is made.
//!
//! Quirk: each update of a node leaks its arguments until the graph ends, so none is ever updated.

use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ffi::AssertSend;
use hip_runtime_sys::*;
use host::rocm::Version;

use super::queue::with_argument_list;
use super::{Gpu, Kernel, Stream, api, get, version};
use crate::error::Result;
use crate::sync::may_block;

/// The arguments of [`Stream::dispatch`].
pub struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Vec<u8>,
}

pub struct Chain {
    raw: AssertSend<hipGraphExec_t>,
    _permit: Permit,
}

/// Quirk: HIP 6 gives each executable graph a hardware queue, which it never uses. A GPU with many
/// queues switches between them in software, so only a few chains may exist there.
struct Permit;

static CHAINS: AtomicUsize = AtomicUsize::new(0);

impl Permit {
    fn take() -> Result<Option<Self>> {
        let most = if version()? < Version(7, 2) { 8 } else { usize::MAX };
        let add = |count| (count < most).then_some(count + 1);
        Ok(CHAINS.fetch_update(Relaxed, Relaxed, add).ok().map(|_| Self))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        CHAINS.fetch_sub(1, Relaxed);
    }
}

/// A graph that is being built.
struct Template(hipGraph_t);

impl Template {
    fn add(&self, dispatch: &Dispatch, last: Option<hipGraphNode_t>) -> Result<hipGraphNode_t> {
        let extent = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
        let (after, count) = last.as_ref().map_or((null(), 0), |last| (&raw const *last, 1));
        with_argument_list(&dispatch.arguments, |extra| {
            let node = hipKernelNodeParams {
                func: dispatch.kernel.function.cast(),
                gridDim: extent(dispatch.grid),
                blockDim: extent(dispatch.block),
                sharedMemBytes: dispatch.shared_bytes,
                kernelParams: null_mut(),
                extra,
            };
            // SAFETY: the graph and the kernel are live, and HIP copies the arguments.
            get(|out| unsafe { api().hipGraphAddKernelNode(out, self.0, after, count, &node) })
        })
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and an executable one has a copy.
        let _ = unsafe { api().hipGraphDestroy(self.0) };
    }
}

impl Chain {
    /// Gives `None` if there are too many. The kernels must stay loaded while it is in use.
    pub fn new<'a>(
        gpu: Gpu,
        dispatches: impl IntoIterator<Item = &'a Dispatch<'a>>,
    ) -> Result<Option<Self>> {
        may_block();
        let Some(permit) = Permit::take()? else { return Ok(None) };
        gpu.select()?;
        // SAFETY: the result has room.
        let template = Template(get(|out| unsafe { api().hipGraphCreate(out, 0) })?);
        dispatches.into_iter().try_fold(None, |last, it| template.add(it, last).map(Some))?;
        // SAFETY: the graph is live, and the result has room.
        let raw = get(|out| unsafe { api().hipGraphInstantiateWithFlags(out, template.0, 0) })?;
        Ok(Some(Self { raw: AssertSend::pointer(raw), _permit: permit }))
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        // SAFETY: both are live.
        Ok(unsafe { api().hipGraphLaunch(*self.raw, stream.selected()?) }?)
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        may_block();
        // SAFETY: the graph is ours.
        let _ = unsafe { api().hipGraphExecDestroy(*self.raw) };
    }
}
