//! A page that other processes of the user's can map by its number. It needs no descriptor, and ends
//! with the last process that maps it.

use std::sync::atomic::AtomicU64;

use crate::prelude::*;

pub struct SharedPage {
    number: u64,
    address: usize,
}

impl SharedPage {
    pub const WORDS: usize = 512;

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn words(&self) -> &[AtomicU64; Self::WORDS] {
        // SAFETY: the page is mapped while this lives, and any bits are valid.
        unsafe { &*(self.address as *const _) }
    }
}

#[cfg(unix)]
impl SharedPage {
    const BYTES: usize = 8 * Self::WORDS;

    /// It holds zeroes.
    pub fn new() -> Result<Self> {
        // SAFETY: this takes no pointer.
        let number = unsafe { libc::shmget(libc::IPC_PRIVATE, Self::BYTES, 0o600) };
        let page = u64::try_from(number).ok().and_then(Self::open);
        if page.is_none() {
            let error = std::io::Error::last_os_error();
            host::log::error(format_args!(
                "cannot make memory to share with other processes: {error}. \
                 `sysctl kernel.shmmni` sets how many pieces there may be"
            ));
        }
        // SAFETY: the command takes no record. Linux lets others map the page until it is really gone.
        unsafe { libc::shmctl(number, libc::IPC_RMID, std::ptr::null_mut()) };
        page.ok_or(Error::OperatingSystem)
    }

    pub fn open(number: u64) -> Option<Self> {
        // SAFETY: Linux chooses the address. A mapping is never shorter than a page.
        let address = unsafe { libc::shmat(number.try_into().ok()?, std::ptr::null(), 0) } as usize;
        (address != usize::MAX).then(|| Self { number, address })
    }
}

#[cfg(unix)]
impl Drop for SharedPage {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it remains.
        unsafe { libc::shmdt(self.address as *const _) };
    }
}

#[cfg(windows)]
impl SharedPage {
    pub fn new() -> Result<Self> {
        Err(Error::NotSupported)
    }

    pub fn open(_: u64) -> Option<Self> {
        None
    }
}
