//! Whoever can write to the cache chooses the code that we run.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

pub fn is_ours(file: &Metadata) -> bool {
    // SAFETY: these have no preconditions.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    // Many systems give each user a group of the same number, and make files writable by it.
    let others = if file.gid() == group && group == user { 0o002 } else { 0o022 };
    file.uid() == user && file.mode() & others == 0
}

pub fn make_private(dir: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    if !is_ours(&fs::metadata(dir)?) {
        return Err(io::Error::other("another user can write to it"));
    }
    Ok(())
}

/// Writing past `ulimit -f` would end the program with a signal.
pub fn check_file_size(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the result has room.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes > limit.rlim_cur { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}
