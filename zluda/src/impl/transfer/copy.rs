//! Copies. Every form becomes a `CUDA_MEMCPY3D`, which is also what a graph node reads back.
//!
//! An address that the driver does not know is taken for host memory, on trust. So whatever here
//! takes such an address is unsafe, with the condition of [`Span::any`].

use cuda_base::profiler::{Memory, Work};

use super::{Route, memory_kind, staging};
use crate::r#impl::activity;
use crate::r#impl::array::{Array, mirror};
use crate::r#impl::builtin;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::device::attribute::MAX_PITCH;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::memory::allocate::device_memory;
use crate::r#impl::memory::{self, Kind, Span};
use crate::r#impl::observer;
use crate::prelude::*;

/// One side of a copy, as the program describes it.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub kind: CUmemorytype,
    pub address: u64,
    pub array: CUarray,
    /// x counts bytes.
    pub origin: [usize; 3],
    pub pitch: usize,
    /// The rows from one layer to the next.
    pub rows: usize,
}

/// Reads the two sides from a structure with the fields of `CUDA_MEMCPY2D`, and any further ones.
macro_rules! sides {
    ($copy:ident, $source:expr, $destination:expr) => {
        [
            Side::from_fields(
                $copy.dstMemoryType,
                [$copy.dstHost as u64, $copy.dstDevice],
                $copy.dstArray,
                [$copy.dstXInBytes, $copy.dstY, $copy.dstPitch],
                $destination,
            ),
            Side::from_fields(
                $copy.srcMemoryType,
                [$copy.srcHost as u64, $copy.srcDevice],
                $copy.srcArray,
                [$copy.srcXInBytes, $copy.srcY, $copy.srcPitch],
                $source,
            ),
        ]
    };
}

impl Side {
    fn from_fields(
        kind: CUmemorytype,
        [host, device]: [u64; 2],
        array: CUarray,
        [x, y, pitch]: [usize; 3],
        [z, rows]: [usize; 2],
    ) -> Self {
        let address = if kind == CU_MEMORYTYPE_HOST { host } else { device };
        Self { kind, address, array, origin: [x, y, z], pitch, rows }
    }

    pub fn linear(kind: CUmemorytype, address: u64) -> Self {
        Self { kind, address, ..Self::default() }
    }

    pub fn array(array: CUarray, origin: [usize; 3]) -> Self {
        Self { kind: CU_MEMORYTYPE_ARRAY, array, origin, ..Self::default() }
    }

    unsafe fn check(&self, [width, height, depth]: [usize; 3]) -> Result<Place> {
        let [x, y, z] = self.origin;
        if self.kind == CU_MEMORYTYPE_ARRAY {
            let array = Array::find(self.array).map_err(Error::into_invalid_value)?;
            array.check_box(self.origin, [width, height, depth])?;
            return Ok(Place::Array(array, self.origin));
        }
        let (row_end, layer_end) = (x.saturating_add(width), y.saturating_add(height));
        // A pitch, or a number of rows, that the copy never steps by may be anything.
        let one_layer = depth == 1 && z == 0;
        let one_row = one_layer && layer_end == 1;
        let pitch = if one_row { row_end } else { self.pitch };
        let rows = if one_layer { layer_end } else { self.rows };
        ensure(row_end <= pitch && layer_end <= rows && (one_row || pitch <= MAX_PITCH))?;
        let offset = |x: usize, y: usize, z: usize| {
            z.checked_mul(rows)?.checked_add(y)?.checked_mul(pitch)?.checked_add(x)
        };
        let size = offset(width, height - 1, depth - 1).ok_or(Error::InvalidValue)?;
        let start = offset(x, y, z).and_then(|offset| self.address.checked_add(offset as u64));
        let start = start.filter(|_| self.address != 0).ok_or(Error::InvalidValue)?;
        // SAFETY: the caller's promise.
        Ok(Place::Linear { span: unsafe { self.span(start, size) }?, pitch, rows })
    }

    #[inline(always)]
    unsafe fn span(&self, start: u64, size: usize) -> Result<Span> {
        match self.kind {
            CU_MEMORYTYPE_DEVICE => Span::known(start, size),
            // SAFETY: the caller's promise.
            CU_MEMORYTYPE_HOST | CU_MEMORYTYPE_UNIFIED => unsafe { Span::any(start, size) },
            _ => Err(Error::InvalidValue),
        }
    }
}

/// One side of a copy, checked.
#[derive(Clone)]
enum Place {
    Linear { span: Span, pitch: usize, rows: usize },
    Array(Arc<Array>, [usize; 3]),
}

impl Place {
    fn corner(&self) -> hip::Corner<'_> {
        match *self {
            Self::Linear { span, pitch, rows } => {
                hip::Corner::Linear { address: span.address(), pitch, rows }
            }
            Self::Array(ref array, origin) => array.hip.corner(origin),
        }
    }

    fn makes_host_wait(&self) -> bool {
        matches!(self, Self::Linear { span, .. } if span.makes_host_wait)
    }

    fn mirrored(&self) -> Option<Arc<Array>> {
        let Self::Array(array, _) = self else { return None };
        array.mirror.get().map(|_| array.clone())
    }

    fn is_pageable(&self) -> bool {
        matches!(self, Self::Linear { span, .. } if span.is_pageable)
    }

    fn is_managed(&self) -> bool {
        let Self::Linear { span, .. } = self else { return false };
        span.makes_host_wait
            && memory::find(span.address())
                .is_some_and(|(it, _)| matches!(it.kind, Kind::Managed(_)))
    }
}

#[derive(Clone)]
struct Transfer {
    to: Place,
    from: Place,
    /// The width counts bytes.
    extent: [usize; 3],
}

impl Transfer {
    unsafe fn new([to, from]: &[Side; 2], extent: [usize; 3]) -> Result<Self> {
        ensure(!extent.contains(&0))?;
        // SAFETY: the caller's promise.
        unsafe { Ok(Self { to: to.check(extent)?, from: from.check(extent)?, extent }) }
    }

    fn as_work(&self, is_async: bool) -> Option<Work> {
        let [to, from] = [&self.to, &self.from].map(|place| match *place {
            Place::Linear { span, .. } => memory_kind(span),
            Place::Array(..) => Memory::Array,
        });
        Some(Work::Copy { to, from, bytes: self.extent.iter().product::<usize>() as u64, is_async })
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        let changed = Vec::from_iter(self.to.mirrored());
        let used = changed.iter().cloned().chain(self.from.mirrored()).collect();
        mirror::around(stream, used, changed, || self.copy(stream))
    }

    fn copy(&self, stream: &CommandQueue) -> Result {
        let [width, height, depth] = self.extent;
        match (&self.to, &self.from) {
            (
                &Place::Linear { span: to, pitch: to_pitch, rows: to_rows },
                &Place::Linear { span: from, pitch: from_pitch, rows: from_rows },
            ) => {
                let dense = |pitch, rows| {
                    (height == 1 && depth == 1) || pitch == width && (depth == 1 || rows == height)
                };
                if dense(to_pitch, to_rows) && dense(from_pitch, from_rows) {
                    return stream.enqueue(|queue| {
                        copy_run(queue, (to, 0), (from, 0), width * height * depth)
                    });
                }
                if to.segmented || from.segmented {
                    return stream.enqueue(|queue| {
                        (0..height * depth).try_for_each(|row| {
                            let offset = |pitch, rows| (row / height * rows + row % height) * pitch;
                            let to = (to, offset(to_pitch, to_rows));
                            copy_run(queue, to, (from, offset(from_pitch, from_rows)), width)
                        })
                    });
                }
            }
            (Place::Array(to, _), Place::Array(from, _)) if to.format != from.format => {
                return self.run_through_buffer(stream);
            }
            (Place::Array(array, _), &Place::Linear { span, pitch, .. })
            | (&Place::Linear { span, pitch, .. }, Place::Array(array, _))
                if span.segmented
                    || !hip::suits_array(span.address(), pitch, array.format.bytes()) =>
            {
                return self.run_through_buffer(stream);
            }
            _ => {}
        }
        // SAFETY: `new` checked both boxes.
        stream.enqueue(|queue| unsafe {
            queue.copy_box(self.to.corner(), self.from.corner(), self.extent)
        })
    }

    /// Quirk: HIP waits for the stream before it copies pageable memory, or from the host's memory to
    /// the host's. So then a service thread makes the call.
    fn run_without_waiting(&self, stream: &CommandQueue) -> Result {
        let Self { to, from, .. } = self;
        let is_pageable = to.is_pageable() || from.is_pageable();
        if !(is_pageable || to.makes_host_wait() && from.makes_host_wait()) {
            return self.run(stream);
        }
        let transfer = self.clone();
        stream.run_when_idle(move |stream| transfer.run(stream))
    }

    /// CUDA's asynchronous calls wait where HIP's do, unless one side is managed and neither is pageable.
    fn run_async(&self, stream: &CommandQueue) -> Result {
        let either = |is: fn(&Place) -> bool| is(&self.to) || is(&self.from);
        match either(Place::is_managed) && !either(Place::is_pageable) {
            true => self.run_without_waiting(stream),
            false => self.run(stream),
        }
    }

    /// Queues a small copy from pageable memory to the device without waiting for the stream. Returns
    /// false, having done nothing, for any other copy.
    fn run_staged(&self, stream: &CommandQueue) -> Result<bool> {
        let Place::Linear { span, pitch, rows } = self.from else { return Ok(false) };
        if !span.is_pageable || self.to.makes_host_wait() && !self.to.is_managed() {
            return Ok(false);
        }
        let [width, height, depth] = self.extent;
        staging::stage(stream, width * height * depth, |buffer| {
            for row in 0..height * depth {
                let from = span.address() as usize + (row / height * rows + row % height) * pitch;
                let to = buffer.address as usize + row * width;
                // SAFETY: `new` checked the box, and the buffer has room for its rows.
                unsafe { (to as *mut u8).copy_from_nonoverlapping(from as *const u8, width) };
            }
            // SAFETY: the buffer is kept until the copy has ended.
            let mut span = unsafe { Span::any(buffer.address, buffer.size) }?;
            span.is_pageable = false;
            let from = Place::Linear { span, pitch: width, rows: height };
            Self { to: self.to.clone(), from, extent: self.extent }.run_async(stream)
        })
    }

    /// Quirk: HIP cannot copy directly between arrays of two formats, or between an array and memory
    /// that is misaligned or in several mappings.
    fn run_through_buffer(&self, stream: &CommandQueue) -> Result {
        let [pitch, rows, depth] = self.extent;
        let buffer = device_memory(stream.context.device, pitch * rows * depth)?;
        let span = Span::of(&buffer);
        let (middle, extent) = (Place::Linear { span, pitch, rows }, self.extent);
        Self { to: middle.clone(), from: self.from.clone(), extent }.copy(stream)?;
        Self { to: self.to.clone(), from: middle, extent }.copy(stream)?;
        stream.context.retire(buffer);
        Ok(())
    }
}

/// Copies contiguous bytes, from an offset in one span to an offset in another.
fn copy_run(queue: &hip::Stream, to: (Span, usize), from: (Span, usize), size: usize) -> Result {
    let mut done = 0;
    while done < size {
        let (to_offset, from_offset) = (to.1 + done, from.1 + done);
        let piece = from.0.piece(from_offset, to.0.piece(to_offset, size - done));
        // SAFETY: the callers keep to the spans, which are checked ranges.
        unsafe {
            queue.copy(
                to.0.address() + to_offset as u64,
                from.0.address() + from_offset as u64,
                piece,
            )
        }?;
        done += piece;
    }
    Ok(())
}

/// A copy in a graph.
pub struct CopyNode {
    pub context: Arc<Context>,
    pub description: AssertSend<CUDA_MEMCPY3D>,
    transfer: Transfer,
}

impl CopyNode {
    pub unsafe fn new(context: Arc<Context>, copy: &CUDA_MEMCPY3D) -> Result<Self> {
        let (sides, extent) = read_3d(copy)?;
        // SAFETY: the caller's promise.
        let transfer = unsafe { Transfer::new(&sides, extent) }?;
        Ok(Self { context, description: assert_send(*copy), transfer })
    }

    /// A kernel that does the same, if that is as quick.
    pub fn as_kernel(&self) -> Option<KernelNode> {
        let word_address = |place: &Place| match place {
            Place::Linear { span, .. } if span.is_in_memory_of(self.context.device) => {
                Some(span.address()).filter(|address| address.is_multiple_of(4))
            }
            _ => None,
        };
        let Transfer { to, from, extent: [bytes, 1, 1] } = &self.transfer else { return None };
        let (to, from) = (word_address(to)?, word_address(from)?);
        (*bytes <= builtin::SMALL_BYTES && bytes.is_multiple_of(4))
            .then(|| builtin::copy_words(&self.context, to, from, bytes / 4).ok())?
    }
}

impl Command for CopyNode {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_MEMCPY
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.context)
    }

    fn label(&self) -> (&str, String) {
        let [width, height, depth] = self.transfer.extent;
        ("MEMCPY", format!("{width} x {height} x {depth} bytes"))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        let transfer = &self.transfer;
        activity::timed(stream, || transfer.as_work(true), || transfer.run_without_waiting(stream))
    }
}

fn read_3d(copy: &CUDA_MEMCPY3D) -> Result<([Side; 2], [usize; 3])> {
    ensure(copy.srcLOD == 0 && copy.dstLOD == 0)?;
    let sides = sides!(copy, [copy.srcZ, copy.srcHeight], [copy.dstZ, copy.dstHeight]);
    Ok((sides, [copy.WidthInBytes, copy.Height, copy.Depth]))
}

fn describe([to, from]: &[Side; 2], [width, height, depth]: [usize; 3]) -> CUDA_MEMCPY3D {
    let if_host = |side: &Side| if side.kind == CU_MEMORYTYPE_HOST { side.address } else { 0 };
    CUDA_MEMCPY3D {
        srcMemoryType: from.kind,
        srcHost: if_host(from) as *const c_void,
        srcDevice: from.address - if_host(from),
        srcArray: from.array,
        srcXInBytes: from.origin[0],
        srcY: from.origin[1],
        srcZ: from.origin[2],
        srcPitch: from.pitch,
        srcHeight: from.rows,
        dstMemoryType: to.kind,
        dstHost: if_host(to) as *mut c_void,
        dstDevice: to.address - if_host(to),
        dstArray: to.array,
        dstXInBytes: to.origin[0],
        dstY: to.origin[1],
        dstZ: to.origin[2],
        dstPitch: to.pitch,
        dstHeight: to.rows,
        WidthInBytes: width,
        Height: height,
        Depth: depth,
        ..Default::default()
    }
}

/// The destination comes first.
pub unsafe fn submit(sides: [Side; 2], extent: [usize; 3], route: &Route) -> Result {
    if extent.contains(&0) {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let transfer = unsafe { Transfer::new(&sides, extent) }?;
    let stream = &route.stream;
    if route.captures()? {
        let (context, description) =
            (stream.context.clone(), assert_send(describe(&sides, extent)));
        return stream.capture(CopyNode { context, description, transfer });
    }
    let queue = || match route.blocking {
        true => transfer.run(stream),
        false if transfer.run_staged(stream)? => Ok(()),
        false => transfer.run_async(stream),
    };
    activity::timed(stream, || transfer.as_work(!route.blocking), queue)?;
    route.conclude(transfer.to.makes_host_wait() || transfer.from.makes_host_wait())
}

#[inline(always)]
unsafe fn bytes(to: Side, from: Side, size: usize, route: Route) -> Result {
    if size == 0
        || to.kind == CU_MEMORYTYPE_ARRAY
        || from.kind == CU_MEMORYTYPE_ARRAY
        || observer::tracing().is_some()
        || route.captures()?
    {
        // SAFETY: the caller's promise.
        return unsafe { submit([to, from], [size, 1, 1], &route) };
    }
    // The commonest copy, without the arithmetic of boxes.
    // SAFETY: the caller's promise.
    let spans = unsafe { (to.span(to.address, size)?, from.span(from.address, size)?) };
    if !route.blocking
        && spans.1.makes_host_wait
        && (spans.1.is_pageable || spans.0.makes_host_wait)
    {
        // SAFETY: the caller's promise.
        return unsafe { submit([to, from], [size, 1, 1], &route) };
    }
    let (to, from) = spans;
    route.stream.enqueue(|queue| match to.segmented || from.segmented {
        true => copy_run(queue, (to, 0), (from, 0), size),
        // SAFETY: both spans have this size.
        false => unsafe { queue.copy(to.address(), from.address(), size) },
    })?;
    route.conclude(to.makes_host_wait || from.makes_host_wait)
}

fn host(address: u64) -> Side {
    Side::linear(CU_MEMORYTYPE_HOST, address)
}

fn device(address: u64) -> Side {
    Side::linear(CU_MEMORYTYPE_DEVICE, address)
}

fn array(array: CUarray, offset: usize) -> Side {
    Side::array(array, [offset, 0, 0])
}

#[inline(always)]
pub unsafe fn unified(to: u64, from: u64, size: usize, route: Route) -> Result {
    let [to, from] = [to, from].map(|address| Side::linear(CU_MEMORYTYPE_UNIFIED, address));
    // SAFETY: the program gave us these ranges to copy.
    unsafe { bytes(to, from, size, route) }
}

#[inline(always)]
pub unsafe fn host_to_device(to: u64, from: u64, size: usize, route: Route) -> Result {
    // SAFETY: the program gave us this range of host memory to copy.
    unsafe { bytes(device(to), host(from), size, route) }
}

#[inline(always)]
pub unsafe fn device_to_host(to: u64, from: u64, size: usize, route: Route) -> Result {
    // SAFETY: the program gave us this range of host memory to copy.
    unsafe { bytes(host(to), device(from), size, route) }
}

#[inline(always)]
pub fn device_to_device(to: u64, from: u64, size: usize, route: Route) -> Result {
    // SAFETY: neither side can be host memory.
    unsafe { bytes(device(to), device(from), size, route) }
}

pub unsafe fn host_to_array(
    to: CUarray,
    offset: usize,
    from: u64,
    size: usize,
    route: Route,
) -> Result {
    // SAFETY: the program gave us this range of host memory to copy.
    unsafe { bytes(array(to, offset), host(from), size, route) }
}

pub unsafe fn array_to_host(
    to: u64,
    from: CUarray,
    offset: usize,
    size: usize,
    route: Route,
) -> Result {
    // SAFETY: the program gave us this range of host memory to copy.
    unsafe { bytes(host(to), array(from, offset), size, route) }
}

pub fn device_to_array(to: CUarray, offset: usize, from: u64, size: usize, route: Route) -> Result {
    // SAFETY: neither side can be host memory.
    unsafe { bytes(array(to, offset), device(from), size, route) }
}

pub fn array_to_device(to: u64, from: CUarray, offset: usize, size: usize, route: Route) -> Result {
    // SAFETY: neither side can be host memory.
    unsafe { bytes(device(to), array(from, offset), size, route) }
}

pub fn array_to_array(
    to: CUarray,
    to_offset: usize,
    from: CUarray,
    from_offset: usize,
    size: usize,
    route: Route,
) -> Result {
    // SAFETY: neither side can be host memory.
    unsafe { bytes(array(to, to_offset), array(from, from_offset), size, route) }
}

pub unsafe fn rectangle(copy: &CUDA_MEMCPY2D, route: Route) -> Result {
    // SAFETY: the program gave us these rectangles to copy.
    unsafe { submit(sides!(copy, [0, 0], [0, 0]), [copy.WidthInBytes, copy.Height, 1], &route) }
}

pub unsafe fn cuboid(copy: &CUDA_MEMCPY3D, route: Route) -> Result {
    let (sides, extent) = read_3d(copy)?;
    // SAFETY: the program gave us these boxes to copy.
    unsafe { submit(sides, extent, &route) }
}

/// A blocking copy between contexts comes after the work of both, and before their next.
unsafe fn between(
    contexts: [CUcontext; 2],
    sides: [Side; 2],
    extent: [usize; 3],
    route: Route,
) -> Result {
    for raw in contexts {
        let context =
            if raw.is_null() { route.stream.context.clone() } else { Context::or_current(raw)? };
        if route.blocking {
            context.drain()?;
        }
    }
    // SAFETY: the caller's promise.
    unsafe { submit(sides, extent, &route) }?;
    route.conclude(true)
}

pub fn peer(
    to: u64,
    to_context: CUcontext,
    from: u64,
    from_context: CUcontext,
    size: usize,
    route: Route,
) -> Result {
    // SAFETY: neither side can be host memory.
    unsafe { between([to_context, from_context], [device(to), device(from)], [size, 1, 1], route) }
}

pub unsafe fn peer_cuboid(copy: &CUDA_MEMCPY3D_PEER, route: Route) -> Result {
    ensure(copy.srcLOD == 0 && copy.dstLOD == 0)?;
    let sides = sides!(copy, [copy.srcZ, copy.srcHeight], [copy.dstZ, copy.dstHeight]);
    let extent = [copy.WidthInBytes, copy.Height, copy.Depth];
    // SAFETY: the program gave us these boxes to copy.
    unsafe { between([copy.dstContext, copy.srcContext], sides, extent, route) }
}
