//! Sorting entries, and transposing by it.

use library_common::kernel::{Grid, Vector, for_each, when};
use library_common::{Result, Type, call, ensure, kernel};

use crate::convert::{compress_rows, expand_rows, identity, integers};
use crate::handle::Handle;
use crate::legacy::Description;
use crate::rocsparse::{ROCSPARSE, describe_type};

/// Sorts by `keys`, the first foremost, and moves the elements of `carried` with them.
///
/// It is a bitonic network whose comparisons all face one way, so a length that is no power of two
/// needs no padding. Equal keys are ordered by `places`, which is work space.
fn sort(handle: &Handle, n: i64, keys: &[u64], places: u64, carried: Option<Vector>) -> Result {
    identity(handle.clone(), n, places)?;
    let keys: Vec<_> = keys.iter().chain([&places]).map(|&address| integers(address)).collect();
    for level in 0..(n as u64).next_power_of_two().ilog2() {
        for step in (0..=level).rev() {
            // Each level begins by comparing mirror images.
            let (n, mask) =
                (n as i32, if step == level { ((2_i64 << step) - 1) as i32 } else { 1 << step });
            kernel!("bitonic", handle.stream, Grid::over(n.into()), |n, mask, keys, carried| {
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
fn work_space(handle: &Handle, count: i64) -> Result<[u64; 2]> {
    let start = handle.scratch(8 * usize::try_from(count)?)?;
    Ok([start, Type::I32.offset(start, count)])
}

#[rustfmt::skip]
pub fn coordinates(
    by_columns: bool, handle: Handle, m: i64, n: i64, count: i64, rows: u64, columns: u64, order: u64, _buffer: u64,
) -> Result {
    ensure(m >= 0 && n >= 0)?;
    let keys = if by_columns { [columns, rows] } else { [rows, columns] };
    sort(&handle, count, &keys, work_space(&handle, count)?[0], (order != 0).then(|| integers(order)))
}

#[rustfmt::skip]
pub fn compressed(
    by_columns: bool, handle: Handle, m: i64, n: i64, count: i64, description: Description,
    offsets: u64, indices: u64, order: u64, _buffer: u64,
) -> Result {
    let [places, majors] = work_space(&handle, count)?;
    expand_rows(handle.clone(), offsets, count, if by_columns { n } else { m }, majors, description.base())?;
    sort(&handle, count, &[majors, indices], places, (order != 0).then(|| integers(order)))
}

#[rustfmt::skip]
pub fn transpose(
    handle: Handle, m: i32, n: i32, count: i32, values: u64, offsets: u64, columns: u64,
    new_values: u64, new_offsets: u64, rows: u64, ty: Type, with_values: i32, base: i32, _algorithm: i32, _buffer: u64,
) -> Result {
    ensure(m >= 0 && n >= 0 && matches!(with_values, 0 | 1))?;
    if let Some((_, letter)) = describe_type(ty).filter(|_| count > 0 && ROCSPARSE.is_usable()) {
        // SAFETY: these are the functions' parameters, and the program keeps device memory valid.
        unsafe {
            let buffer = handle.scratch(handle.ask_size(|handle, out| {
                call!(ROCSPARSE, rocsparse_csr2csc_buffer_size(handle, m, n, count, offsets, columns, with_values, out))
            })?)?;
            return handle.enqueue(move |handle| call!(ROCSPARSE, [&format!("rocsparse_{letter}csr2csc")](
                handle, m, n, count, values, offsets, columns, new_values, rows, new_offsets, with_values, base, buffer,
            )));
        }
    }
    let (count, stream) = (i64::from(count), handle.stream);
    let [places, sorted_columns] = work_space(&handle, count)?;
    let carried = (with_values == 1).then(|| Vector::dense(ty, new_values));
    if count > 0 {
        expand_rows(handle.clone(), offsets, count, m.into(), rows, base)?;
        stream.copy(sorted_columns, columns, 4 * count as usize)?;
        carried.map_or(Ok(()), |_| stream.copy(new_values, values, ty.bytes() * count as usize))?;
        sort(&handle, count, &[sorted_columns, rows], places, carried)?;
    }
    compress_rows(handle, sorted_columns, count, n.into(), new_offsets, base)
}
