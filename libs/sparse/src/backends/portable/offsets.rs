//! From the lengths of rows to their offsets.

use kernel_builder::{
    Grid, THREADS, Val, Vector, block, blocks, for_each, for_each_thread, kernel, or_zero, range,
    scan_block, sum_block, thread, when,
};
use library_common::{Error, Queue, Result, Stream, Type};

use crate::problem::Base;

/// The most blocks that share a scan. Each adds up the sums of those before it.
const MOST_BLOCKS: u64 = 1024;

/// `offsets` gets `rows + 1` numbers, and may be where the lengths are.
pub fn scan(queue: &Queue, lengths: Vector, rows: i64, offsets: Vector, base: Base) -> Result {
    let share = (rows.max(1) as u64).div_ceil(MOST_BLOCKS).next_multiple_of(4 * THREADS as u64);
    let (grid, share) = ((rows.max(1) as u64).div_ceil(share) as i64, share as i64);
    let lease = queue.lease(MOST_BLOCKS as usize * size_of::<i64>())?.ok_or(Error::OutOfMemory)?;
    let sums = Vector::dense(Type::I64, lease.address);
    kernel!("sum_lengths", queue.stream, Grid([grid - 1, 1, 1]), |share, lengths, sums| {
        let sum = Val::zero(Type::I64);
        for_each_thread(share, |row| sum.set(sum + lengths.get(share * block(0) + row)));
        let sum = sum_block(sum);
        when(thread().eq(0), || sums.set(block(0), sum));
    })?;
    kernel!(
        "scan_lengths",
        queue.stream,
        Grid([grid, 1, 1]),
        |rows, share, base, lengths, sums, offsets| {
            let earlier = Val::zero(Type::I64);
            for_each_thread(block(0), |other| earlier.set(earlier + sums.get(other)));
            let (next, start) = ((sum_block(earlier) + base).variable(), share * block(0));
            range(start, (start + share).min(rows), THREADS, |first| {
                let row = first + thread();
                let (before, all) =
                    scan_block(or_zero(row.lt(rows), Type::I64, || lengths.get(row)));
                when(row.lt(rows), || offsets.set(row, next + before));
                next.set(next + all);
            });
            when(thread().eq(0) & block(0).eq(blocks(0) - 1), || offsets.set(rows, next));
        }
    )
}

/// Adds a number to each integer of a list.
pub fn copy(stream: Stream, from: Vector, count: i64, shift: i64, to: Vector) -> Result {
    kernel!("copy_offsets", stream, Grid::over(count), |count, from, shift, to| {
        for_each(count, |index| to.set(index, from.get(index) + shift));
    })
}

/// The list that starts at an element.
pub fn tail(list: Vector, start: i64) -> Vector {
    Vector { address: list.ty.offset(list.address, start), ..list }
}

/// Waits for integers, and brings them to the host.
pub fn read(stream: Stream, list: Vector, count: i64) -> Result<Vec<i64>> {
    let bytes = stream.read(list.address, usize::try_from(count)? * list.ty.bytes())?;
    Ok(match list.ty {
        Type::I32 => bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)).collect(),
    })
}

pub fn read_one(stream: Stream, list: Vector, index: i64) -> Result<i64> {
    Ok(read(stream, tail(list, index), 1)?[0])
}
