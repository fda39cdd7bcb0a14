//! Copies between the host and the device. One function serves both directions.

use library_common::{Result, Stream, ensure};

pub unsafe fn matrix_in(
    rows: i64,
    columns: i64,
    size: i64,
    from: u64,
    from_step: i64,
    to: u64,
    to_step: i64,
    stream: Stream,
) -> Result {
    ensure(rows >= 0 && columns >= 0 && size > 0 && from_step > 0 && to_step > 0)?;
    let bytes = |count: i64| usize::try_from(count.saturating_mul(size));
    match (rows, columns) {
        (0, _) | (_, 0) => Ok(()),
        _ if columns == 1 || [from_step, to_step] == [rows; 2] => {
            stream.copy(to, from, bytes(rows.saturating_mul(columns))?)
        }
        _ => {
            ensure(from_step >= rows && to_step >= rows)?;
            stream.copy_rows(
                (to, bytes(to_step)?),
                (from, bytes(from_step)?),
                bytes(rows)?,
                columns as usize,
            )
        }
    }
}

pub unsafe fn matrix(
    rows: i64,
    columns: i64,
    size: i64,
    from: u64,
    from_step: i64,
    to: u64,
    to_step: i64,
) -> Result {
    matrix_in(rows, columns, size, from, from_step, to, to_step, Stream::default())?;
    Stream::default().synchronize()
}

pub unsafe fn vector_in(
    n: i64,
    size: i64,
    from: u64,
    from_step: i64,
    to: u64,
    to_step: i64,
    stream: Stream,
) -> Result {
    matrix_in(1, n, size, from, from_step, to, to_step, stream)
}

pub unsafe fn vector(
    n: i64,
    size: i64,
    from: u64,
    from_step: i64,
    to: u64,
    to_step: i64,
) -> Result {
    matrix(1, n, size, from, from_step, to, to_step)
}
