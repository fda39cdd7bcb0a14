//! Branches, loops, and threads working together.

use library_common::Type;

use crate::text::{emit, fresh, label};
use crate::{Array, Operand, Val};

pub const WARP: usize = 32;

/// The size of a block, unless the launch [gives another](crate::Blocks).
pub const THREADS: usize = 256;

fn special(name: &str, axis: usize) -> Val {
    Val::of(Type::I32, format_args!("mov.u32"), format_args!("%{name}.{}", ["x", "y", "z"][axis]))
}

pub fn thread() -> Val {
    special("tid", 0)
}

pub fn block(axis: usize) -> Val {
    special("ctaid", axis)
}

pub fn blocks(axis: usize) -> Val {
    special("nctaid", axis)
}

pub fn barrier() {
    emit!("bar.sync 0");
}

/// Orders a warp's accesses to shared memory.
pub fn warp_barrier() {
    emit!("bar.warp.sync -1");
}

pub fn when(condition: Val, then: impl FnOnce()) {
    let end = fresh();
    emit!("@!{condition} bra L{end}");
    then();
    label(end);
}

pub fn either(condition: Val, then: impl FnOnce(), otherwise: impl FnOnce()) {
    let end = fresh();
    when(condition, || {
        then();
        emit!("bra L{end}");
    });
    otherwise();
    label(end);
}

/// Runs `body` again until the condition that it returns holds.
pub fn until(body: impl FnOnce() -> Val) {
    let again = fresh();
    label(again);
    let is_done = body();
    emit!("@!{is_done} bra L{again}");
}

/// Runs `body` for as long as `condition` holds, which may be never.
pub fn as_long_as(condition: impl Fn() -> Val, body: impl FnOnce()) {
    when(condition(), || {
        until(|| {
            body();
            !condition()
        })
    });
}

/// As [`when`], with no branch if there are no conditions.
pub fn when_all(conditions: impl IntoIterator<Item = Val>, then: impl FnOnce()) {
    match conditions.into_iter().reduce(|all, one| all & one) {
        Some(condition) => when(condition, then),
        None => then(),
    }
}

/// `value()` where the condition holds. Elsewhere it is not computed, and the result is 0.
pub fn or_zero(condition: Val, ty: Type, value: impl FnOnce() -> Val) -> Val {
    let result = Val::zero(ty).variable();
    when(condition, || result.set(value()));
    result
}

/// Counts in the type of `end`.
pub fn range(start: impl Operand, end: Val, step: impl Operand, body: impl FnOnce(Val)) {
    let start = start.beside(end.ty).to(end.ty);
    when(start.lt(end), || range_at_least_once(start, end, step, body));
}

/// As [`range`], but tests for the end only after each turn.
pub fn range_at_least_once(start: Val, end: Val, step: impl Operand, body: impl FnOnce(Val)) {
    let (index, again) = (start.variable(), fresh());
    label(again);
    body(index.variable());
    index.set(index + step);
    let more = index.lt(end);
    emit!("@{more} bra L{again}");
}

pub fn repeat(count: Val, body: impl FnOnce(Val)) {
    range(0, count, 1, body);
}

/// Shares `0..count` among the threads of a [`Grid::over`](crate::Grid::over).
pub fn for_each(count: Val, body: impl FnOnce(Val)) {
    range(block(0) * THREADS + thread(), count, blocks(0) * THREADS, body);
}

/// Shares `0..count` among the blocks along an axis.
pub fn for_each_block(axis: usize, count: Val, body: impl FnOnce(Val)) {
    range(block(axis), count, blocks(axis), body);
}

/// Shares `0..count` among a block's threads.
pub fn for_each_thread(count: Val, body: impl FnOnce(Val)) {
    range(thread(), count, THREADS, body);
}

pub fn product(sizes: &[Val]) -> Val {
    sizes.iter().fold(Val::int(1), |all, &size| all * size)
}

/// The place of `index` in an array of these sizes, where the last varies fastest.
pub fn coordinates(index: Val, sizes: &[Val]) -> Vec<Val> {
    let mut places = vec![index; sizes.len()];
    for axis in (1..sizes.len()).rev() {
        places[axis - 1] = places[axis] / sizes[axis];
        places[axis] = places[axis] - places[axis - 1] * sizes[axis];
    }
    places
}

/// Combines the values of a warp. Every lane gets the result.
pub fn reduce_warp<const N: usize>(
    values: [Val; N],
    combine: impl Fn([Val; N], [Val; N]) -> [Val; N],
) -> [Val; N] {
    (0..WARP.ilog2())
        .rev()
        .fold(values, |values, bit| combine(values, values.map(|v| v.exchange(1 << bit))))
}

/// Combines the values of a block, in a fixed order. Every thread gets the result.
pub fn reduce_block<const N: usize>(
    values: [Val; N],
    combine: impl Fn([Val; N], [Val; N]) -> [Val; N],
) -> [Val; N] {
    let (values, warps) = (reduce_warp(values, &combine), THREADS / WARP);
    let arrays = values.map(|value| Array::shared(value.ty, warps));
    // An earlier turn of a loop may still be reading.
    barrier();
    when((thread() % WARP).eq(0), || {
        arrays.iter().zip(values).for_each(|(array, value)| array.set(thread() / WARP, value));
    });
    barrier();
    let of_warp = |warp: usize| arrays.map(|array| array.get(warp));
    (1..warps).map(of_warp).fold(of_warp(0), combine)
}

pub fn sum_block(value: Val) -> Val {
    reduce_block([value], |[a], [b]| [a + b])[0]
}

/// The sum of the values of a block's earlier threads, and that of all its threads.
pub fn scan_block(value: Val) -> (Val, Val) {
    let sums = Array::shared(value.ty, THREADS);
    let publish = |sum: Val| {
        barrier();
        sums.set(thread(), sum);
        barrier();
    };
    let inclusive = (0..THREADS.ilog2()).fold(value, |sum, bit| {
        publish(sum);
        sum + or_zero(thread().ge(1 << bit), value.ty, || sums.get(thread() - (1 << bit)))
    });
    publish(inclusive);
    (inclusive - value, sums.get(THREADS - 1))
}

/// How many of a warp's earlier lanes have the condition, and how many of all its lanes.
pub fn count_warp(condition: Val) -> (Val, Val) {
    let word = |opcode: &str, operands: String| {
        Val::of(Type::I32, format_args!("{opcode}"), format_args!("{operands}"))
    };
    let votes = word("vote.sync.ballot.b32", format!("{condition}, -1"));
    let earlier = votes & word("mov.u32", "%lanemask_lt".into());
    (word("popc.b32", earlier.to_string()), word("popc.b32", votes.to_string()))
}
