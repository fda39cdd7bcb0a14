//! Finding the modules in a package's files.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fatbin::Format;
use jit::Image;
use memmap2::Mmap;

pub struct PackageFile {
    pub path: PathBuf,
    bytes: Mmap,
}

impl PackageFile {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: nothing writes to an installed package.
        Ok(Self { path: path.to_owned(), bytes: unsafe { Mmap::map(&File::open(path)?) }? })
    }

    /// The package's binaries, fatbins and PTX files.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let file = Self::open(entry.path())?;
                let is_ptx = file.path.extension().is_some_and(|extension| extension == "ptx");
                files.extend((is_ptx || Format::of(&file.bytes) != Format::Text).then_some(file));
            }
        }
        Ok(files)
    }

    pub fn modules(&self) -> Result<Vec<Image<'_>>> {
        Ok(Image::from_bytes(&self.bytes)?.named(&self.path.to_string_lossy()).modules())
    }
}
