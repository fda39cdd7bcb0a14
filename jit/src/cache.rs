//! The per-user cache: a file per key, written by atomic rename and checked on every read.
//!
//! It only saves time. Whatever goes wrong with it is a miss.

use std::fmt;
use std::fs::{self, DirBuilder};
use std::hash::Hash;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// The folder's name is the format's version.
const ENTRIES: &str = "v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u128);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        value.hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// It covers the key too, so that a file under the wrong name is a miss.
    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        Self::of((self, contents)).0.to_le_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

pub struct Cache {
    /// `None` when there is nowhere safe to keep one.
    dir: Option<PathBuf>,
}

impl Cache {
    pub fn open(root: Option<PathBuf>) -> Self {
        let dir = root.ok_or_else(|| "there is no home folder".to_owned()).and_then(|root| {
            let dir = root.join(ENTRIES);
            let checked = make_private(&root).and_then(|()| make_private(&dir));
            checked.map(|()| dir).map_err(|error| format!("{}: {error}", root.display()))
        });
        if let Err(reason) = &dir {
            messages::warning(format_args!(
                "compiled kernels will not be cached ({reason}); set ZLUDA_CACHE_DIR"
            ));
        }
        Self { dir: dir.ok() }
    }

    pub fn get_bytes(&self, key: Key) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.dir.as_ref()?.join(key.to_string())).ok()?;
        let (contents, checksum) = bytes.split_last_chunk()?;
        let length = (key.checksum(contents) == *checksum).then_some(contents.len())?;
        bytes.truncate(length);
        Some(bytes)
    }

    pub fn put_bytes(&self, key: Key, contents: &[u8]) {
        self.write(&key.to_string(), &[contents, &key.checksum(contents)]);
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        postcard::from_bytes(&self.get_bytes(key)?).ok()
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        if let Ok(bytes) = postcard::to_stdvec(value) {
            self.put_bytes(key, &bytes);
        }
    }

    /// Writes a file as it is, and returns its path.
    pub fn write(&self, name: &str, pieces: &[&[u8]]) -> Option<PathBuf> {
        let dir = self.dir.as_ref()?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.persist(dir.join(name))?;
            io::Result::Ok(dir.join(name))
        };
        let report = |error: &io::Error| {
            messages::warning(format_args!(
                "cannot write to the cache in {}: {}",
                dir.display(),
                error.kind()
            ))
        };
        write().inspect_err(report).ok()
    }
}

/// Whoever can write here chooses the code that we run.
fn make_private(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let metadata = fs::metadata(dir)?;
    // SAFETY: these have no preconditions.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    // Many systems give each user a group of the same number, and make files writable by it.
    let others = if metadata.gid() == group && group == user { 0o002 } else { 0o022 };
    if metadata.uid() != user || metadata.mode() & others != 0 {
        return Err(io::Error::other("another user can write to it"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(root.path().join("cache")));
        let (key, other) = (Key::of(1), Key::of(2));
        let path = |key: Key| cache.dir.as_ref().unwrap().join(key.to_string());
        cache.put_bytes(key, b"code");
        assert_eq!(cache.get_bytes(key).unwrap(), b"code");

        let whole = fs::read(path(key)).unwrap();
        fs::write(path(other), &whole).unwrap();
        assert_eq!(cache.get_bytes(other), None);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(path(key), damaged).unwrap();
                assert_eq!(cache.get_bytes(key), None);
            }
        }
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        let open = || Cache::open(Some(root.path().to_owned()));
        open().put_bytes(Key::of(1), b"code");
        assert!(open().get_bytes(Key::of(1)).is_some());
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o777)).unwrap();
        assert!(open().get_bytes(Key::of(1)).is_none());
    }
}
