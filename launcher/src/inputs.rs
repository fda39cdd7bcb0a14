//! The files that may hold GPU code, among the paths that a user names.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fatbin::{Format, MAX_CONTENTS};
use jit::Image;
use walkdir::{DirEntry, WalkDir};

/// Each file once, however many links lead to it, in a stable order. In folders, only binaries and
/// `.ptx` files count, packed or not. A path that cannot be searched is returned too: opening it
/// will say why.
pub fn find(paths: &[PathBuf]) -> Vec<PathBuf> {
    // A folder is met by its own name before a link to it, such as conda's `python3.1`.
    let order = |entry: &DirEntry| {
        (entry.path_is_symlink() && entry.path().is_dir(), entry.file_name().to_owned())
    };
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut is_new = |path: &Path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()));
    for path in paths {
        let mut entries = WalkDir::new(path).follow_links(true).sort_by_key(order).into_iter();
        while let Some(entry) = entries.next() {
            let wanted = match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if !is_new(entry.path()) {
                        entries.skip_current_dir();
                    }
                    None
                }
                Ok(entry) if entry.depth() == 0 => Some(entry.into_path()),
                Ok(entry) => (entry.file_type().is_file() && may_hold_code(entry.path()))
                    .then(|| entry.into_path()),
                // Environments are full of dangling links and loops.
                Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => {
                    None
                }
                Err(error) => error.path().map(Path::to_owned),
            };
            found.extend(wanted.filter(|path| is_new(path)));
        }
    }
    found
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn may_hold_code(path: &Path) -> bool {
    let (Ok(file), mut start) = (File::open(path), Vec::new()) else { return true };
    let is_packed = has_extension(path, "zst");
    let is_unreadable = if is_packed {
        // Its name tells whether a damaged one matters.
        let _ = zstd::Decoder::new(file).and_then(|it| it.take(4).read_to_end(&mut start));
        false
    } else {
        file.take(4).read_to_end(&mut start).is_err()
    };
    is_unreadable
        || matches!(Format::of(&start), Format::Fatbin | Format::Elf | Format::Host)
        || has_extension(&if is_packed { path.with_extension("") } else { path.into() }, "ptx")
}

/// A file's bytes. Libraries run to gigabytes, so they are mapped. A `.zst` file is unpacked.
pub struct Contents(Box<dyn AsRef<[u8]> + Sync>);

impl Contents {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        if has_extension(path, "zst") {
            let mut bytes = Vec::new();
            zstd::Decoder::new(file)?.take(MAX_CONTENTS + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_CONTENTS, "it unpacks to over {MAX_CONTENTS} bytes");
            return Ok(Self(Box::new(bytes)));
        }
        // SAFETY: a file that shrinks meanwhile ends this tool with a signal, and nothing worse.
        Ok(Self(match unsafe { memmap2::Mmap::map(&file) } {
            Ok(mapping) => Box::new(mapping),
            Err(_) => {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                Box::new(bytes)
            }
        }))
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.0).as_ref()
    }

    /// The modules that a program would load from it; none if it is a binary without GPU code.
    pub fn modules(&self, name: &str) -> Result<Vec<Image<'_>>> {
        let bytes = self.bytes();
        let image = match Format::of(bytes) {
            Format::Text | Format::Fatbin if fatbin::scan(bytes).next().is_some() => {
                Image::from_fatbins_in(bytes)?
            }
            Format::Text => {
                let image = Image::from_bytes(bytes)?.named(name);
                let is_ptx =
                    image.sources(0)?.iter().any(|source| source.text.contains(".version"));
                ensure!(is_ptx, "it is not PTX, a fatbin, or an ELF, PE or archive file");
                image
            }
            _ => Image::from_bytes(bytes)?,
        };
        // nvcc gives a file without kernels an empty fatbin.
        Ok(image.modules().into_iter().filter(|module| !module.is_empty()).collect())
    }
}
