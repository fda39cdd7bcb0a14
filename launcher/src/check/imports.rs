//! The CUDA functions that a binary imports and we lack. Our libraries are asked, so there is no
//! second list to keep.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use anyhow::Result;
use fatbin::Imports;
use host::catalog::LIBRARIES;
use libloading::Library;

use super::report::MissingFunction;
use crate::installation::{self, DRIVER};

/// Imports that begin like the driver's and belong to other libraries.
const NOT_THE_DRIVERS: [&str; 3] = ["cuFile", "cuObj", "cuDSS"];

pub struct Providers {
    driver: Library,
    libraries: Vec<(&'static host::catalog::Library, Library)>,
}

impl Providers {
    pub fn load() -> Result<Self> {
        // SAFETY: the libraries are our own, and do nothing until they are called.
        let load = |name| anyhow::Ok(unsafe { Library::new(installation::file(name)?) }?);
        let libraries = LIBRARIES.iter().map(|row| Ok((row, load(row.soname())?)));
        Ok(Self { driver: load(DRIVER)?, libraries: libraries.collect::<Result<_>>()? })
    }

    pub fn replaces(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libcuda.so") || host::catalog::find(&name).is_some()
    }

    pub fn missing(&self, imports: &Imports) -> Vec<MissingFunction> {
        let lacking = |name: &String| {
            Some(MissingFunction {
                reason: self.refusal(name, &imports.files)?,
                name: name.clone(),
            })
        };
        imports.functions.iter().filter_map(lacking).collect()
    }

    /// `files` are the libraries that the binary links with, which decide the release.
    fn refusal(&self, name: &str, files: &BTreeSet<String>) -> Option<String> {
        // The runtime's functions are thin over the driver's newest of the same name.
        if let Some(rest) = after_prefix(name, "cuda") {
            let ask = |revision| ask(&self.driver, &format!("cu{rest}{revision}"));
            return ["_v3", "_v2", ""].into_iter().find_map(ask).flatten();
        }
        let is_drivers = after_prefix(name, "cu").is_some()
            && !NOT_THE_DRIVERS.iter().any(|it| name.starts_with(it));
        let family =
            self.libraries.iter().filter(|(row, _)| after_prefix(name, row.prefix).is_some());
        if !is_drivers && family.clone().next().is_none() {
            return None;
        }
        // A file that links with no release takes the functions of whichever is loaded.
        let is_linked = |row: &host::catalog::Library| {
            files.iter().any(|it| row.answers_to(it))
                || !files.iter().any(|it| it.to_lowercase().contains(&row.prefix.to_lowercase()))
        };
        let linked = family.filter(|(row, _)| is_linked(row));
        let mut providers = linked.map(|(_, library)| library).chain([&self.driver]);
        let answer = providers.find_map(|library| ask(library, name));
        answer.unwrap_or_else(|| {
            Some("this zluda lacks it, or its release of the library".to_owned())
        })
    }
}

/// NVIDIA's names go on with a capital.
fn after_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// `None` if the library does not export the function, and else why it refuses it, if it does.
fn ask(library: &Library, function: &str) -> Option<Option<String>> {
    let function = CString::new(function).ok()?;
    // SAFETY: each of our libraries has this export, which returns null or a lasting C string.
    unsafe {
        library.get::<usize>(function.as_bytes_with_nul()).ok()?;
        let refusal =
            library.get::<unsafe extern "C" fn(*const c_char) -> *const c_char>(b"zludaRefusal");
        let reason = refusal.ok()?(function.as_ptr());
        Some((!reason.is_null()).then(|| {
            format!("not supported, because {}", CStr::from_ptr(reason).to_string_lossy())
        }))
    }
}
