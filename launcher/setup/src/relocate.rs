//! Packages hold the path they were built in; conda's rule is to write the real one over it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use memchr::memmem;
use rattler_conda_types::package::{FileMode, PathsJson};

/// Finishes the package just unpacked in `staging`, which will be renamed to `prefix`.
pub fn package(staging: &Path, prefix: &Path) -> Result<()> {
    for entry in PathsJson::from_package_directory_with_deprecated_fallback(staging)?.paths {
        let path = staging.join(&entry.relative_path);
        let Some(placeholder) = entry.prefix_placeholder.filter(|_| !path.is_symlink()) else {
            continue;
        };
        let (old, new) = (placeholder.placeholder.as_bytes(), prefix.as_os_str().as_bytes());
        match placeholder.file_mode {
            FileMode::Text => rewrite(&path, |bytes| replace(&bytes, old, new))?,
            FileMode::Binary => {
                ensure!(
                    new.len() <= old.len(),
                    "{} is too long a path to install in",
                    prefix.display()
                );
                rewrite(&path, |bytes| replace_in_c_strings(bytes, old, new))?;
            }
        }
    }
    Ok(fs::remove_dir_all(staging.join("info"))?)
}

pub fn rewrite(path: &Path, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Result<()> {
    let (bytes, permissions) = (fs::read(path)?, fs::metadata(path)?.permissions());
    // The file may be read-only.
    fs::remove_file(path)?;
    fs::write(path, change(bytes))?;
    Ok(fs::set_permissions(path, permissions)?)
}

pub fn replace(mut text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    while let Some(at) = memmem::find(text, old) {
        result.extend_from_slice(&text[..at]);
        result.extend_from_slice(new);
        text = &text[at + old.len()..];
    }
    result.extend_from_slice(text);
    result
}

/// Pads each shortened string with NULs, so that nothing after it moves.
fn replace_in_c_strings(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut from = 0;
    while let Some(start) = memmem::find(&bytes[from..], old).map(|at| from + at) {
        from = memchr::memchr(0, &bytes[start..]).map_or(bytes.len(), |at| start + at);
        let mut string = replace(&bytes[start..from], old, new);
        string.resize(from - start, 0);
        bytes[start..from].copy_from_slice(&string);
    }
    bytes
}

#[cfg(test)]
mod tests {
    #[test]
    fn binaries_keep_their_layout() {
        let after =
            super::replace_in_c_strings(b"a\0/build/x:/build/y\0/build".to_vec(), b"/build", b"/p");
        assert_eq!(after, b"a\0/p/x:/p/y\0\0\0\0\0\0\0\0\0/p\0\0\0\0");
    }
}
