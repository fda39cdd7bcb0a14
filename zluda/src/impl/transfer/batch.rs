//! Batches of copies. They run in order, which is one of the orders that CUDA allows.

use super::Route;
use super::copy::{self, Side};
use crate::r#impl::array::Array;
use crate::r#impl::context;
use crate::r#impl::memory::Span;
use crate::r#impl::memory::batch::{check_indices, check_stream};
use crate::prelude::*;

/// Returns whether the source must be read before the call returns.
fn is_urgent(order: CUmemcpySrcAccessOrder, flags: c_uint) -> Result<bool> {
    ensure((CU_MEMCPY_SRC_ACCESS_ORDER_STREAM..=CU_MEMCPY_SRC_ACCESS_ORDER_ANY).contains(&order))?;
    ensure(flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE)?;
    Ok(order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL)
}

/// Unlike other calls that name a stream, a batch of copies also needs a current context.
fn check_route(route: &Route) -> Result {
    ensure(context::current().is_ok())?;
    check_stream(&route.stream)
}

/// Runs `action` for each item, and says which one failed.
fn each(count: usize, failed: &MaybeOut<usize>, mut action: impl FnMut(usize) -> Result) -> Result {
    (0..count).try_for_each(|index| action(index).inspect_err(|_| failed.set(index)))
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn linear_v1(
    to: List<CUdeviceptr>,
    from: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    attributes: List<CUmemcpyAttributes>,
    first_indices: List<usize>,
    attribute_count: usize,
    failed: MaybeOut<usize>,
    route: Route,
) -> Result {
    failed.set(usize::MAX);
    check_route(&route)?;
    // SAFETY: `attribute_count` is the length of both arrays.
    let (attributes, first_indices) =
        unsafe { (attributes.slice(attribute_count)?, first_indices.slice(attribute_count)?) };
    check_indices(first_indices, count)?;
    let mut urgent = false;
    for attribute in attributes {
        urgent |= is_urgent(attribute.srcAccessOrder, attribute.flags)?;
    }
    // SAFETY: `count` is the length of these three.
    let (to, from, sizes) = unsafe { (to.slice(count)?, from.slice(count)?, sizes.slice(count)?) };
    each(count, &failed, |i| {
        // SAFETY: the spans are only checked, and not used.
        unsafe { Span::any(to[i], sizes[i]).and(Span::any(from[i], sizes[i])) }.map(drop)
    })?;
    each(count, &failed, |i| {
        let sides = [to[i], from[i]].map(|address| Side::linear(CU_MEMORYTYPE_UNIFIED, address));
        // SAFETY: the program gave us these ranges to copy.
        unsafe { copy::submit(sides, [sizes[i], 1, 1], &route) }
    })?;
    if urgent { route.stream.finish() } else { Ok(()) }
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn linear(
    to: List<CUdeviceptr>,
    from: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    attributes: List<CUmemcpyAttributes>,
    first_indices: List<usize>,
    attribute_count: usize,
    route: Route,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe {
        linear_v1(
            to,
            from,
            sizes,
            count,
            attributes,
            first_indices,
            attribute_count,
            MaybeOut::NONE,
            route,
        )
    }
}

pub unsafe fn one(
    to: u64,
    from: u64,
    size: usize,
    attributes: &CUmemcpyAttributes,
    route: Route,
) -> Result {
    let urgent = is_urgent(attributes.srcAccessOrder, attributes.flags)?;
    let stream = route.stream.clone();
    // SAFETY: the arguments mean the same there.
    unsafe { copy::unified(to, from, size, route) }?;
    if urgent { stream.finish() } else { Ok(()) }
}

/// An operation's sizes count elements: those of its array, or else bytes.
///
/// # Safety
/// As for [`copy::submit`].
unsafe fn submit_cuboid(operation: &CUDA_MEMCPY3D_BATCH_OP, route: &Route) -> Result {
    let CUextent3D { width, height, depth } = operation.extent;
    ensure(![width, height, depth].contains(&0))?;
    // SAFETY: the union holds only plain data.
    let operands =
        [operation.dst, operation.src].map(|it| unsafe { (it.type_, it.op.ptr, it.op.array) });
    let array = operands.iter().find(|(kind, ..)| *kind == CU_MEMCPY_OPERAND_TYPE_ARRAY);
    let element =
        array.map_or(Ok(1), |(_, _, it)| Array::find(it.array).map(|a| a.format.bytes()))?;
    let or = |given: usize, tight: usize| if given == 0 { tight } else { given };
    let [to, from] = operands.map(|(kind, pointer, array)| match kind {
        CU_MEMCPY_OPERAND_TYPE_POINTER => Ok(Side {
            pitch: or(pointer.rowLength, width).saturating_mul(element),
            rows: or(pointer.layerHeight, height),
            ..Side::linear(CU_MEMORYTYPE_UNIFIED, pointer.ptr)
        }),
        CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            let CUoffset3D { x, y, z } = array.offset;
            Ok(Side::array(array.array, [x.saturating_mul(element), y, z]))
        }
        _ => Err(Error::InvalidValue),
    });
    // SAFETY: the caller's promise.
    unsafe { copy::submit([to?, from?], [width.saturating_mul(element), height, depth], route) }
}

pub unsafe fn cuboids_v1(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    failed: MaybeOut<usize>,
    flags: u64,
    route: Route,
) -> Result {
    failed.set(usize::MAX);
    check_route(&route)?;
    ensure(count > 0 && flags == 0)?;
    // SAFETY: `count` is the length of `operations`.
    let operations = unsafe { operations.slice(count) }?;
    let mut urgent = false;
    each(count, &failed, |index| {
        let operation = &operations[index];
        urgent |= is_urgent(operation.srcAccessOrder, operation.flags)?;
        // SAFETY: the program gave us these boxes to copy.
        unsafe { submit_cuboid(operation, &route) }
    })?;
    if urgent { route.stream.finish() } else { Ok(()) }
}

pub unsafe fn cuboids(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    route: Route,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { cuboids_v1(count, operations, MaybeOut::NONE, flags, route) }
}

pub unsafe fn one_cuboid(
    operation: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    route: Route,
) -> Result {
    // SAFETY: `operation` points to one operation.
    unsafe { cuboids(1, operation, flags, route) }
}
