//! What the exported functions do around each call, and what they say when they refuse one.

use std::ffi::{CStr, c_char};

use library_types::cuda::{MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL, libraryPropertyType};
use wildmatch::WildMatch;

use crate::running::{self, RUNNING, Running};
use crate::{Error, Out, Result, Version, cuda};

/// How far a symbol works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Implemented,
    /// It checks and perhaps stores a hint, which nothing then uses.
    NoEffect,
    /// It goes straight to ROCm's function, or to our own if that is absent.
    Forwarded,
    NeedsRocm,
    Refused(&'static CStr),
}

/// What [`bindings!`](crate::bindings!) records of a library, for all its releases.
pub struct Table {
    pub bound: &'static [(&'static str, Support)],
    /// Patterns, in which `*` is any text, and why the unbound symbols that match are refused.
    pub refused: &'static [(&'static str, &'static CStr)],
    /// Why ROCm's library cannot be used.
    pub rocm_absence: fn() -> Option<&'static CStr>,
}

impl Table {
    /// `is_documented` says whether the release's headers declare the symbol. If they do not, it may
    /// have other parameters than in the release for which it is bound.
    pub fn support(&self, symbol: &str, is_documented: bool) -> Support {
        if let Some(&(_, support)) = self.bound.iter().find(|row| row.0 == symbol && is_documented)
        {
            return support;
        }
        let row = self.refused.iter().find(|row| WildMatch::new(row.0).matches(symbol));
        Support::Refused(match row {
            Some(&(_, reason)) => reason,
            None if is_documented => c"it is not implemented",
            None => c"NVIDIA does not document it",
        })
    }
}

/// One library at one major release. Each crate in libs/exports has one.
pub struct Release {
    pub table: &'static Table,
    pub version: Version,
    /// All that it exports, and whether NVIDIA's headers declare each.
    pub symbols: &'static [(&'static str, bool)],
}

impl Release {
    /// Runs the body of an exported function.
    pub fn run<T>(&self, symbol: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = RUNNING.replace(Running { symbol, version: self.version });
        let result = ffi::guard(symbol, body).unwrap_or_else(|panic| Err(panic.into()));
        RUNNING.set(outer);
        match &result {
            Ok(_) => host::log::debug(symbol),
            Err(error) => host::log::info(format_args!("{symbol} failed: {error:?}")),
        }
        result
    }

    /// As `run`, compiled once for the hundreds of functions that return only a status.
    #[inline(never)]
    pub fn call(&self, symbol: &'static str, body: &dyn Fn() -> Result) -> Result {
        self.run(symbol, body)
    }

    /// Serves a symbol that nothing is bound to.
    #[inline(never)]
    pub fn refuse(&self, symbol: &'static str) -> Result {
        self.call(symbol, &|| self.explain_refusal())
    }

    /// Says why the running function does not work.
    #[inline(never)]
    pub fn explain_refusal(&self) -> Result {
        let symbol = running::symbol();
        let reason = self.refusal(symbol).unwrap_or(c"ROCm's library is too old to have it");
        host::log::error(format_args!(
            "not supported: {symbol}, because {}",
            reason.to_string_lossy()
        ));
        Err(Error::NotSupported)
    }

    fn refusal(&self, symbol: &str) -> Option<&'static CStr> {
        let Some(&(_, is_documented)) = self.symbols.iter().find(|row| row.0 == symbol) else {
            return Some(NO_SUCH_FUNCTION);
        };
        match self.table.support(symbol, is_documented) {
            Support::Implemented | Support::NoEffect | Support::Forwarded => None,
            Support::NeedsRocm => (self.table.rocm_absence)(),
            Support::Refused(reason) => Some(reason),
        }
    }

    /// Serves `zludaRefusal`: why a symbol does not work here, or null if it does.
    pub fn ask_refusal(&self, symbol: Text) -> *const c_char {
        let ask = || symbol.to_str().map(|symbol| self.refusal(symbol));
        let reason = ffi::guard("zludaRefusal", ask).unwrap_or_else(|panic| Err(panic.into()));
        reason.unwrap_or(Some(NO_SUCH_FUNCTION)).map_or(std::ptr::null(), CStr::as_ptr)
    }
}

const NO_SUCH_FUNCTION: &CStr = c"the library has no such function";

pub type Text<'call> = ffi::Text<'call, Error>;

/// Serves each library's `GetProperty`.
pub fn property(which: libraryPropertyType, out: Out<i32>) -> Result {
    let [major, minor, patch] = running::version();
    let number = match which {
        MAJOR_VERSION => major,
        MINOR_VERSION => minor,
        PATCH_LEVEL => patch,
        _ => return Err(Error::InvalidValue),
    };
    out.set(number as i32)
}

/// The release as one number, in which a major release counts this much.
pub fn version_number(major_unit: u32) -> u32 {
    let [major, minor, patch] = running::version();
    major * major_unit + minor * 100 + patch
}

/// Serves each library's `GetCudartVersion`. We use no cudart, so this is the release of the driver.
pub fn runtime_version() -> usize {
    let mut version = 0;
    // SAFETY: the result has room.
    let _ = cuda().map(|cuda| unsafe { cuda.cuDriverGetVersion(&mut version) });
    version as usize
}
