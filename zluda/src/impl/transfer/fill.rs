//! Memsets.

use cuda_base::profiler::Work;
use ffi::Argument;

use super::{Route, memory_kind};
use crate::r#impl::activity;
use crate::r#impl::builtin;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::memory::{self, Span};
use crate::prelude::*;

#[derive(Clone)]
pub struct Fill {
    pub context: Arc<Context>,
    /// The width counts elements.
    pub description: CUDA_MEMSET_NODE_PARAMS,
    span: Span,
}

impl Fill {
    pub fn new(context: Arc<Context>, description: CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, elementSize, width, height, .. } = description;
        let element = elementSize as usize;
        ensure(
            matches!(element, 1 | 2 | 4) && width > 0 && height > 0 && dst % element as u64 == 0,
        )?;
        let row = width.checked_mul(element).ok_or(Error::InvalidValue)?;
        ensure(height == 1 || pitch >= row && pitch % element == 0)?;
        let size = pitch.checked_mul(height - 1).and_then(|start| start.checked_add(row));
        Ok(Self { context, description, span: Span::known(dst, size.ok_or(Error::InvalidValue)?)? })
    }

    /// A kernel that does the same, if that is as quick.
    pub fn as_kernel(&self) -> Option<KernelNode> {
        let CUDA_MEMSET_NODE_PARAMS { elementSize, width, height, .. } = self.description;
        let is_small = width * height * elementSize as usize <= builtin::SMALL_BYTES;
        (is_small && self.span.is_in_memory_of(self.context.device))
            .then(|| builtin::fill_rows(&self.context, &self.description).ok())?
    }

    fn run_timed(&self, stream: &CommandQueue, is_async: bool) -> Result {
        let CUDA_MEMSET_NODE_PARAMS { value, elementSize, width, height, .. } = self.description;
        let bytes = (width * height * elementSize as usize) as u64;
        let describe =
            || Some(Work::Fill { memory: memory_kind(self.span), value, bytes, is_async });
        activity::timed(stream, describe, || self.run_without_waiting(stream))
    }

    /// Quirk: HIP fills pinned memory on the host, after waiting for the stream.
    fn run_without_waiting(&self, stream: &CommandQueue) -> Result {
        let is_pinned =
            || memory::find(self.span.address()).is_some_and(|(it, _)| it.is_pinned_host());
        if !self.span.makes_host_wait || !is_pinned() {
            return self.queue(stream);
        }
        let fill = self.clone();
        stream.run_when_idle(move |stream| fill.queue(stream))
    }

    fn queue(&self, stream: &CommandQueue) -> Result {
        let CUDA_MEMSET_NODE_PARAMS { pitch, value, elementSize, width, height, .. } =
            self.description;
        let element = elementSize as usize;
        if height > 1 && pitch != width * element {
            let on_device =
                CUDA_MEMSET_NODE_PARAMS { dst: self.span.address(), ..self.description };
            return builtin::fill_rows(&stream.context, &on_device)?.run(stream);
        }
        stream.enqueue(|queue| {
            let (mut done, size) = (0, width * element * height);
            while done < size {
                let piece = self.span.piece(done, size - done);
                queue.fill(self.span.address() + done as u64, value, element, piece / element)?;
                done += piece;
            }
            Ok(())
        })
    }
}

impl Command for Fill {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_MEMSET
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.context)
    }

    fn label(&self) -> (&str, String) {
        let CUDA_MEMSET_NODE_PARAMS { dst, value, width, height, .. } = self.description;
        ("MEMSET", format!("{value:#x} in {width} x {height} at {dst:#x}"))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        self.run_timed(stream, true)
    }
}

/// What to fill with. The C type of the argument gives its size.
pub struct Element {
    value: u32,
    bytes: c_uint,
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Argument<'_, $type, Error> for Element {
            unsafe fn from_raw(value: &$type) -> Result<Self> {
                Ok(Self { value: (*value).into(), bytes: <$type>::BITS / 8 })
            }
        }
    )*};
}
elements!(u8, u16, u32);

pub fn rectangle(
    dst: CUdeviceptr,
    pitch: usize,
    element: Element,
    width: usize,
    height: usize,
    route: Route,
) -> Result {
    if width == 0 || height == 0 {
        return Ok(());
    }
    let fill = Fill::new(
        route.stream.context.clone(),
        CUDA_MEMSET_NODE_PARAMS {
            dst,
            pitch,
            value: element.value,
            elementSize: element.bytes,
            width,
            height,
        },
    )?;
    if route.captures()? {
        return route.stream.capture(fill);
    }
    fill.run_timed(&route.stream, !route.blocking)?;
    route.conclude(fill.span.makes_host_wait)
}

pub fn row(address: CUdeviceptr, element: Element, count: usize, route: Route) -> Result {
    rectangle(address, 0, element, count, 1, route)
}
