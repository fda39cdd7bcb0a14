//! Sorting entries, and transposing by it.

use kernel_builder::{Grid, Vector, for_each, kernel, when};
use library_common::{Queue, Result, Stream, Type};

use super::convert::{compress_rows, expand_rows, identity, integers};
use crate::problem::{Action, Base, Transposition};

/// Sorts by `keys`, the first foremost, and moves the elements of `carried` with them.
///
/// It is a bitonic network whose comparisons all face one way, so a length that is no power of two
/// needs no padding. Equal keys are ordered by `places`, which is work space.
fn sort(stream: Stream, n: i64, keys: &[u64], places: u64, carried: Option<Vector>) -> Result {
    identity(stream, n, places)?;
    let keys: Vec<_> = keys.iter().chain([&places]).map(|&address| integers(address)).collect();
    for level in 0..(n as u64).next_power_of_two().ilog2() {
        for step in (0..=level).rev() {
            // Each level begins by comparing mirror images.
            let (n, mask) =
                (n as i32, if step == level { ((2_i64 << step) - 1) as i32 } else { 1 << step });
            kernel!("bitonic", stream, Grid::over(n.into()), |n, mask, keys, carried| {
                for_each(n, |low| {
                    let high = (low | mask) - (low & mask);
                    when(low.lt(high) & high.lt(n), || {
                        let pairs = keys.iter().rev().map(|key| (key.get(low), key.get(high)));
                        let is_reversed =
                            pairs.fold(low.ne(low), |rest, (a, b)| a.gt(b) | a.eq(b) & rest);
                        when(is_reversed, || {
                            for list in keys.iter().chain(&carried) {
                                let (a, b) = (list.get_stored(low), list.get_stored(high));
                                list.set(low, b);
                                list.set(high, a);
                            }
                        });
                    });
                });
            })?;
        }
    }
    Ok(())
}

/// Two lists of `count` integers.
fn work_space(queue: &Queue, count: i64) -> Result<[u64; 2]> {
    let start = queue.scratch(8 * usize::try_from(count)?)?;
    Ok([start, Type::I32.offset(start, count)])
}

/// The program's permutation, which moves with the entries, if it has one.
fn permutation(address: u64) -> Option<Vector> {
    (address != 0).then(|| integers(address))
}

pub fn coordinates(queue: &Queue, count: i64, keys: [u64; 2], order: u64) -> Result {
    sort(queue.stream, count, &keys, work_space(queue, count)?[0], permutation(order))
}

/// Sorts the indices within each of a matrix's compressed rows or columns, which are `lines`.
pub fn compressed(
    queue: &Queue,
    lines: i64,
    count: i64,
    base: Base,
    [offsets, indices]: [u64; 2],
    order: u64,
) -> Result {
    let [places, majors] = work_space(queue, count)?;
    expand_rows(queue.stream, offsets, count, lines, majors, base)?;
    sort(queue.stream, count, &[majors, indices], places, permutation(order))
}

pub fn transpose(queue: &Queue, problem: &Transposition) -> Result {
    let Transposition { size: [m, n], base, ty, action, .. } = *problem;
    let ([offsets, columns, values], [new_offsets, rows, new_values]) = (problem.from, problem.to);
    let (count, stream) = (i64::from(problem.count), queue.stream);
    let [places, sorted_columns] = work_space(queue, count)?;
    let carried = (action == Action::Numeric).then(|| Vector::dense(ty, new_values));
    if count > 0 {
        expand_rows(stream, offsets, count, m.into(), rows, base)?;
        // SAFETY: a problem's addresses are of device memory.
        unsafe {
            stream.copy(sorted_columns, columns, Type::I32.bytes() * count as usize)?;
            if carried.is_some() {
                stream.copy(new_values, values, ty.bytes() * count as usize)?;
            }
        }
        sort(stream, count, &[sorted_columns, rows], places, carried)?;
    }
    compress_rows(stream, sorted_columns, count, n.into(), new_offsets, base)
}
