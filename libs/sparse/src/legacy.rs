//! `cusparseMatDescr_t`, and the older calls that rocSPARSE has in another form.

use library_common::handle::Shared;
use library_common::{Owned, Result, call, ensure, object};

use crate::cusparse::letter::Letter;
use crate::handle::Handle;
use crate::rocsparse::ROCSPARSE;

#[derive(Clone, Copy)]
pub enum Field {
    Type,
    FillMode,
    DiagType,
    IndexBase,
}

/// For each field, how many values it has, and rocSPARSE's name for it.
const FIELDS: [(i32, &str); 4] =
    [(4, "type"), (2, "fill_mode"), (2, "diag_type"), (2, "index_base")];

#[derive(Clone, Default)]
pub struct Description([i32; 4]);
object!(Description, InvalidValue);

impl Description {
    pub(crate) fn base(&self) -> i32 {
        self.0[Field::IndexBase as usize]
    }

    pub(crate) fn to_rocsparse(&self) -> Result<Owned> {
        let made =
            Owned::plain(&ROCSPARSE, "rocsparse_create_mat_descr", "rocsparse_destroy_mat_descr")?;
        for (&value, (_, name)) in self.0.iter().zip(FIELDS).filter(|(value, _)| **value != 0) {
            // SAFETY: the descriptor is live.
            unsafe { call!(ROCSPARSE, [&format!("rocsparse_set_mat_{name}")](made.raw, value)) }?;
        }
        Ok(made)
    }
}

pub fn set(field: Field, description: Shared<Description>, value: i32) -> Result {
    ensure((0..FIELDS[field as usize].0).contains(&value))
        .map(|()| description.lock().0[field as usize] = value)
}

pub fn get(field: Field, description: Description) -> i32 {
    description.0[field as usize]
}

/// Counts the entries that are larger than `limit`.
#[rustfmt::skip]
pub fn count_kept<T: Copy + Send + Sync + 'static>(
    Letter(letter, ..): Letter<T>, handle: Handle, m: i32, description: Description, values: u64, offsets: u64,
    counts: u64, total: u64, limit: T,
) -> Result {
    let description = description.to_rocsparse()?;
    // SAFETY: these are the function's parameters, and `total` is used only during this call if it is on the host.
    let count = move |handle: u64| unsafe {
        let description = &description;
        call!(ROCSPARSE, [&format!("rocsparse_{letter}nnz_compress")](handle, m, description.raw, values, offsets, counts, total, limit))
    };
    if handle.on_device { handle.enqueue(count) } else { handle.run_now(count) }
}

#[rustfmt::skip]
pub fn keep<T: Copy + Send + Sync + 'static>(
    Letter(letter, ..): Letter<T>, handle: Handle, m: i32, n: i32, description: Description, values: u64, columns: u64, offsets: u64,
    count: i32, counts: u64, new_values: u64, new_columns: u64, new_offsets: u64, limit: T,
) -> Result {
    let description = description.to_rocsparse()?;
    // SAFETY: these are the function's parameters, and the program keeps device memory valid.
    handle.enqueue(move |handle| unsafe {
        let description = &description;
        call!(ROCSPARSE, [&format!("rocsparse_{letter}csr2csr_compress")](
            handle, m, n, description.raw, values, offsets, columns, count, counts, new_values, new_offsets, new_columns, limit,
        ))
    })
}
