//! Batches of copies. They run in order, which is one of the orders that CUDA allows.

use super::copy::{self, Side};
use super::{Route, Span};
use crate::r#impl::array::Array;
use crate::r#impl::stream::queue::Order;
use crate::prelude::*;

/// Checks how a batch shares out its attributes: each applies from its index to the next one's.
pub fn check_indices(first_indices: &[usize], count: usize) -> Result {
    ensure(first_indices.first() == Some(&0) && first_indices.is_sorted_by(|a, b| a < b))?;
    ensure(first_indices.iter().all(|&index| index < count))
}

pub fn check_stream(stream: &Stream) -> Result {
    ensure(stream.queue.order != Order::Legacy)?;
    stream.forbid_capture()
}

/// Returns whether the source must be read before the call returns.
fn is_urgent(order: CUmemcpySrcAccessOrder, flags: c_uint) -> Result<bool> {
    ensure((CU_MEMCPY_SRC_ACCESS_ORDER_STREAM..=CU_MEMCPY_SRC_ACCESS_ORDER_ANY).contains(&order))?;
    ensure(flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE)?;
    Ok(order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL)
}

/// Runs `action` for each item, and says which one failed.
fn each(count: usize, failed: &MaybeOut<usize>, mut action: impl FnMut(usize) -> Result) -> Result {
    (0..count).try_for_each(|index| action(index).inspect_err(|_| failed.set(index)))
}

#[allow(clippy::too_many_arguments)]
pub fn linear_v1(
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
    check_stream(&route.stream)?;
    check_indices(first_indices.get(attribute_count)?, count)?;
    let mut urgent = false;
    for attribute in attributes.get(attribute_count)? {
        urgent |= is_urgent(attribute.srcAccessOrder, attribute.flags)?;
    }
    let (to, from, sizes) = (to.get(count)?, from.get(count)?, sizes.get(count)?);
    each(count, &failed, |i| {
        Span::any(to[i], sizes[i]).and(Span::any(from[i], sizes[i])).map(drop)
    })?;
    each(count, &failed, |i| {
        let sides = [to[i], from[i]].map(|address| Side::linear(CU_MEMORYTYPE_UNIFIED, address));
        copy::submit(sides, [sizes[i], 1, 1], &route)
    })?;
    if urgent { route.stream.finish() } else { Ok(()) }
}

#[allow(clippy::too_many_arguments)]
pub fn linear(
    to: List<CUdeviceptr>,
    from: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    attributes: List<CUmemcpyAttributes>,
    first_indices: List<usize>,
    attribute_count: usize,
    route: Route,
) -> Result {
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

pub fn one(
    to: u64,
    from: u64,
    size: usize,
    attributes: &CUmemcpyAttributes,
    route: Route,
) -> Result {
    let urgent = is_urgent(attributes.srcAccessOrder, attributes.flags)?;
    let stream = route.stream.clone();
    copy::unified(to, from, size, route)?;
    if urgent { stream.finish() } else { Ok(()) }
}

/// An operation's sizes count elements: those of its array, or else bytes.
fn submit_cuboid(operation: &CUDA_MEMCPY3D_BATCH_OP, route: &Route) -> Result {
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
    copy::submit([to?, from?], [width.saturating_mul(element), height, depth], route)
}

pub fn cuboids_v1(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    failed: MaybeOut<usize>,
    flags: u64,
    route: Route,
) -> Result {
    failed.set(usize::MAX);
    check_stream(&route.stream)?;
    ensure(count > 0 && flags == 0)?;
    let operations = operations.get(count)?;
    let mut urgent = false;
    each(count, &failed, |index| {
        let operation = &operations[index];
        urgent |= is_urgent(operation.srcAccessOrder, operation.flags)?;
        submit_cuboid(operation, &route)
    })?;
    if urgent { route.stream.finish() } else { Ok(()) }
}

pub fn cuboids(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    route: Route,
) -> Result {
    cuboids_v1(count, operations, MaybeOut::NONE, flags, route)
}

pub fn one_cuboid(operation: List<CUDA_MEMCPY3D_BATCH_OP>, flags: u64, route: Route) -> Result {
    cuboids(1, operation, flags, route)
}
