//! The cache inherits the access rights of the folder above, by default the user's own.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

pub fn is_ours(_: &Metadata) -> bool {
    true
}

pub fn make_private(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)
}

pub fn check_file_size(_: u64) -> io::Result<()> {
    Ok(())
}
