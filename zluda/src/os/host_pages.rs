//! Host memory that can be mapped at any addresses, and more than once.

use std::ffi::{CStr, c_int, c_ulong};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::path::Path;

use super::system::duplicate;
use crate::error::{Error, Result, require};

/// By this an importer tells our file from a GPU's memory.
const NAME: &CStr = c"zluda host memory";

pub struct HostPages {
    /// The other mappings are copies of this one, so only memory that is shared needs a descriptor.
    first: usize,
    size: usize,
    file: Option<File>,
}

/// A mapping in reserved addresses, which are reserved again when it is dropped.
pub struct HostView {
    address: usize,
    size: usize,
}

pub fn has_numa_node(node: c_int) -> bool {
    // A kernel without NUMA lists none.
    node == 0 || Path::new(&format!("/sys/devices/system/node/node{node}")).exists()
}

/// The node nearest to the device at a PCI domain, bus and slot.
pub fn numa_node_of([domain, bus, slot]: [c_int; 3]) -> c_int {
    let path = format!("/sys/bus/pci/devices/{domain:04x}:{bus:02x}:{slot:02x}.0/numa_node");
    std::fs::read_to_string(path).ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0).max(0)
}

impl HostPages {
    pub fn new(size: usize, node: Option<c_int>, is_shareable: bool) -> Result<Self> {
        // SAFETY: these only return numbers.
        let installed =
            unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
        require(size < installed as usize, Error::OutOfMemory)?;
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(NAME.as_ptr(), libc::MFD_CLOEXEC) };
        require(descriptor >= 0, Error::OperatingSystem)?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size as u64).or(Err(Error::OutOfMemory))?;
        let pages = Self::of(file, size, is_shareable)?;
        node.into_iter().for_each(|node| pages.prefer(node as usize));
        Ok(pages)
    }

    /// Gives `None` if the descriptor is not one that `export` made.
    pub fn import(descriptor: c_int, size: usize) -> Result<Option<Self>> {
        let link = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
        let is_ours = link.to_string_lossy().contains(&*NAME.to_string_lossy());
        is_ours.then(|| Self::of(duplicate(descriptor)?, size, true)).transpose()
    }

    fn of(file: File, size: usize, keeps_file: bool) -> Result<Self> {
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel chooses addresses that are free.
        let first =
            unsafe { libc::mmap(anywhere, size, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        require(first != libc::MAP_FAILED, Error::OutOfMemory)?;
        Ok(Self { first: first as usize, size, file: keeps_file.then_some(file) })
    }

    /// A kernel without NUMA, or a container, may refuse. The memory is then merely farther away.
    fn prefer(&self, node: usize) {
        const BITS: usize = c_ulong::BITS as usize;
        let mut mask: Vec<c_ulong> = vec![0; node / BITS + 2];
        mask[node / BITS] = 1 << (node % BITS);
        let (policy, nodes) = (libc::MPOL_PREFERRED, mask.len() * BITS);
        // SAFETY: the range is ours, and the mask has that many bits.
        unsafe {
            libc::syscall(libc::SYS_mbind, self.first, self.size, policy, mask.as_ptr(), nodes, 0)
        };
    }

    pub fn export(&self) -> Result<c_int> {
        let copy = self.file.as_ref().ok_or(Error::InvalidValue)?.try_clone();
        Ok(copy.or(Err(Error::OperatingSystem))?.into_raw_fd())
    }

    /// # Safety
    /// As many addresses as the memory has must be reserved there, and otherwise unused, until the
    /// result is dropped.
    pub unsafe fn map(&self, address: u64) -> Result<HostView> {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the caller's promise. An old size of 0 copies the mapping, and does not move it.
        let mapped = unsafe { libc::mremap(self.first as _, 0, self.size, flags, address) };
        require(mapped != libc::MAP_FAILED, Error::OutOfMemory)?;
        Ok(HostView { address: address as usize, size: self.size })
    }
}

impl Drop for HostPages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing points into it.
        unsafe { libc::munmap(self.first as _, self.size) };
    }
}

impl Drop for HostView {
    fn drop(&mut self) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
        // SAFETY: the promise made to `map`.
        unsafe { libc::mmap(self.address as _, self.size, libc::PROT_NONE, flags, -1, 0) };
    }
}
