//! Linear memory.

use std::collections::VecDeque;
use std::ffi::{c_char, c_int, c_uint, c_void};

use ffi::AssertSend;
use hip_runtime_sys::*;

use super::{Gpu, Stream, api, get, pointer};
use crate::error::Result;
use crate::sync::{Mutex, may_block};

#[derive(Clone, Copy)]
enum Release {
    Free,
    FreeHost,
    Unregister,
    CloseShared,
    Unmap,
    FreeAddresses,
}

/// A range of addresses that HIP gave us.
///
/// Quirk: giving memory back waits for every stream of its GPU, so stream-ordered code must keep
/// it until a moment when waiting is allowed.
pub struct Memory {
    pub address: u64,
    pub size: usize,
    release: Release,
}

impl Memory {
    fn new(address: *mut c_void, size: usize, release: Release) -> Self {
        Self { address: address as u64, size, release }
    }

    pub fn device(gpu: Gpu, size: usize) -> Result<Self> {
        gpu.select()?;
        // SAFETY: the result has room.
        Ok(Self::new(get(|out| unsafe { api().hipMalloc(out, size) })?, size, Release::Free))
    }

    /// Pinned memory that every GPU maps at its host address.
    ///
    /// Quirk: some HIP flags make it incoherent while a kernel runs, which CUDA's never is. So the
    /// program's flags are not passed on.
    pub fn host(gpu: Gpu, size: usize) -> Result<Self> {
        gpu.select()?;
        let flags = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
        // SAFETY: the result has room.
        let address = get(|out| unsafe { api().hipHostMalloc(out, size, flags) })?;
        Ok(Self::new(address, size, Release::FreeHost))
    }

    pub fn managed(gpu: Gpu, size: usize) -> Result<Self> {
        gpu.select()?;
        // SAFETY: the result has room.
        let address = get(|out| unsafe { api().hipMallocManaged(out, size, hipMemAttachGlobal) })?;
        Ok(Self::new(address, size, Release::Free))
    }

    /// Pins the program's memory, and returns its device address too.
    pub fn register(gpu: Gpu, address: u64, size: usize) -> Result<(Self, u64)> {
        gpu.select()?;
        let flags = hipHostRegisterPortable | hipHostRegisterMapped;
        // SAFETY: pinning reads nothing, and fails for a range that is not mapped.
        unsafe { api().hipHostRegister(pointer(address), size, flags) }?;
        let memory = Self::new(pointer(address), size, Release::Unregister);
        // SAFETY: the result has room.
        let alias = get(|out| unsafe { api().hipHostGetDevicePointer(out, pointer(address), 0) })?;
        Ok((memory, alias as u64))
    }

    /// Names the device memory that begins at an address, for another process.
    pub fn export(address: u64) -> Result<[c_char; 64]> {
        // SAFETY: the result has room.
        Ok(get(|out| unsafe { api().hipIpcGetMemHandle(out, pointer(address)) })?.reserved)
    }

    pub fn import(gpu: Gpu, reserved: [c_char; 64]) -> Result<Self> {
        gpu.select()?;
        let (handle, flags) = (hipIpcMemHandle_t { reserved }, hipIpcMemLazyEnablePeerAccess);
        // SAFETY: the result has room.
        let address = get(|out| unsafe { api().hipIpcOpenMemHandle(out, handle, flags) })?;
        let mut memory = Self::new(address, 0, Release::CloseShared);
        // SAFETY: the results have room.
        unsafe { api().hipMemGetAddressRange(&mut pointer(0), &mut memory.size, address) }?;
        Ok(memory)
    }

    /// Addresses with no memory behind them, at `hint` if that is free.
    ///
    /// Quirk: HIP ignores the alignment that it is given, so a caller that needs one asks for more.
    pub fn reserve(size: usize, hint: u64) -> Result<Self> {
        let mut spare = SPARE_ADDRESSES.lock();
        let suits = |&(address, room): &_| room == size && (hint == 0 || hint == address);
        if let Some((address, _)) = spare.iter().position(suits).and_then(|it| spare.remove(it)) {
            return Ok(Self::new(pointer(address), size, Release::FreeAddresses));
        }
        let is_in_the_way = |&(address, room): &(u64, usize)| {
            hint != 0 && address < hint.saturating_add(size as u64) && hint < address + room as u64
        };
        spare.iter().filter(|it| is_in_the_way(it)).for_each(free_addresses);
        spare.retain(|it| !is_in_the_way(it));
        drop(spare);
        // SAFETY: the result has room.
        let address =
            get(|out| unsafe { api().hipMemAddressReserve(out, size, 0, pointer(hint), 0) })?;
        Ok(Self::new(address, size, Release::FreeAddresses))
    }

    /// Sets a GPU's access to a mapping. `flags` are CUDA's, which HIP shares.
    pub fn set_access(&self, gpu: Gpu, flags: c_uint) -> Result {
        if cfg!(unix) {
            return super::rocr::set_access(self.address, self.size, gpu, flags);
        }
        let access = hipMemAccessDesc { location: location(gpu), flags };
        // SAFETY: the range is mapped, and there is one description.
        Ok(unsafe { api().hipMemSetAccess(pointer(self.address), self.size, &access, 1) }?)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        may_block();
        let address = pointer(self.address);
        // SAFETY: the range is ours, and goes back the way that it came.
        let _ = unsafe {
            match self.release {
                Release::Free => api().hipFree(address),
                Release::FreeHost => api().hipHostFree(address),
                Release::Unregister => api().hipHostUnregister(address),
                Release::CloseShared => api().hipIpcCloseMemHandle(address),
                Release::Unmap => api().hipMemUnmap(address, self.size),
                Release::FreeAddresses => return keep_addresses(self.address, self.size),
            }
        };
    }
}

/// Quirk: finished commands keep HIP's record of a freed reservation for a while. When it goes, it
/// takes with it the record of whatever has the address by then. So the latest are kept, and reused.
static SPARE_ADDRESSES: Mutex<VecDeque<(u64, usize)>> = Mutex::new(VecDeque::new());

fn keep_addresses(address: u64, size: usize) {
    const KEPT_BYTES: usize = 8 << 40;
    const KEPT_RANGES: usize = 1024;
    let mut spare = SPARE_ADDRESSES.lock();
    spare.push_back((address, size));
    while spare.len() > KEPT_RANGES || spare.iter().map(|it| it.1).sum::<usize>() > KEPT_BYTES {
        spare.pop_front().inspect(free_addresses);
    }
}

fn free_addresses(&(address, size): &(u64, usize)) {
    // SAFETY: the range is ours, and has no mappings.
    let _ = unsafe { api().hipMemAddressFree(pointer(address), size) };
}

fn location(gpu: Gpu) -> hipMemLocation {
    hipMemLocation { type_: hipMemLocationTypeDevice, id: gpu.0 }
}

/// Passes on advice about managed memory. `advice` is CUDA's, and no GPU means the host.
pub fn advise(address: u64, size: usize, advice: c_uint, gpu: Option<Gpu>) -> Result {
    // SAFETY: the caller has checked the range.
    Ok(unsafe { api().hipMemAdvise(pointer(address), size, advice, gpu.map_or(-1, |gpu| gpu.0)) }?)
}

impl Stream {
    /// Moves managed memory to a GPU, or else to the host.
    pub fn prefetch(&self, address: u64, size: usize, gpu: Option<Gpu>) -> Result {
        let (to, stream) = (gpu.map_or(-1, |gpu| gpu.0), self.selected()?);
        // SAFETY: the caller has checked the range.
        Ok(unsafe { api().hipMemPrefetchAsync(pointer(address), size, to, stream) }?)
    }
}

/// Device memory that has no address until it is mapped.
pub struct Physical(AssertSend<hipMemGenericAllocationHandle_t>);

impl Physical {
    pub fn new(gpu: Gpu, size: usize, shareable: bool) -> Result<Self> {
        gpu.select()?;
        let properties = hipMemAllocationProp {
            type_: hipMemAllocationTypePinned,
            requestedHandleType: match shareable {
                true => hipMemHandleTypePosixFileDescriptor,
                false => hipMemHandleTypeNone,
            },
            location: location(gpu),
            ..Default::default()
        };
        // SAFETY: the result has room.
        get(|out| unsafe { api().hipMemCreate(out, size, &properties, 0) })
            .map(AssertSend::pointer)
            .map(Self)
    }

    pub fn export(&self) -> Result<c_int> {
        let kind = hipMemHandleTypePosixFileDescriptor;
        // SAFETY: the handle is live, and the result has room for a descriptor.
        get(|out: *mut c_int| unsafe {
            api().hipMemExportToShareableHandle(out.cast(), *self.0, kind, 0)
        })
    }

    pub fn import(gpu: Gpu, mut descriptor: c_int) -> Result<Self> {
        const HIP_7_1: c_int = 70_100_000;
        gpu.select()?;
        // Quirk: older HIPs take the descriptor's address. Newer ones take its value, as CUDA does.
        // SAFETY: the result has room.
        let by_value = get(|out| unsafe { api().hipRuntimeGetVersion(out) })? >= HIP_7_1;
        let shared =
            if by_value { pointer(descriptor as u64) } else { (&raw mut descriptor).cast() };
        let kind = hipMemHandleTypePosixFileDescriptor;
        // SAFETY: the result has room, and the descriptor is in the form that this HIP reads.
        let raw = get(|out| unsafe { api().hipMemImportFromShareableHandle(out, shared, kind) })?;
        Ok(Self(AssertSend::pointer(raw)))
    }

    /// Maps this memory into reserved addresses, until the result is dropped.
    pub fn map(&self, address: u64, size: usize) -> Result<Memory> {
        // SAFETY: the handle is live, and the caller has checked that the range is reserved.
        unsafe { api().hipMemMap(pointer(address), size, 0, *self.0, 0) }?;
        Ok(Memory::new(pointer(address), size, Release::Unmap))
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = unsafe { api().hipMemRelease(*self.0) };
    }
}

/// Memory that another API exported.
pub struct External(AssertSend<hipExternalMemory_t>);

impl External {
    /// HIP shares CUDA's types of handle, and its union of them.
    pub fn import(gpu: Gpu, given: &cuda_types::CUDA_EXTERNAL_MEMORY_HANDLE_DESC) -> Result<Self> {
        gpu.select()?;
        let (type_, size, flags) = (given.type_, given.size, given.flags);
        let mut description =
            hipExternalMemoryHandleDesc { type_, size, flags, ..Default::default() };
        // SAFETY: the unions have the same members.
        description.handle = unsafe { std::mem::transmute_copy(&given.handle) };
        // SAFETY: the result has room.
        get(|out| unsafe { api().hipImportExternalMemory(out, &description) })
            .map(AssertSend::pointer)
            .map(Self)
    }

    /// Maps all `size` bytes.
    pub fn map(&self, size: u64) -> Result<Memory> {
        let whole = hipExternalMemoryBufferDesc { size, ..Default::default() };
        // SAFETY: the handle is live, and the result has room.
        let address =
            get(|out| unsafe { api().hipExternalMemoryGetMappedBuffer(out, *self.0, &whole) })?;
        Ok(Memory::new(address, size as usize, Release::Free))
    }
}

impl Drop for External {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = unsafe { api().hipDestroyExternalMemory(*self.0) };
    }
}
