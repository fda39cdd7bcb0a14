//! The tracer: a `libcuda.so.1` that passes every call to a real driver, ours or NVIDIA's.
//!
//! `exports` and `tables` intercept the public and the private functions. Each call is written to
//! the `log`, with its arguments decoded by `show`. `modules` saves the PTX that is loaded, and
//! `launches` times each launch through `timing` and captures those that the user asked for.
//!
//! The tracer must not change what the program does: its own failures are notes in the log.

mod call;
mod exports;
mod launches;
mod log;
mod modules;
mod show;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod tables;
mod timing;

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use cuda_base::loader::Cuda;
use parking_lot::Mutex;
use regex_lite::Regex;
use replay::Store;

struct Tracer {
    cuda: Cuda,
    store: Store,
    log: log::Log,
    /// The names of the kernels to capture.
    capture: Option<Regex>,
    modules: Mutex<modules::Modules>,
    timings: Mutex<timing::Timings>,
}

static TRACER: OnceLock<Option<Tracer>> = OnceLock::new();

/// `None` if it could not start, which the user has been told.
fn tracer() -> Option<&'static Tracer> {
    let report = |error: &anyhow::Error| host::log::error(format_args!("cannot trace: {error:#}"));
    TRACER.get_or_init(|| Tracer::start().inspect_err(report).ok()).as_ref()
}

impl Tracer {
    fn start() -> Result<Self> {
        let driver =
            host::settings::setting("ZLUDA_TRACE_DRIVER").map(PathBuf::from).or_else(|| {
                host::paths::companion(if cfg!(windows) { "../nvcuda.dll" } else { "libcuda.so" })
            });
        let driver = driver.context("set ZLUDA_TRACE_DRIVER to the full path of a libcuda.so.1")?;
        // SAFETY: the user says that this is a CUDA driver.
        let cuda = unsafe { Cuda::load(&driver) }?;
        anyhow::ensure!(
            !exports::is_ours(&cuda),
            "{} is the tracer; ZLUDA_TRACE_DRIVER needs a driver's full path",
            driver.display()
        );
        let pattern = host::settings::setting("ZLUDA_TRACE_CAPTURE")
            .map(|pattern| Regex::new(&pattern.to_string_lossy()));
        let capture = pattern.transpose().context("ZLUDA_TRACE_CAPTURE")?;

        let program = std::env::current_exe()
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        let root = host::settings::path_setting("ZLUDA_TRACE_DIR")
            .map_or_else(|| std::path::absolute("zluda-trace"), Ok)?;
        let folder = root.join(format!("{}-{}", program.unwrap_or_default(), std::process::id()));
        let log = std::fs::create_dir_all(&folder)
            .and_then(|()| log::Log::create(&folder.join("calls.log"), &driver));
        let log = log.with_context(|| format!("cannot write to {}", folder.display()))?;
        let timings = Mutex::new(timing::Timings::create(&folder)?);
        host::log::info(format_args!("tracing {} into {}", driver.display(), folder.display()));
        Ok(Self { cuda, store: Store(folder), log, capture, modules: Mutex::default(), timings })
    }
}
