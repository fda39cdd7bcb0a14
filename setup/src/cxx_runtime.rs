//! Gives an environment's libraries a C++ runtime of their own.
//!
//! A C++ program has loaded the system's libstdc++ long before it loads ROCm. The loader keeps one
//! library per name, and conda-forge's HIP needs a newer one than most systems have. Under another
//! name, its own copy loads beside the program's.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::relocate::{replace, rewrite};

/// They have one length, so that nothing in a file moves.
const SHARED_NAME: &str = "libstdc++.so.6";
pub const PRIVATE_NAME: &str = "librocm++.so.6";

pub fn make_private(libraries: &Path) -> Result<()> {
    let [old, new] = [SHARED_NAME, PRIVATE_NAME].map(|name| format!("{name}\0"));
    for entry in fs::read_dir(libraries)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().contains(".so") {
            rewrite(&entry.path(), |bytes| replace(&bytes, old.as_bytes(), new.as_bytes()))?;
        }
    }
    Ok(fs::rename(libraries.join(SHARED_NAME), libraries.join(PRIVATE_NAME))?)
}
