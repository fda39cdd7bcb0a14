//! The per-user cache: a file per key, written by atomic rename and checked on every read.
//!
//! It only saves time. Whatever goes wrong with it is a miss. When it outgrows its limit, the files
//! that were used longest ago go first.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::fmt;
use std::fs;
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// The folder's name is the format's version.
const ENTRIES: &str = "v1";

const DEFAULT_LIMIT: u64 = 4 << 30;

/// How often the cache is trimmed while its limit's worth of bytes is written.
const TRIMS: u64 = 64;

/// A file's time is that of its last use, to within this. Most reads then write nothing.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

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

/// The default one keeps nothing.
#[derive(Default)]
pub struct Cache {
    dir: PathBuf,
    /// In bytes.
    limit: u64,
}

impl Cache {
    /// The error says why there is nowhere safe to keep one.
    pub fn open(root: Option<PathBuf>) -> Result<Self, String> {
        let root = root.ok_or("there is no home folder")?;
        let dir = root.join(ENTRIES);
        let checked = os::make_private(&root).and_then(|()| os::make_private(&dir));
        checked.map_err(|error| format!("{}: {error}", root.display()))?;
        Ok(Self { dir, limit: limit_setting() })
    }

    pub fn folder(&self) -> &Path {
        &self.dir
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// How many files it has, and their bytes.
    pub fn usage(&self) -> io::Result<(usize, u64)> {
        let files = self.files()?;
        Ok((files.len(), files.iter().map(|(_, size, _)| size).sum()))
    }

    pub fn trim_to(&self, bytes: u64) -> io::Result<()> {
        let (mut files, mut kept) = (self.files()?, 0);
        files.sort();
        for (_, size, path) in files.iter().rev() {
            kept += size.max(&1);
            if kept > bytes {
                // Another process may be trimming too.
                fs::remove_file(path)
                    .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
            }
        }
        Ok(())
    }

    /// Each file's last use, size and path.
    fn files(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        Ok(fs::read_dir(&self.dir)?.flatten().filter_map(describe).collect())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        (self.limit > 0).then(|| self.dir.join(name))
    }

    pub fn get_bytes(&self, key: Key) -> Option<Vec<u8>> {
        let (mut file, mut bytes) =
            (fs::File::open(self.path(&key.to_string())?).ok()?, Vec::new());
        // Whoever owns a folder further up can put another in the place of ours.
        let metadata = file.metadata().ok().filter(os::is_ours)?;
        file.read_to_end(&mut bytes).ok()?;
        let (contents, checksum) = bytes.split_last_chunk()?;
        let length = (key.checksum(contents) == *checksum).then_some(contents.len())?;
        bytes.truncate(length);
        let age = metadata.modified().ok().and_then(|it| it.elapsed().ok());
        if age.is_none_or(|age| age > USE_RESOLUTION) {
            // On a read-only disk, nothing is trimmed either.
            let _ = file.set_modified(SystemTime::now());
        }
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
    pub(crate) fn write(&self, name: &str, pieces: &[&[u8]]) -> Option<PathBuf> {
        let (dir, path) = (&self.dir, self.path(name)?);
        // Listing the folder is slow, so it is done about once per `step` bytes that anyone writes.
        let (size, step) =
            (pieces.iter().map(|piece| piece.len() as u64).sum(), self.limit / TRIMS);
        let write = || {
            os::check_file_size(size)?;
            if Key::of((name, SystemTime::now())).0 as u64 % step.max(1) < size {
                self.trim_to((self.limit - 2 * step).saturating_sub(size))?;
            }
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.persist(&path)?;
            io::Result::Ok(path)
        };
        let report = |error: &io::Error| {
            host::log::warning(format_args!(
                "cannot write to the cache in {}: {}",
                dir.display(),
                error.kind()
            ))
        };
        // A file that another process has trimmed away meanwhile is no fault.
        write()
            .inspect_err(|error| {
                if error.kind() != io::ErrorKind::NotFound {
                    report(error)
                }
            })
            .ok()
    }
}

fn limit_setting() -> u64 {
    let parse = |text: &str| parse_size::Config::new().with_binary().parse_size(text).ok();
    let setting = host::settings::parsed_setting("ZLUDA_CACHE_SIZE", "a size such as 500M", parse);
    host::settings::or_warn(setting).unwrap_or(DEFAULT_LIMIT)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(root.path().join("cache"))).unwrap();
        let (key, other) = (Key::of(1), Key::of(2));
        let path = |key: Key| cache.dir.join(key.to_string());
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
    fn what_others_can_write_to_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        let open = || Cache::open(Some(root.path().to_owned()));
        assert!(open().is_ok());
        let (cache, key) = (open().unwrap(), Key::of(1));
        cache.put_bytes(key, b"code");
        assert!(cache.get_bytes(key).is_some());
        for path in [&cache.dir.join(key.to_string()), root.path()] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
        }
        assert!(cache.get_bytes(key).is_none());
        assert!(open().is_err_and(|reason| reason.contains("another user")));
    }

    #[test]
    fn it_stays_within_its_limit_and_keeps_what_is_used() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { dir: root.path().to_owned(), limit: 64 << 10 };
        let favourite = Key::of("favourite");
        cache.put_bytes(favourite, b"code");
        for number in 0..200 {
            cache.put_bytes(Key::of(number), &[0; 2048]);
            assert!(cache.usage().unwrap().1 <= cache.limit);
            // Two hours pass.
            for (used, _, path) in cache.files().unwrap() {
                fs::File::open(path).unwrap().set_modified(used - 2 * USE_RESOLUTION).unwrap();
            }
            assert!(cache.get_bytes(favourite).is_some());
        }
        assert!(cache.get_bytes(Key::of(0)).is_none() && cache.get_bytes(Key::of(199)).is_some());
    }
}
