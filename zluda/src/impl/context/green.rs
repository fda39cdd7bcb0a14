//! Green contexts: streams that are confined to some of a device's multiprocessors.

use std::ops::Range;

use super::Context;
use super::{Kind, primary, stack};
use crate::r#impl::device::Device;
use crate::prelude::*;

/// As on compute capability 8.6, a group has at least 4 multiprocessors, and an even number.
const SMALLEST_GROUP: u32 = 4;
const GROUP_ALIGNMENT: u32 = 2;

/// What makes a context green.
pub struct Share {
    pub primary: Arc<Context>,
    /// The multiprocessors, by number.
    pub units: Vec<u32>,
}

pub struct Green {
    handle: Handle,
    pub context: Arc<Context>,
}
object!(Green, InvalidContext, CUgreenCtx);

/// Multiprocessors that are ready to make a green context from.
pub struct Partition {
    handle: Handle,
    device: &'static Device,
    units: Vec<u32>,
}
object!(Partition, InvalidValue, CUdevResourceDesc);

/// What a `CUdevResource` stands for. It is kept in the part of that structure left to the driver.
struct Multiprocessors {
    device: &'static Device,
    units: Vec<u32>,
    /// A group from a split must become a green context before it is split again.
    splittable: bool,
}

impl Multiprocessors {
    const VERSION: u8 = 1;
    /// The version, the ordinal and `splittable`. A bit for each multiprocessor follows.
    const HEADER: usize = 3;

    fn encode(&self) -> CUdevResource {
        let mut raw = CUdevResource { type_: CU_DEV_RESOURCE_TYPE_SM, ..Default::default() };
        raw.__bindgen_anon_1.sm.smCount = self.units.len() as u32;
        raw.__bindgen_anon_1.sm.minSmPartitionSize = SMALLEST_GROUP;
        raw.__bindgen_anon_1.sm.smCoscheduledAlignment = GROUP_ALIGNMENT;
        let (header, bits) = raw._internal_padding.split_at_mut(Self::HEADER);
        header.copy_from_slice(&[Self::VERSION, self.device.ordinal as u8, self.splittable.into()]);
        self.units.iter().for_each(|&unit| bits[unit as usize / 8] |= 1 << (unit % 8));
        raw
    }

    fn decode(raw: &CUdevResource) -> Result<Self> {
        require(raw.type_ == CU_DEV_RESOURCE_TYPE_SM, Error::InvalidResourceType)?;
        let [Self::VERSION, ordinal, splittable, ref bits @ ..] = raw._internal_padding else {
            return Err(Error::InvalidResourceConfiguration);
        };
        let device = Device::get(ordinal.into())?;
        let present = |&unit: &u32| bits[unit as usize / 8] >> (unit % 8) & 1 != 0;
        let units = (0..device.multiprocessors()).filter(present).collect();
        Ok(Self { device, units, splittable: splittable != 0 })
    }

    fn part(&self, range: Range<usize>) -> CUdevResource {
        match &self.units[range] {
            [] => CUdevResource::default(),
            units => {
                Self { device: self.device, units: units.to_vec(), splittable: false }.encode()
            }
        }
    }
}

fn describe(
    device: &'static Device,
    share: Option<&Share>,
    out: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    require(kind == CU_DEV_RESOURCE_TYPE_SM, Error::InvalidResourceType)?;
    let units = share.map_or_else(|| (0..device.multiprocessors()).collect(), |s| s.units.clone());
    out.set(Multiprocessors { device, units, splittable: true }.encode())
}

impl Context {
    pub fn share(&self) -> Option<&Share> {
        if let Kind::Green(share) = &self.kind { Some(share) } else { None }
    }

    /// Null for a context that is not green.
    pub fn green_handle(&self) -> CUgreenCtx {
        let green = Green::table().all().find(|green| green.context.id == self.id);
        green.map_or(std::ptr::null_mut(), |green| green.raw())
    }
}

pub fn device_resource(device: &'static Device, out: Out<CUdevResource>, kind: u32) -> Result {
    describe(device, None, out, kind)
}

pub fn context_resource(context: Arc<Context>, out: Out<CUdevResource>, kind: u32) -> Result {
    describe(context.device, context.share(), out, kind)
}

pub fn resource(green: Arc<Green>, out: Out<CUdevResource>, kind: u32) -> Result {
    context_resource(green.context.clone(), out, kind)
}

/// The flags concern clusters, which do not constrain us.
pub unsafe fn split(
    groups: OutList<CUdevResource>,
    count: &mut c_uint,
    input: &CUdevResource,
    remainder: MaybeOut<CUdevResource>,
    flags: c_uint,
    least: c_uint,
) -> Result {
    let input = Multiprocessors::decode(input)?;
    let total = input.units.len();
    ensure(flags <= CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE)?;
    require(input.splittable && least as usize <= total, Error::InvalidResourceConfiguration)?;
    let size = (least.max(SMALLEST_GROUP).next_multiple_of(GROUP_ALIGNMENT) as usize).min(total);
    let possible = total.checked_div(size).ok_or(Error::InvalidResourceConfiguration)?;
    if groups.is_null() {
        *count = possible as c_uint;
        return Ok(());
    }
    ensure(*count > 0)?;
    let made = possible.min(*count as usize);
    *count = made as c_uint;
    remainder.set(input.part(made * size..total));
    let parts = (0..made).map(|group| input.part(group * size..(group + 1) * size));
    // SAFETY: `count` was the capacity of `groups`, and `made` is no more.
    unsafe { groups.fill(made, parts) }
}

pub unsafe fn partition(
    out: Out<CUdevResourceDesc>,
    parts: List<CUdevResource>,
    count: c_uint,
) -> Result {
    // SAFETY: `count` is the length of `parts`.
    let parts = unsafe { parts.slice(count as usize) }?.iter().map(Multiprocessors::decode);
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let device = parts.first().ok_or(Error::InvalidValue)?.device;
    let mut units: Vec<_> = parts.iter().flat_map(|part| part.units.iter().copied()).collect();
    units.sort_unstable();
    let disjoint = units.is_sorted_by(|a, b| a < b);
    let one_device = parts.iter().all(|part| part.device == device);
    require(disjoint && one_device, Error::InvalidResourceConfiguration)?;
    out.set(Partition::table().insert(|handle| Partition { handle, device, units })?.raw())
}

pub fn create(
    out: Out<CUgreenCtx>,
    partition: Arc<Partition>,
    device: &'static Device,
    flags: c_uint,
) -> Result {
    ensure(flags == CU_GREEN_CTX_DEFAULT_STREAM && partition.device == device)?;
    let share = Share { primary: primary::acquire(device)?, units: partition.units.clone() };
    let context = Context::table().insert(|h| Context::new(h, device, Kind::Green(share), 0))?;
    out.set(Green::table().insert(|handle| Green { handle, context })?.raw())
}

pub fn destroy(green: Arc<Green>) -> Result {
    green.unregister()?;
    let context = &green.context;
    let result = context.tear_down();
    stack::pop_if_current(context.handle);
    context.unregister().and(result).and(primary::release(context.device))
}

pub fn as_context(out: Out<CUcontext>, green: Arc<Green>) -> Result {
    out.set(green.context.raw())
}

pub fn id(raw: CUgreenCtx, out: Out<u64>) -> Result {
    let context = if raw.is_null() { stack::top()? } else { Green::find(raw)?.context.clone() };
    require(context.share().is_some(), Error::InvalidContext)?;
    out.set(context.id)
}
