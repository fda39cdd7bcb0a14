//! The C boundary. Generated code uses everything here.

use std::cell::Cell;
use std::ffi::CStr;
pub use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

pub use host::catalog::Version;

pub use crate::abi::{Argument, IntoRaw};
use crate::{Backend, Error, Result};
pub use crate::{property, runtime_version};

/// Calls a twin with the program's arguments. `None` leaves the call to our own function.
pub type Forward = fn(&'static Twin, &[u64]) -> Option<Result>;

/// What a library's module defines as `API`.
pub struct Api {
    pub status: fn(Error, Version) -> i32,
    pub backend: Option<&'static Backend>,
    pub forward: Option<Forward>,
}

/// A ROCm function that has the parameters of one of NVIDIA's.
pub struct Twin {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
}

impl Twin {
    /// For each parameter, how it must be translated. Most need nothing, and have "".
    pub fn roles(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().map(|kind| kind.split_once(':').map_or("", |(_, role)| role))
    }
}

pub enum Support {
    Works,
    NeedsBackend,
    Refused(&'static CStr),
}

pub struct Symbol {
    pub name: &'static str,
    pub support: Support,
    pub twin: Option<Twin>,
}

pub struct Exports {
    pub api: &'static Api,
    pub version: Version,
    pub symbols: &'static [Symbol],
}

thread_local! {
    static RUNNING: Cell<&'static str> = const { Cell::new("a graph's library call") };
}

/// The symbol that this thread is in.
pub fn running() -> &'static str {
    RUNNING.get()
}

/// Stops a panic.
pub(crate) fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| {
        let name = running();
        host::log::error(format_args!(
            "{name} failed because of a fault in zluda; please report it"
        ));
        Err(Error::Internal)
    })
}

impl Exports {
    fn enter<T>(&self, index: usize, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let name = self.symbols[index].name;
        let outer = RUNNING.replace(name);
        let result = guard(body);
        RUNNING.set(outer);
        match &result {
            Ok(_) => host::log::debug(name),
            Err(error) => host::log::info(format_args!("{name} failed: {error:?}")),
        }
        result
    }

    /// Runs a function that returns a status.
    #[inline(never)]
    pub fn call(&self, index: usize, body: &dyn Fn() -> Result) -> i32 {
        self.enter(index, body).map_or_else(|error| (self.api.status)(error, self.version), |()| 0)
    }

    /// Runs a function that has no way to fail.
    pub fn value<T: Default>(&self, index: usize, body: impl FnOnce() -> Result<T>) -> T {
        self.enter(index, body).unwrap_or_default()
    }

    #[inline(never)]
    pub fn refuse(&self, index: usize) -> i32 {
        self.call(index, &|| self.no_backend(index))
    }

    #[inline(never)]
    pub fn forward(&'static self, index: usize, words: &[u64]) -> Option<Result> {
        self.api.forward?(self.symbols[index].twin.as_ref()?, words)
    }

    /// Says why the symbol does not work.
    #[inline(never)]
    pub fn no_backend(&self, index: usize) -> Result {
        let symbol = &self.symbols[index];
        let reason = self.reason(symbol).unwrap_or(c"ROCm's library is too old to have it");
        let reason = reason.to_string_lossy();
        host::log::error(format_args!("not supported: {}, because {reason}", symbol.name));
        Err(Error::NotSupported)
    }

    fn reason(&self, symbol: &Symbol) -> Option<&'static CStr> {
        match symbol.support {
            Support::Works => None,
            Support::NeedsBackend => self.api.backend?.absence(),
            Support::Refused(reason) => Some(reason),
        }
    }

    /// Serves `zludaRefusal`: why a symbol does not work here, or null if it does.
    ///
    /// # Safety
    /// `name` must be null or a C string.
    pub unsafe fn refusal(&self, name: *const c_char) -> *const c_char {
        let reason = guard(|| {
            // SAFETY: the caller's promise.
            let name: &CStr = unsafe { Argument::from_raw(name.cast_mut()) }?;
            let symbol = self.symbols.iter().find(|s| s.name.as_bytes() == name.to_bytes());
            symbol.map(|symbol| self.reason(symbol)).ok_or(Error::InvalidValue)
        });
        reason
            .unwrap_or(Some(c"the library has no such function"))
            .map_or(ptr::null(), CStr::as_ptr)
    }
}
