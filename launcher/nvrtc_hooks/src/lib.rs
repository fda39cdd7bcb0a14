//! NVRTC, nvJitLink and ptxas work without an NVIDIA GPU, but programs ask them for cubins, which
//! we cannot run. Here a "cubin" becomes a fatbin of PTX, which any driver loads in a cubin's place.
//!
//! The program keeps its own copy of each library, of whatever version: a few of its functions are
//! replaced by [`hooks`], which do their work with the [`Original`] ones. ptxas is replaced whole.

mod nvjitlink;
mod nvrtc;

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Arc;

use parking_lot::Mutex;
use ptx::Source;

/// Every function here takes up to five integers or pointers, and returns a status.
type Arguments = [usize; 5];
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> c_int;

/// An error holds the library's status.
type Result<T = ()> = std::result::Result<T, c_int>;

/// Its safety conditions are those of the function that it replaces.
type Hook = unsafe fn(&Original, Arguments) -> Result;

/// Both libraries use it for a bad argument.
const INVALID_INPUT: c_int = 3;

/// How the files' names begin, in lower case.
const LIBRARIES: [&str; 2] =
    if cfg!(windows) { ["nvrtc64_", "nvjitlink_"] } else { ["libnvrtc.", "libnvjitlink."] };

macro_rules! hooks {
    ($($index:literal $name:literal => $hook:path,)*) => {
        const HOOKS: &[(&str, Hook)] = &[$(($name, $hook)),*];

        /// A hook must know which copy of a library it stands in, and only its address can say.
        const fn entries<const COPY: usize>() -> [Function; HOOKS.len()] {
            [$(entry::<COPY, $index>),*]
        }
    };
}

hooks! {
    0 "nvrtcCompileProgram" => nvrtc::compile,
    1 "nvrtcGetCUBINSize" => nvrtc::cubin_size,
    2 "nvrtcGetCUBIN" => nvrtc::cubin,
    3 "nvJitLinkCreate" => nvjitlink::create,
    4 "nvJitLinkDestroy" => nvjitlink::destroy,
    5 "nvJitLinkAddData" => nvjitlink::add_data,
    6 "nvJitLinkAddFile" => nvjitlink::add_file,
    7 "nvJitLinkComplete" => nvjitlink::complete,
    8 "nvJitLinkGetLinkedCubinSize" => nvjitlink::cubin_size,
    9 "nvJitLinkGetLinkedCubin" => nvjitlink::cubin,
    10 "nvJitLinkGetErrorLogSize" => nvjitlink::error_log_size,
    11 "nvJitLinkGetErrorLog" => nvjitlink::error_log,
}

macro_rules! copies {
    ($($digit:literal)*) => { copies!(@rows [$($digit)*] $($digit)*) };
    (@rows $lows:tt $($high:literal)*) => { [$(copies!(@row $high $lows)),*].as_flattened() };
    (@row $high:literal [$($low:literal)*]) => { [$(entries::<{ $high * 10 + $low }>()),*] };
}
const ENTRIES: &[[Function; HOOKS.len()]] = copies!(0 1 2 3 4 5 6 7 8 9);

/// Each library's file with a release's suffix, and the functions that it had when it was last loaded.
///
/// nvJitLink has an alias of each function for each release, and one alias may call another. Each
/// release counts as a copy, so that a hook passes a call on to the very function that it replaced.
static COPIES: Mutex<Vec<(String, Arc<Original>)>> = Mutex::new(Vec::new());

/// The addresses of one copy's functions, by their plain names.
struct Original(HashMap<String, usize>);

pub fn has_hooks(file_name: &str) -> bool {
    LIBRARIES.iter().any(|start| file_name.to_ascii_lowercase().starts_with(start))
}

/// Takes the names and addresses of the functions of the library at `path`, which is being loaded.
/// Returns the address that should replace each, if any. A later call for the same path gives the same
/// hooks, and they then call the later addresses.
///
/// # Safety
/// Each address must be that of the library's function of that name, since the hooks will call it.
pub unsafe fn hooks(path: &str, functions: &[(&str, usize)]) -> Option<Vec<Option<usize>>> {
    let copies = &mut *COPIES.lock();
    let mut copy_for = |release: &str| {
        let mut by_name = functions.to_vec();
        // A function that this release lacks is taken from the newest, which sorts last.
        by_name.sort_by_key(|&(name, _)| (parts(name).1 == release, name.len(), name));
        let original = by_name.iter().map(|&(name, address)| (parts(name).0.to_owned(), address));
        let (key, original) = (format!("{path} {release}"), Arc::new(Original(original.collect())));
        let copy = copies.iter().position(|(known, _)| *known == key).unwrap_or(copies.len());
        let entries = ENTRIES.get(copy)?;
        copies.splice(copy..copies.len().min(copy + 1), [(key, original)]);
        Some(entries)
    };
    let hook = |&(name, _): &(&str, usize)| {
        let (plain, release) = parts(name);
        match HOOKS.iter().position(|(hooked, _)| *hooked == plain) {
            Some(index) => Some(Some(copy_for(release)?[index] as usize)),
            None => Some(None),
        }
    };
    functions.iter().map(hook).collect()
}

/// `__nvJitLinkCreate_12_8` is `nvJitLinkCreate`, of the release `12_8`.
fn parts(symbol: &str) -> (&str, &str) {
    let symbol = symbol.trim_start_matches('_');
    symbol.split_once('_').unwrap_or((symbol, ""))
}

thread_local! {
    /// A library's calls to its own functions come to the hooks too.
    static IN_HOOK: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" fn entry<const COPY: usize, const HOOK: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
) -> c_int {
    // SAFETY: the program keeps the contract of the function that this replaces.
    unsafe { dispatch(COPY, HOOKS[HOOK], [a, b, c, d, e]) }
}

#[inline(never)]
unsafe fn dispatch(copy: usize, (name, hook): (&str, Hook), arguments: Arguments) -> c_int {
    let (original, is_nested) = (COPIES.lock()[copy].1.clone(), IN_HOOK.replace(true));
    // SAFETY: the caller's promise.
    let result = ffi::guard(name, || unsafe {
        if is_nested { original.call(name, &arguments) } else { hook(&original, arguments) }
    });
    IN_HOOK.set(is_nested);
    result
        .inspect_err(|panicked| host::log::error(panicked))
        .unwrap_or(Err(INVALID_INPUT))
        .err()
        .unwrap_or(0)
}

impl Original {
    /// # Safety
    /// The arguments must suit the function.
    unsafe fn call(&self, name: &str, arguments: &[usize]) -> Result {
        let [a, b, c, d, e] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        let address = *self.0.get(name).ok_or(INVALID_INPUT)?;
        // SAFETY: the caller's promise. A C function ignores arguments that it does not take.
        match unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d, e) } {
            0 => Ok(()),
            status => Err(status),
        }
    }

    /// The text that the pair of functions `NAMESize` and `NAME` give.
    ///
    /// # Safety
    /// `handle` must be null or live.
    unsafe fn text(&self, name: &str, handle: usize) -> Result<String> {
        let mut size = 0usize;
        // SAFETY: the caller's promise, and each result has room.
        let bytes = unsafe {
            self.call(&format!("{name}Size"), &[handle, (&raw mut size).addr()])?;
            let mut bytes = vec![0u8; size + 1];
            self.call(name, &[handle, bytes.as_mut_ptr().addr()]).map(|()| bytes)?
        };
        Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
    }
}

/// What stands in for a cubin.
pub fn image(sources: &[Source]) -> Vec<u8> {
    let mut image = jit::pack(sources);
    // Some callers take the last byte for a NUL, and drop it.
    image.extend([0; 8]);
    image
}

/// # Safety
/// `list` must be null or hold `count` pointers, each null or to a C string.
unsafe fn options(count: usize, list: usize) -> Result<Vec<CString>> {
    let option = |index| {
        // SAFETY: the caller's promise.
        let text = unsafe { (list as *const *const c_char).add(index).read().as_ref() }?;
        // SAFETY: the caller's promise covers the strings too.
        Some(unsafe { CStr::from_ptr(text) }.to_owned())
    };
    let indices = 0..usize::try_from(count as c_int).map_err(|_| INVALID_INPUT)?;
    indices
        .map(|index| (list != 0).then(|| option(index))?)
        .collect::<Option<_>>()
        .ok_or(INVALID_INPUT)
}

fn pointers(options: &[CString]) -> Vec<*const c_char> {
    options.iter().map(|option| option.as_ptr()).collect()
}

/// # Safety
/// `out` must be null or have room.
unsafe fn store(out: usize, bytes: &[u8]) -> Result {
    let out = std::ptr::NonNull::new(out as *mut u8).ok_or(INVALID_INPUT)?;
    // SAFETY: the caller's promise.
    unsafe { out.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
