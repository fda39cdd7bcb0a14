//! Incomplete LU and Cholesky factors. `kind` is `ilu` or `ic`.

use library_common::{Out, Owned, Result, Session, call, object};

use crate::handle::Handle;
use crate::legacy::Description;
use crate::rocsparse::ROCSPARSE;

#[derive(Clone, Default)]
pub struct Factors(Session);
object!(Factors, InvalidValue);

impl Factors {
    fn with(&self, action: impl FnOnce(u64) -> Result) -> Result {
        self.0.with(
            || Owned::plain(&ROCSPARSE, "rocsparse_create_mat_info", "rocsparse_destroy_mat_info"),
            action,
        )
    }
}

#[rustfmt::skip]
pub fn buffer_size(
    letter: char, kind: &str, handle: Handle, m: i32, count: i32, description: Description,
    values: u64, offsets: u64, columns: u64, factors: Factors, out: Out<i32>,
) -> Result {
    let (function, description) = (format!("rocsparse_{letter}csr{kind}0_buffer_size"), description.to_rocsparse()?);
    // SAFETY: these are the function's parameters.
    let bytes = handle.ask_size(|handle, out| factors.with(|info| unsafe {
        call!(ROCSPARSE, [&function](handle, m, count, description.raw, values, offsets, columns, info, out))
    }))?;
    out.set(bytes.try_into()?)
}

/// The policy is a hint.
#[rustfmt::skip]
pub fn run(
    letter: char, kind: &str, analyses: bool, handle: Handle, m: i32, count: i32, description: Description,
    values: u64, offsets: u64, columns: u64, factors: Factors, _policy: i32, buffer: u64,
) -> Result {
    const ANEW: i32 = 1;
    let (function, description) = (format!("rocsparse_{letter}csr{kind}0"), description.to_rocsparse()?);
    // SAFETY: these are the functions' parameters, and the program keeps device memory valid.
    handle.enqueue(move |handle| factors.with(|info| unsafe {
        let description = &description;
        match analyses {
            true => call!(ROCSPARSE, [&format!("{function}_analysis")](
                handle, m, count, description.raw, values, offsets, columns, info, ANEW, 0, buffer,
            )),
            false => call!(ROCSPARSE, [&function](handle, m, count, description.raw, values, offsets, columns, info, 0, buffer)),
        }
    }))
}

pub fn zero_pivot(kind: &str, handle: Handle, factors: Factors, position: u64) -> Result {
    let function = format!("rocsparse_csr{kind}0_zero_pivot");
    handle.run_now(move |handle| {
        // SAFETY: these are the function's parameters, and the position is written during this call.
        factors.with(|info| unsafe { call!(ROCSPARSE, [&function](handle, info, position)) })
    })
}
