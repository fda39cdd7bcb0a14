//! Sharing device memory and pools with other processes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::allocate::retract;
use super::arena::Range;
use super::pool::{self, Origin, Pool};
use super::store::ALIGNMENT;
use super::{Allocation, Kind, Owner, find, starting_at};
use crate::r#impl::context;
use crate::r#impl::device::Device;
use crate::os;
use crate::prelude::*;

/// HIP's handle for a chunk, and the part of the chunk that is meant.
///
/// Quirk: HIP takes an address inside a chunk, but opens the chunk at its start. So the part's offset
/// and size go in the last two words, which HIP leaves unused. Zeroes mean all of it.
type Token = [c_char; 64];

const PART: usize = 56;

fn token_for(range: &Range) -> Result<Token> {
    let mut token = hip::Memory::export(range.chunk.0)?;
    let part = [(range.address - range.chunk.0) as usize, range.size];
    let words = part.map(|bytes| if range.is_whole() { 0 } else { (bytes / ALIGNMENT) as u32 });
    let bytes = words.map(|word| word.to_le_bytes().map(|byte| byte as c_char));
    token[PART..].copy_from_slice(bytes.as_flattened());
    Ok(token)
}

/// The offset and size in a token.
fn part_of(token: &Token) -> [usize; 2] {
    let word = |start: usize| u32::from_le_bytes(std::array::from_fn(|i| token[start + i] as u8));
    [PART, PART + 4].map(|start| word(start) as usize * ALIGNMENT)
}

pub struct Import {
    _memory: hip::Memory,
    address: u64,
    token: Token,
    /// How many times `cuIpcOpenMemHandle` has opened it. Memory from a pool is freed instead.
    opens: Option<Mutex<u32>>,
}

/// Where `cuIpcOpenMemHandle` has put each token's memory.
static OPEN: Mutex<BTreeMap<Token, u64>> = Mutex::new(BTreeMap::new());

impl Drop for Import {
    fn drop(&mut self) {
        let mut open = OPEN.lock();
        if open.get(&self.token) == Some(&self.address) {
            open.remove(&self.token);
        }
    }
}

impl Import {
    pub fn is_from_pool(&self) -> bool {
        self.opens.is_none()
    }
}

fn attach(owner: Owner, gpu: hip::Gpu, token: Token, opens: Option<u32>) -> Result<u64> {
    let mut chunk = token;
    chunk[PART..].fill(0);
    let (memory, [offset, size]) = (hip::Memory::import(gpu, chunk)?, part_of(&token));
    ensure(offset + size <= memory.size)?;
    let address = memory.address + offset as u64;
    let size = if size == 0 { memory.size - offset } else { size };
    let import = Import { _memory: memory, address, token, opens: opens.map(Mutex::new) };
    OPEN.lock().extend(opens.map(|_| (token, address)));
    Ok(Allocation::insert(owner, address, size, Kind::Imported(import)).address)
}

pub fn export(out: Out<CUipcMemHandle>, address: CUdeviceptr) -> Result {
    context::current()?;
    let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
    let Kind::Device(lease) = &allocation.kind else { return Err(Error::InvalidValue) };
    out.set(CUipcMemHandle { reserved: token_for(&lease.range)? })
}

fn already_open(handle: &CUipcMemHandle) -> Option<Arc<Allocation>> {
    let address = *OPEN.lock().get(&handle.reserved)?;
    starting_at(address).ok()
}

pub fn open_v1(out: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: c_uint) -> Result {
    require(already_open(&handle).is_none(), Error::AlreadyMapped)?;
    open(out, handle, flags)
}

pub fn open(out: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: c_uint) -> Result {
    let context = context::current()?;
    ensure(flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)?;
    let Some(allocation) = already_open(&handle) else {
        return out.set(attach(
            Owner::Context(&context),
            context.device.gpu,
            handle.reserved,
            Some(1),
        )?);
    };
    if let Kind::Imported(Import { opens: Some(opens), .. }) = &allocation.kind {
        *opens.lock() += 1;
    }
    out.set(allocation.address)
}

pub fn close(address: CUdeviceptr) -> Result {
    let allocation = starting_at(address)?;
    let Kind::Imported(Import { opens: Some(opens), .. }) = &allocation.kind else {
        return Err(Error::InvalidValue);
    };
    let remaining = {
        let mut opens = opens.lock();
        *opens = opens.checked_sub(1).ok_or(Error::InvalidValue)?;
        *opens
    };
    if remaining == 0 { retract(&allocation) } else { Ok(()) }
}

/// A pool's descriptor holds this, with the format's version, then its device's UUID, and then its
/// mark. The memory itself travels with each pointer.
const POOL_NOTE: &[u8; 16] = b"zluda pool 2\0\0\0\0";

/// Where a pointer's token has its pool's mark. These are the high bytes of HIP's own offset, which
/// is 0 for the start of a chunk.
const MARK: std::ops::Range<usize> = 44..48;

/// Programs find a pointer's pool by trying each, so the others must refuse it.
fn mark_of(pool: &Pool) -> [u8; 4] {
    let identity = (std::process::id(), std::ptr::from_ref(pool));
    (BuildHasherDefault::<DefaultHasher>::new().hash_one(identity) as u32).to_le_bytes()
}

pub unsafe fn export_pool(
    out: Untyped,
    pool: Arc<Pool>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result {
    ensure(flags == 0 && kind != CU_MEM_HANDLE_TYPE_NONE && kind == pool.handle_types)?;
    ensure(!matches!(pool.origin, Origin::Imported(_)))?;
    let descriptor =
        os::share_note(&[&POOL_NOTE[..], &pool.device.uuid, &mark_of(&pool)].concat())?;
    // SAFETY: for this kind of handle, `out` has room for a file descriptor.
    unsafe { out.set(descriptor) }
}

pub fn import_pool(out: Out<CUmemoryPool>, descriptor: u64, kind: u32, flags: u64) -> Result {
    pool::check_handle_types(kind)?;
    ensure(flags == 0 && kind != CU_MEM_HANDLE_TYPE_NONE)?;
    let mut note = [0; 36];
    os::read_note(descriptor as c_int, &mut note)?;
    let [.., a, b, c, d] = note;
    ensure(note.starts_with(POOL_NOTE))?;
    let device = Device::all()?.iter().find(|device| device.uuid == note[16..32]);
    let origin = Origin::Imported([a, b, c, d]);
    out.set(Pool::new(device.ok_or(Error::InvalidDevice)?, origin, kind, 0)?.raw())
}

pub fn export_pointer(out: Out<CUmemPoolPtrExportData>, address: CUdeviceptr) -> Result {
    let allocation = starting_at(address)?;
    let Kind::Pooled { pool, range } = &allocation.kind else { return Err(Error::InvalidValue) };
    ensure(pool.handle_types != CU_MEM_HANDLE_TYPE_NONE)?;
    let mut reserved = token_for(range)?.map(|byte| byte as u8);
    reserved[MARK].copy_from_slice(&mark_of(pool));
    out.set(CUmemPoolPtrExportData { reserved })
}

pub fn import_pointer(
    out: Out<CUdeviceptr>,
    pool: Arc<Pool>,
    data: &CUmemPoolPtrExportData,
) -> Result {
    ensure(matches!(pool.origin, Origin::Imported(mark) if mark == data.reserved[MARK]))?;
    let mut token = data.reserved.map(|byte| byte as c_char);
    token[MARK].fill(0);
    out.set(attach(Owner::Device(pool.device), pool.device.gpu, token, None)?)
}
