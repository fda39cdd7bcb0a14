//! Descriptors that we keep open inside someone else's process.
//!
//! A program may close every descriptor that it does not know, as a daemon does. The next files that
//! it opens then get our numbers, and we must neither use nor close them.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

/// A file or socket that is checked to be still ours before each use.
pub struct Kept {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Kept {
    pub fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        // New files get the lowest free number. So the program is unlikely to get one up here in the
        // moment between our check and our use.
        const OUT_OF_THE_WAY: i32 = 512;
        let low = File::from(descriptor.into());
        // SAFETY: the descriptor is open, and nothing else owns its copy.
        let file = unsafe {
            match libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, OUT_OF_THE_WAY) {
                -1 => low,
                high => File::from_raw_fd(high),
            }
        };
        Ok(Self { identity: identity(&file)?, file: ManuallyDrop::new(file) })
    }

    /// Fails if the program has closed the descriptor.
    pub fn get(&self) -> io::Result<&File> {
        match identity(&self.file) {
            Ok(found) if found == self.identity => Ok(&self.file),
            _ => Err(io::Error::other("the program has closed our descriptor")),
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_the_program_took_over_is_left_alone() {
        let kept = Kept::new(tempfile::tempfile().unwrap()).unwrap();
        let (number, other) = (kept.get().unwrap().as_raw_fd(), tempfile::tempfile().unwrap());
        // SAFETY: the number is `kept`'s, which is made to notice.
        let theirs = unsafe { File::from_raw_fd(libc::dup2(other.as_raw_fd(), number)) };
        assert!(kept.get().is_err());
        drop(kept);
        assert_eq!(identity(&theirs).unwrap(), identity(&other).unwrap());
    }
}
