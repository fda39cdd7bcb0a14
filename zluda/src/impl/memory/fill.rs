//! Memsets.

use super::{Route, Span};
use crate::r#impl::graph::work::Work;
use crate::r#impl::module::builtin;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Fill {
    /// The width counts elements.
    pub description: CUDA_MEMSET_NODE_PARAMS,
    span: Span,
}

impl Fill {
    pub fn new(description: CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, elementSize, width, height, .. } = description;
        let element = elementSize as usize;
        ensure(
            matches!(element, 1 | 2 | 4) && width > 0 && height > 0 && dst % element as u64 == 0,
        )?;
        let row = width.checked_mul(element).ok_or(Error::InvalidValue)?;
        ensure(height == 1 || pitch >= row && pitch % element == 0)?;
        let size = pitch.checked_mul(height - 1).and_then(|start| start.checked_add(row));
        Ok(Self { description, span: Span::known(dst, size.ok_or(Error::InvalidValue)?)? })
    }

    pub fn run(&self, stream: &Stream) -> Result {
        let CUDA_MEMSET_NODE_PARAMS { pitch, value, elementSize, width, height, .. } =
            self.description;
        let element = elementSize as usize;
        if height > 1 && pitch != width * element {
            let on_device = CUDA_MEMSET_NODE_PARAMS { dst: self.span.address, ..self.description };
            return builtin::fill_rows(stream, &on_device);
        }
        stream.enqueue(|queue| {
            let (mut done, size) = (0, width * element * height);
            while done < size {
                let piece = self.span.piece(done, size - done);
                queue.fill(self.span.address + done as u64, value, element, piece / element)?;
                done += piece;
            }
            Ok(())
        })
    }
}

/// `T` is the element: `u8`, `u16` or `u32`.
pub fn rectangle<T: Into<u32>>(
    dst: CUdeviceptr,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    route: Route,
) -> Result {
    if width == 0 || height == 0 {
        return Ok(());
    }
    let (value, element) = (value.into(), size_of::<T>() as c_uint);
    let fill = Fill::new(CUDA_MEMSET_NODE_PARAMS {
        dst,
        pitch,
        value,
        elementSize: element,
        width,
        height,
    })?;
    if route.captures()? {
        return route.stream.capture(Work::Fill(fill, route.stream.context.clone()));
    }
    fill.run(&route.stream)?;
    route.conclude(fill.span.makes_host_wait)
}

pub fn row<T: Into<u32>>(address: CUdeviceptr, value: T, count: usize, route: Route) -> Result {
    rectangle(address, 0, value, count, 1, route)
}
