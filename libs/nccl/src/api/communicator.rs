//! Communicators.

use std::hash::{BuildHasher, RandomState};

use cuda_base::loader::get;
use library_common::export::version_number;
use library_common::rocm::RCCL;
use library_common::{
    List, Nullable, Object, Out, OutAddress, OutList, Result, Shared, Stream, ensure, object,
};
use library_types::nccl::*;

use super::{group, status};
use crate::backends::rocm;

#[derive(Clone)]
pub struct Communicator {
    device: i32,
    /// None if there is a single rank.
    pub rccl: Option<rocm::Communicator>,
}
object!(Communicator, InvalidHandle, ncclComm_t);

impl Communicator {
    /// One rank of several, on the current device.
    fn join(ranks: i32, id: ncclUniqueId, rank: i32) -> Result<Self> {
        ensure((0..ranks).contains(&rank))?;
        let join = || group::add(|group| group.rccl.join(ranks, id.internal, rank));
        Ok(Self { rccl: (ranks > 1).then(join).transpose()?, device: Stream::device()? })
    }
}

pub fn version(out: Out<i32>) -> Result {
    out.set(version_number(10000) as i32)
}

pub fn unique_id(out: Out<ncclUniqueId>) -> Result {
    if RCCL.get().is_some() {
        return out.set(ncclUniqueId { internal: rocm::unique_id()? });
    }
    // A single rank meets no other, but programs expect IDs to differ.
    let (mut id, random) =
        (ncclUniqueId::default(), RandomState::new().hash_one(std::process::id()));
    id.internal[..8].copy_from_slice(&random.to_le_bytes().map(|byte| byte as c_char));
    out.set(id)
}

pub fn join(out: Out<ncclComm_t>, ranks: i32, id: ncclUniqueId, rank: i32) -> Result {
    Communicator::join(ranks, id, rank)?.register(out)
}

/// A configuration tunes NCCL, or lets this call return before it is done.
pub fn join_with(
    out: Out<ncclComm_t>,
    ranks: i32,
    id: ncclUniqueId,
    rank: i32,
    _: *mut ncclConfig_t,
) -> Result {
    join(out, ranks, id, rank)
}

/// Every rank has the same list, and more IDs only spread the work of meeting.
pub fn join_scalably(
    out: Out<ncclComm_t>,
    ranks: i32,
    rank: i32,
    count: i32,
    first_id: &ncclUniqueId,
    _: *mut ncclConfig_t,
) -> Result {
    ensure(count > 0)?;
    join(out, ranks, *first_id, rank)
}

pub unsafe fn for_devices(out: OutList<ncclComm_t>, count: i32, devices: List<i32>) -> Result {
    ensure(count > 0 && !out.is_null())?;
    let devices =
        if devices.is_null() { (0..count).collect() } else { devices.read(count as usize)? };
    let (cuda, mut id) = (library_common::started()?, ncclUniqueId::default());
    if count > 1 {
        id.internal = rocm::unique_id()?;
    }
    let join_on = |(device, rank)| {
        ensure(get(|out| cuda.cuDeviceGet(out, device)).is_ok())?;
        cuda.cuCtxPushCurrent_v2(get(|out| cuda.cuDevicePrimaryCtxRetain(out, device))?)?;
        let joined = Communicator::join(count, id, rank);
        get(|out| cuda.cuCtxPopCurrent_v2(out))?;
        joined?.into_handle()
    };
    group::start()?;
    let handles: Result<Vec<_>> = devices.into_iter().zip(0..).map(join_on).collect();
    let handles = group::end().and(handles)?;
    out.fill(handles.len(), handles)
}

pub fn split(
    parent: Communicator,
    colour: i32,
    key: i32,
    out: Out<ncclComm_t>,
    _: *mut ncclConfig_t,
) -> Result {
    let split = |parent| group::add(|group| group.rccl.split(parent, colour, key));
    let rccl = parent.rccl.as_ref().map(split).transpose()?;
    if colour == NCCL_SPLIT_NOCOLOR {
        return out.set(std::ptr::null_mut());
    }
    Communicator { rccl, ..parent }.register(out)
}

pub fn count(communicator: Communicator, out: Out<i32>) -> Result {
    out.set(communicator.rccl.map_or(Ok(1), |rccl| rccl.count())?)
}

pub fn rank(communicator: Communicator, out: Out<i32>) -> Result {
    out.set(communicator.rccl.map_or(Ok(0), |rccl| rccl.rank())?)
}

pub fn error(communicator: Communicator, out: Out<ncclResult_t>) -> Result {
    let health = communicator.rccl.map_or(Ok(Ok(())), |rccl| rccl.health())?;
    out.set(status::of(health, library_common::version()))
}

pub fn device(communicator: Communicator, out: Out<i32>) -> Result {
    out.set(communicator.device)
}

/// Registering a buffer only allows NCCL to skip a copy.
pub fn register(_: Communicator, buffer: u64, _bytes: usize, registration: OutAddress) -> Result {
    registration.set(buffer)
}

pub fn deregister(_: Communicator, _registration: u64) -> Result {
    Ok(())
}

pub fn finalize(communicator: Communicator) -> Result {
    communicator.rccl.map_or(Ok(()), |rccl| rccl.finalize())
}

pub fn close(aborts: bool, Nullable(communicator): Nullable<Shared<Communicator>>) -> Result {
    let Some(communicator) = communicator else { return Ok(()) };
    let rccl = communicator.lock().rccl.clone();
    Communicator::destroy(communicator)?;
    rccl.map_or(Ok(()), |rccl| rccl.close(aborts))
}

pub fn allocate(out: OutAddress, bytes: usize) -> Result {
    let cuda = library_common::current()?;
    // SAFETY: the result has room.
    out.set(unsafe { get(|out| cuda.cuMemAlloc_v2(out, bytes)) }?)
}

pub fn free(address: u64) -> Result {
    if address == 0 {
        return Ok(());
    }
    // SAFETY: the driver looks the address up.
    Ok(unsafe { library_common::started()?.cuMemFree_v2(address) }?)
}
