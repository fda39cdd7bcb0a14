//! Our other files, which are beside this program.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const DRIVER: &str = "libcuda.so.1";
pub const AUDIT: &str = "libzluda_audit.so";

pub fn file(name: &str) -> Result<PathBuf> {
    rocm::companion(name)
        .with_context(|| format!("{name} is not beside this program; `cargo xtask` builds it"))
}

pub fn folder() -> Result<PathBuf> {
    let mut driver = file(DRIVER)?;
    driver.pop();
    Ok(driver)
}
