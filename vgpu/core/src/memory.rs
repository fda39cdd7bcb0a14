//! The address space that kernels see.
//!
//! Kernels reach only the [`Region`]s listed here, and every allocation has a page after it that
//! is in none. Device memory has two mappings: its addresses are reserved and inaccessible to the host, as
//! on a discrete GPU, and its bytes live elsewhere.

use crate::{Random, Settings};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub const PAGE: u64 = 4096;

/// Noise goes only this far into a new allocation, so that untouched gigabytes cost nothing.
const NOISE_LIMIT: u64 = 16 << 20;

/// A range of host addresses, unmapped on drop.
#[derive(Debug)]
pub struct Mapping {
    start: u64,
    size: u64,
    /// Where it goes instead, if it is part of a larger mapping.
    slabs: Option<&'static Slabs>,
}

/// Linux allows a process about 65,000 mappings, so small allocations share large ones.
#[derive(Debug)]
struct Slabs {
    is_accessible: bool,
    free: Mutex<FreeSlots>,
}

#[derive(Debug)]
struct FreeSlots {
    by_size: BTreeMap<u64, Vec<u64>>,
    /// The rest of the newest slab.
    unused: std::ops::Range<u64>,
}

static BYTES: Slabs = Slabs::new(true);
static ADDRESSES: Slabs = Slabs::new(false);

impl Slabs {
    const fn new(is_accessible: bool) -> Self {
        Self {
            is_accessible,
            free: Mutex::new(FreeSlots { by_size: BTreeMap::new(), unused: 0..0 }),
        }
    }

    fn pages(&self) -> Pages<'static> {
        if self.is_accessible { Pages::Zeroed } else { Pages::Inaccessible }
    }

    /// `size` bytes and a page after them.
    fn take(&'static self, size: u64) -> io::Result<Mapping> {
        const LARGEST: u64 = 1 << 20;
        const SLAB: u64 = 256 << 20;
        if size > LARGEST {
            return if self.is_accessible {
                Mapping::new(size, Pages::Zeroed)
            } else {
                Mapping::reserve(size, 0)
            };
        }
        let (size, free) = (size.next_multiple_of(PAGE) + PAGE, &mut *self.free.lock());
        if let Some(start) = free.by_size.get_mut(&size).and_then(Vec::pop) {
            return Ok(Mapping { start, size, slabs: Some(self) });
        }
        if free.unused.end - free.unused.start < size {
            // SAFETY: without `MAP_FIXED` nothing is replaced, and advice changes no contents.
            unsafe {
                let start = map(0, SLAB, self.pages(), 0)?;
                libc::madvise(start as _, SLAB as _, libc::MADV_NOHUGEPAGE);
                free.unused = start..start + SLAB;
            }
        }
        free.unused.start += size;
        Ok(Mapping { start: free.unused.start - size, size, slabs: Some(self) })
    }
}

/// What to put behind a part of a [`Mapping`].
pub enum Pages<'a> {
    Inaccessible,
    Zeroed,
    File(BorrowedFd<'a>, u64),
}

/// # Safety
/// With `MAP_FIXED`, the range must belong to the caller.
unsafe fn map(address: u64, size: u64, pages: Pages, flags: i32) -> io::Result<u64> {
    let (open, anonymous) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let (protection, kind, file, offset) = match pages {
        Pages::Inaccessible => (libc::PROT_NONE, anonymous, -1, 0),
        Pages::Zeroed => (open, anonymous, -1, 0),
        Pages::File(file, offset) => (open, libc::MAP_SHARED, file.as_raw_fd(), offset as i64),
    };
    // SAFETY: the caller owns whatever this replaces.
    match unsafe {
        libc::mmap(
            address as _,
            size as _,
            protection,
            kind | flags | libc::MAP_NORESERVE,
            file,
            offset,
        )
    } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(start as u64),
    }
}

impl Mapping {
    /// Reserves `size` inaccessible bytes and a guard page, at `hint` if that is free.
    pub fn reserve(size: u64, hint: u64) -> io::Result<Self> {
        /// Large ranges start on a huge page, as the kernel driver's do.
        const HUGE_PAGE: u64 = 2 << 20;
        if size > 1 << 46 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let size = size.next_multiple_of(PAGE) + PAGE;
        let alignment = if size > HUGE_PAGE && hint == 0 { HUGE_PAGE } else { PAGE };
        let padded = size + alignment - PAGE;
        // SAFETY: without `MAP_FIXED` nothing is replaced.
        let first = unsafe { map(hint, padded, Pages::Inaccessible, 0) }?;
        let start = first.next_multiple_of(alignment);
        drop([
            Self { start: first, size: start - first, slabs: None },
            Self { start: start + size, size: first + padded - start - size, slabs: None },
        ]);
        Ok(Self { start, size, slabs: None })
    }

    pub fn new(size: u64, pages: Pages) -> io::Result<Self> {
        let mapping = Self::reserve(size, 0)?;
        mapping.replace(0, size, pages)?;
        Ok(mapping)
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn replace(&self, offset: u64, size: u64, pages: Pages) -> io::Result<()> {
        if offset.checked_add(size).is_none_or(|end| end > self.size - PAGE) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let zeroed = matches!(pages, Pages::Zeroed);
        // SAFETY: the range lies inside this mapping, to which no Rust reference points.
        let start = unsafe { map(self.start + offset, size, pages, libc::MAP_FIXED) }?;
        if zeroed && size >= 4 << 20 {
            // SAFETY: advice changes no contents. It only saves page faults, so failure does not
            // matter.
            unsafe { libc::madvise(start as _, size as _, libc::MADV_HUGEPAGE) };
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(slabs) = self.slabs {
            // SAFETY: the range is ours, and the regions that pointed into it are gone. It may have
            // been given a file. With the same advice, the new pages join their neighbours' mapping.
            unsafe {
                if map(self.start, self.size, slabs.pages(), libc::MAP_FIXED).is_ok() {
                    libc::madvise(self.start as _, self.size as _, libc::MADV_NOHUGEPAGE);
                    slabs.free.lock().by_size.entry(self.size).or_default().push(self.start);
                }
            }
        } else if self.size > 0 {
            // SAFETY: the range is ours, and the regions that pointed into it are gone.
            unsafe { libc::munmap(self.start as _, self.size as _) };
        }
    }
}

/// Where bytes are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Host,
    /// In the memory of the GPU with this number.
    Device(u32),
}

/// Addresses that kernels may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub start: u64,
    pub size: u64,
    /// Where the host reaches the first byte.
    pub host: u64,
    pub location: Location,
    /// Fine-grained: no GPU caches it.
    pub coherent: bool,
    /// One bit for each GPU that may read, and for each that may write.
    pub readers: u32,
    pub writers: u32,
}

impl Region {
    /// Open to all GPUs if it is host memory, and else to its own.
    pub fn new(start: u64, size: u64, host: u64, location: Location) -> Self {
        let devices = match location {
            Location::Host => u32::MAX,
            Location::Device(device) => 1 << device,
        };
        Self {
            start,
            size,
            host,
            location,
            coherent: location == Location::Host,
            readers: devices,
            writers: devices,
        }
    }

    #[inline(always)]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    #[inline(always)]
    pub fn host_address(&self, address: u64) -> u64 {
        address.wrapping_add(self.host.wrapping_sub(self.start))
    }
}

/// A region, with the mappings that go when it goes.
pub struct Entry {
    pub region: Region,
    /// The bytes first, then the reserved addresses if those differ.
    pub mappings: Vec<Mapping>,
}

#[derive(Default)]
pub struct Regions {
    entries: BTreeMap<u64, Entry>,
    /// Whole pages of the application's own memory. They may overlap. Each is under its start and
    /// size, with the number of times that it is pinned.
    pinned: BTreeMap<(u64, u64), (Region, usize)>,
    /// No pinned region has been larger, since there was last none.
    largest_pinned: u64,
}

impl Regions {
    pub fn entry(&self, address: u64) -> Option<&Entry> {
        let (_, entry) = self.entries.range(..=address).next_back()?;
        entry.region.contains(address).then_some(entry)
    }

    pub fn region_mut(&mut self, address: u64) -> Option<&mut Region> {
        let (_, Entry { region, .. }) = self.entries.range_mut(..=address).next_back()?;
        region.contains(address).then_some(region)
    }

    pub fn find(&self, address: u64) -> Option<&Region> {
        let pinned = || {
            let near = (address.saturating_sub(self.largest_pinned), 0)..=(address, u64::MAX);
            self.pinned.range(near).map(|(_, pin)| &pin.0).rfind(|region| region.contains(address))
        };
        self.entry(address).map(|entry| &entry.region).or_else(pinned)
    }

    /// # Safety
    /// The region's host bytes must stay readable and writable until it is removed.
    pub unsafe fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry.region.start, entry);
    }

    pub fn remove(&mut self, start: u64) -> Option<Entry> {
        self.entries.remove(&start)
    }

    /// # Safety
    /// The bytes must stay mapped until they are unpinned.
    pub unsafe fn pin(&mut self, address: u64, size: u64) {
        let region = pages_around(address, size);
        let largest = if self.pinned.is_empty() { 0 } else { self.largest_pinned };
        self.largest_pinned = largest.max(region.size);
        self.pinned.entry((region.start, region.size)).or_insert((region, 0)).1 += 1;
    }

    pub fn unpin(&mut self, address: u64, size: u64) {
        let Region { start, size, .. } = pages_around(address, size);
        match self.pinned.get_mut(&(start, size)) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = self.pinned.remove(&(start, size)),
        }
    }

    /// The host address of `size` bytes, or the first address that is not mapped. The bytes may
    /// span regions that are neighbours on the host as well.
    pub fn host_range(&self, address: u64, size: u64) -> Result<u64, u64> {
        let host = self.find(address).ok_or(address)?.host_address(address);
        let mut checked = 0;
        while checked < size {
            let next = address + checked;
            let region = self
                .find(next)
                .filter(|region| region.host_address(next) == host + checked)
                .ok_or(next)?;
            checked = region.start + region.size - address;
        }
        Ok(host)
    }
}

fn pages_around(address: u64, size: u64) -> Region {
    let start = address / PAGE * PAGE;
    Region::new(start, (address + size).next_multiple_of(PAGE) - start, start, Location::Host)
}

/// Workers hold the lock for reading while they run, so a region never changes under a wave.
pub struct Memory {
    regions: RwLock<Regions>,
    noise: Option<u64>,
}

impl Memory {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { regions: RwLock::default(), noise: settings.strict.then_some(settings.seed) }
    }

    pub fn regions(&self) -> RwLockReadGuard<'_, Regions> {
        self.regions.read()
    }

    /// Waits for every running wave to pause.
    pub fn regions_mut(&self) -> RwLockWriteGuard<'_, Regions> {
        self.regions.write()
    }

    pub fn allocate(&self, size: u64, location: Location) -> io::Result<Region> {
        let bytes = BYTES.take(size)?;
        if let (Some(seed), Location::Device(_)) = (self.noise, location) {
            let count = size.min(NOISE_LIMIT).div_ceil(4) as usize;
            // SAFETY: the mapping is new, aligned and at least this long.
            Random(seed ^ size)
                .fill(unsafe { std::slice::from_raw_parts_mut(bytes.start as *mut u32, count) });
        }
        self.adopt(bytes, size, location)
    }

    /// Makes a region of the first `size` bytes of an accessible mapping.
    pub fn adopt(&self, bytes: Mapping, size: u64, location: Location) -> io::Result<Region> {
        let size = size.next_multiple_of(PAGE).min(bytes.size - PAGE);
        let mut mappings = vec![bytes];
        if location != Location::Host {
            mappings.push(ADDRESSES.take(size)?);
        }
        let region =
            Region::new(mappings[mappings.len() - 1].start, size, mappings[0].start, location);
        // SAFETY: the entry owns the bytes.
        unsafe { self.regions_mut().insert(Entry { region, mappings }) };
        Ok(region)
    }

    pub fn free(&self, start: u64) -> Option<Region> {
        let entry = self.regions_mut().remove(start);
        entry.map(|entry| entry.region)
    }

    /// Fails with the first address that is not mapped.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), u64> {
        let regions = self.regions();
        let host = regions.host_range(address, bytes.len() as u64)?;
        // SAFETY: the range is mapped while the lock is held.
        unsafe { std::ptr::copy(host as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Fails with the first address that is not mapped.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), u64> {
        let regions = self.regions();
        let host = regions.host_range(address, bytes.len() as u64)?;
        // SAFETY: the range is mapped while the lock is held.
        unsafe { std::ptr::copy(bytes.as_ptr(), host as *mut u8, bytes.len()) };
        Ok(())
    }
}
