//! Communicators.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cuda_base::loader::get;
use library_common::{Arc, List, Object, Out, Raw, Result, Stream, Untyped, call, ensure, object};

use crate::RCCL;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId([u8; 128]);

#[derive(Clone)]
pub struct Communicator {
    device: i32,
    /// RCCL's, if there are several ranks. Inside a group, RCCL fills it in when the group ends.
    rccl: Option<Arc<AtomicU64>>,
}
object!(Communicator, InvalidHandle);

impl Communicator {
    pub(crate) fn rccl(&self) -> Option<u64> {
        self.rccl.as_ref().map(|handle| handle.load(Relaxed))
    }

    /// Asks RCCL for a number, which is `alone` for a single rank.
    fn ask(&self, function: &'static str, alone: i32, out: Out<i32>) -> Result {
        let mut answer = alone;
        if let Some(rccl) = self.rccl() {
            // SAFETY: the communicator is live, and the result has room.
            unsafe { call!(RCCL, [function](rccl, &raw mut answer)) }?;
        }
        out.set(answer)
    }
}

pub fn unique_id(out: Untyped) -> Result {
    let mut id = UniqueId([0; 128]);
    if RCCL.is_usable() {
        // SAFETY: the result has room.
        unsafe { call!(RCCL, ncclGetUniqueId(&raw mut id)) }?;
    } else {
        id.0[..8].copy_from_slice(&RandomState::new().hash_one(std::process::id()).to_le_bytes());
    }
    out.set(id)
}

pub fn join(out: Out<Raw>, ranks: i32, id: UniqueId, rank: i32) -> Result {
    ensure((0..ranks).contains(&rank))?;
    let rccl = (ranks > 1).then(Arc::<AtomicU64>::default);
    if let Some(handle) = &rccl {
        crate::group::enter_rccl()?;
        Stream::select_gpu()?;
        // SAFETY: the result has room for as long as the communicator lives.
        unsafe { call!(RCCL, ncclCommInitRank(handle.as_ptr(), ranks, id, rank)) }?;
    }
    out.set(Communicator { device: Stream::device()?, rccl }.register())
}

/// A configuration tunes NCCL, or lets this call return before it is done.
pub fn join_with(
    out: Out<Raw>,
    ranks: i32,
    id: UniqueId,
    rank: i32,
    _configuration: Raw,
) -> Result {
    join(out, ranks, id, rank)
}

/// Every rank has the same list, and more IDs only spread the work of meeting.
pub fn join_scalably(
    out: Out<Raw>,
    ranks: i32,
    rank: i32,
    count: i32,
    ids: Untyped,
    _configuration: Raw,
) -> Result {
    ensure(count > 0)?;
    join(out, ranks, ids.get()?, rank)
}

pub fn for_devices(out: List<Raw>, count: i32, devices: List<i32>) -> Result {
    ensure(count > 0 && !out.is_null())?;
    let devices =
        if devices.is_null() { (0..count).collect() } else { devices.read(count as usize)? };
    let (cuda, mut id) = (library_common::started()?, UniqueId([0; 128]));
    if count > 1 {
        // SAFETY: the result has room.
        unsafe { call!(RCCL, ncclGetUniqueId(&raw mut id)) }?;
    }
    let mut handles = vec![Raw::default(); devices.len()];
    crate::group::start()?;
    let joined =
        devices.iter().zip(&mut handles).zip(0..).try_for_each(|((&device, handle), rank)| {
            // SAFETY: the results have room.
            unsafe {
                ensure(get(|out| cuda.cuDeviceGet(out, device)).is_ok())?;
                cuda.cuCtxPushCurrent_v2(get(|out| cuda.cuDevicePrimaryCtxRetain(out, device))?)?;
                let joined = join(
                    library_common::Argument::from_raw(std::ptr::from_mut(handle))?,
                    count,
                    id,
                    rank,
                );
                get(|out| cuda.cuCtxPopCurrent_v2(out))?;
                joined
            }
        });
    crate::group::end().and(joined)?;
    out.fill(handles.len(), handles)
}

pub fn split(
    parent: Communicator,
    colour: i32,
    key: i32,
    out: Out<Raw>,
    _configuration: Raw,
) -> Result {
    const NO_COLOUR: i32 = -1;
    let rccl = parent.rccl.as_ref().map(|_| Arc::<AtomicU64>::default());
    if let Some((parent, handle)) = parent.rccl().zip(rccl.clone()) {
        crate::group::enter_rccl()?;
        // SAFETY: the parent is live, and the result has room until any group has ended.
        unsafe { call!(RCCL, ncclCommSplit(parent, colour, key, handle.as_ptr(), 0_u64)) }?;
        crate::group::keep(handle);
    }
    out.set(if colour == NO_COLOUR {
        Raw::default()
    } else {
        Communicator { rccl, ..parent }.register()
    })
}

pub fn count(communicator: Communicator, out: Out<i32>) -> Result {
    communicator.ask("ncclCommCount", 1, out)
}

pub fn rank(communicator: Communicator, out: Out<i32>) -> Result {
    communicator.ask("ncclCommUserRank", 0, out)
}

pub fn error(communicator: Communicator, out: Out<i32>) -> Result {
    communicator.ask("ncclCommGetAsyncError", 0, out)
}

pub fn device(communicator: Communicator, out: Out<i32>) -> Result {
    out.set(communicator.device)
}

/// Registering a buffer only allows NCCL to skip a copy.
pub fn register(_: Communicator, buffer: Raw, _bytes: u64, out: Out<Raw>) -> Result {
    out.set(buffer)
}

pub fn deregister(_: Communicator, _registration: Raw) -> Result {
    Ok(())
}

pub fn finalize(communicator: Communicator) -> Result {
    // SAFETY: the communicator is live.
    communicator.rccl().map_or(Ok(()), |rccl| unsafe { call!(RCCL, ncclCommFinalize(rccl)) })
}

pub fn close(function: &'static str, handle: Raw) -> Result {
    if handle.is_null() {
        return Ok(());
    }
    let rccl = Communicator::find(handle)?.lock().rccl();
    Communicator::destroy(handle)?;
    // SAFETY: the communicator was live, and nobody else can now find it.
    rccl.map_or(Ok(()), |rccl| unsafe { call!(RCCL, [function](rccl)) })
}

pub fn allocate(out: Out<Raw>, bytes: u64) -> Result {
    Stream::in_current_context()?;
    let cuda = library_common::cuda()?;
    // SAFETY: the result has room.
    out.set(unsafe { get(|out| cuda.cuMemAlloc_v2(out, bytes as usize)) }? as Raw)
}

pub fn free(address: u64) -> Result {
    // SAFETY: the driver looks the address up.
    if address == 0 {
        Ok(())
    } else {
        Ok(unsafe { library_common::started()?.cuMemFree_v2(address) }?)
    }
}
