//! The devices that the program sees, and questions about them.

pub mod attribute;
pub mod shared;
mod visible;

use std::ffi::CStr;

use host::settings::{or_warn, switch_setting};
use ptx::Target;

use ffi::Argument;

use crate::prelude::*;

pub struct Device {
    pub ordinal: CUdevice,
    pub gpu: hip::Gpu,
    pub properties: AssertSend<hip::Properties>,
    pub target: Target,
    /// Such as 86 for 8.6.
    pub capability: u32,
    pub uuid: [u8; 16],
}

static DEVICES: OnceCell<Vec<Device>> = OnceCell::new();

/// State that a higher area keeps for each device.
pub struct PerDevice<T>(OnceCell<Vec<T>>);

impl<T: Default> PerDevice<T> {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    pub fn of(&self, device: &Device) -> &T {
        let make = || DEVICES.wait().iter().map(|_| T::default()).collect();
        &self.0.get_or_init(make)[device.ordinal as usize]
    }
}

fn text(characters: &[c_char]) -> String {
    let bytes = characters.iter().take_while(|&&c| c != 0).map(|&c| c as u8);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

/// AMD's Vulkan and OpenGL drivers give the PCI address, and programs find their device by comparing
/// the two. The parts of a partitioned GPU have one address, so the later ones keep HIP's UUID.
fn uuids_of<'a>(all: impl Iterator<Item = &'a hip::Properties>) -> Vec<[[u8; 16]; 2]> {
    let mut uuids: Vec<[[u8; 16]; 2]> = Vec::new();
    for properties in all {
        let (mut uuid, hips) = ([0; 16], hips_uuid(properties));
        let address = [properties.pciDomainID, properties.pciBusID, properties.pciDeviceID, 0];
        uuid.copy_from_slice(address.map(i32::to_le_bytes).as_flattened());
        let is_taken = uuids.iter().any(|other| other[0] == uuid);
        uuids.push([if is_taken { hips } else { uuid }, hips]);
    }
    uuids
}

/// HIP's UUID is the text of a serial number, which some GPUs lack. Those get their PCI address.
fn hips_uuid(properties: &hip::Properties) -> [u8; 16] {
    let mut uuid = properties.uuid.bytes.map(|byte| byte as u8);
    if !uuid.iter().all(u8::is_ascii_hexdigit) {
        let address = [0x1002, properties.pciDomainID, properties.pciBusID, properties.pciDeviceID];
        uuid.copy_from_slice(address.map(i32::to_be_bytes).as_flattened());
    }
    uuid
}

/// The GPU's row in the compiler's table. The error is a message for the user.
fn target_of(properties: &hip::Properties) -> std::result::Result<Target, String> {
    let target = Target::parse(&text(&properties.gcnArchName)).map_err(|it| it.to_string())?;
    match properties.warpSize {
        lanes if lanes as u32 == target.wave_lanes() => Ok(target),
        lanes => Err(format!(
            "its waves have {lanes} lanes, so it is no {}; unset HSA_OVERRIDE_GFX_VERSION",
            target.id()
        )),
    }
}

/// Numbers the GPUs that we can compile for, discrete ones first, as CUDA_VISIBLE_DEVICES filters them.
///
/// Programs share work evenly among their devices, so an integrated GPU would hold a card back. It is
/// shown beside one only on request, even if this ROCm is too old for the card.
pub fn discover(gpus: Vec<hip::Gpu>, capability: u32, jit: &jit::Jit) -> Result {
    let (version, mut usable, mut has_card) = (hip::version()?, Vec::new(), false);
    for gpu in gpus {
        let properties = gpu.properties()?;
        let target = target_of(&properties);
        has_card |= target.is_ok() && properties.integrated == 0;
        let suited = |target: Target| {
            let checked = version.check(target.id()).and_then(|()| jit.check_compiler(&target));
            checked.map(|()| target).map_err(|error| error.to_string())
        };
        match target.and_then(suited) {
            Ok(target) => usable.push((gpu, properties, target)),
            Err(error) => {
                host::log::warning(format_args!("not using {}: {error}", text(&properties.name)))
            }
        }
    }
    usable.sort_by_key(|(_, properties, _)| properties.integrated);
    let uuids = uuids_of(usable.iter().map(|(_, properties, _)| properties));
    let shown = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
        Some(list) => visible::select(&list.to_string_lossy(), &uuids)?,
        None if has_card && or_warn(switch_setting("ZLUDA_INTEGRATED_GPU")) != Some(true) => {
            let cards = usable.partition_point(|(_, properties, _)| properties.integrated == 0);
            for (_, properties, _) in &usable[cards..] {
                let name = text(&properties.name);
                host::log::info(format_args!("hiding {name}; ZLUDA_INTEGRATED_GPU=1 shows it"));
            }
            (0..cards).collect()
        }
        None => (0..usable.len()).collect(),
    };
    require(!shown.is_empty(), Error::NoDevice)?;
    let devices = shown.into_iter().zip(0..).map(|(index, ordinal)| {
        let (gpu, properties, target) = usable[index].clone();
        host::log::info(format_args!(
            "device {ordinal} is {} ({}), shown as compute capability {}.{}",
            text(&properties.name),
            target.id(),
            capability / 10,
            capability % 10
        ));
        Device {
            ordinal,
            gpu,
            properties: assert_send(properties),
            target,
            capability,
            uuid: uuids[index][0],
        }
    });
    for device in DEVICES.get_or_init(|| devices.collect()) {
        if !device.has_link_atomics() {
            let (name, cure) = (text(&device.properties.name), host::rocm::CURE_FOR_NO_ATOMICS);
            host::log::warning(format_args!("{name}: {}; {cure}", host::rocm::NO_ATOMICS));
        }
    }
    Ok(())
}

impl Device {
    pub fn all() -> Result<&'static [Self]> {
        DEVICES.get().map(Vec::as_slice).ok_or(Error::NotInitialized)
    }

    /// Whether the link to host memory carries addition, exchange and compare-and-swap.
    pub fn has_link_atomics(&self) -> bool {
        self.properties.hostNativeAtomicSupported != 0
    }

    pub fn get(ordinal: CUdevice) -> Result<&'static Self> {
        Self::all()?.get(ordinal as usize).ok_or(Error::InvalidDevice)
    }

    /// The device that a location names, if it names one.
    pub fn at(location: &CUmemLocation) -> Result<&'static Self> {
        ensure(location.type_ == CU_MEM_LOCATION_TYPE_DEVICE)?;
        Self::get(location_id(location))
    }

    pub fn location(&self) -> CUmemLocation {
        let mut location =
            CUmemLocation { type_: CU_MEM_LOCATION_TYPE_DEVICE, ..Default::default() };
        location.__bindgen_anon_1.id = self.ordinal;
        location
    }

    pub fn multiprocessors(&self) -> u32 {
        self.properties.multiProcessorCount as u32
    }

    /// The domain, the bus and the device.
    pub fn pci_address(&self) -> [c_int; 3] {
        [self.properties.pciDomainID, self.properties.pciBusID, self.properties.pciDeviceID]
    }

    /// Only Windows gives adapters one.
    pub fn luid(&self) -> Option<[u8; 8]> {
        cfg!(windows).then(|| self.properties.luid.map(|byte| byte as u8))
    }

    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        Ok(self != peer && self.gpu.can_access(peer.gpu)?)
    }
}

pub fn location_id(location: &CUmemLocation) -> c_int {
    // SAFETY: the union holds only integers.
    unsafe { location.__bindgen_anon_1.id }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Argument<'_, CUdevice, Error> for &'static Device {
    unsafe fn from_raw(&ordinal: &CUdevice) -> Result<Self> {
        Device::get(ordinal)
    }
}

pub fn count(out: Out<c_int>) -> Result {
    out.set(Device::all()?.len() as c_int)
}

pub fn by_ordinal(out: Out<CUdevice>, device: &'static Device) -> Result {
    out.set(device.ordinal)
}

pub unsafe fn name(out: OutList<c_char>, capacity: c_int, device: &'static Device) -> Result {
    ensure(capacity > 0)?;
    // SAFETY: `capacity` is that of `out`.
    unsafe { out.fill_text(capacity as usize, &text(&device.properties.name)) }.map(drop)
}

pub fn uuid(out: Out<CUuuid>, device: &'static Device) -> Result {
    out.set(CUuuid { bytes: device.uuid.map(|byte| byte as c_char) })
}

/// Windows's cudart does not start without an answer.
pub unsafe fn luid(
    out: OutList<c_char>,
    node_mask: Out<c_uint>,
    device: &'static Device,
) -> Result {
    let luid = device.luid().ok_or(Error::NotSupported)?;
    // SAFETY: `out` has room for a LUID.
    unsafe { out.fill(luid.len(), luid.map(|byte| byte as c_char)) }?;
    node_mask.set(device.properties.luidDeviceNodeMask)
}

pub fn total_memory(out: Out<usize>, device: &'static Device) -> Result {
    out.set(device.properties.totalGlobalMem)
}

pub fn compute_capability(major: Out<c_int>, minor: Out<c_int>, device: &'static Device) -> Result {
    major.set(device.capability as c_int / 10)?;
    minor.set(device.capability as c_int % 10)
}

pub unsafe fn pci_bus_id(out: OutList<c_char>, capacity: c_int, device: &'static Device) -> Result {
    let [domain, bus, slot] = device.pci_address();
    let id = format!("{domain:04X}:{bus:02X}:{slot:02X}.0");
    // SAFETY: `capacity` is that of `out`.
    ensure(capacity > 0 && unsafe { out.fill_text(capacity as usize, &id) }? == id.len())
}

/// Reads `[domain:]bus:device[.function]`.
fn parse_pci_address(id: &str) -> Option<[c_int; 3]> {
    let address = id.split('.').next()?;
    let numbers = address.split(':').map(|part| c_int::from_str_radix(part, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, slot] => Some([0, bus, slot]),
        [domain, bus, slot] => Some([domain, bus, slot]),
        _ => None,
    }
}

pub fn by_pci_bus_id(out: Out<CUdevice>, id: &CStr) -> Result {
    let address = parse_pci_address(&id.to_string_lossy()).ok_or(Error::InvalidValue)?;
    let device = Device::all()?.iter().find(|device| device.pci_address() == address);
    out.set(device.ok_or(Error::InvalidDevice)?.ordinal)
}

/// Execution affinity needs NVIDIA's MPS server.
pub fn supports_affinity(out: Out<c_int>, kind: CUexecAffinityType, _: &'static Device) -> Result {
    ensure(kind == CU_EXEC_AFFINITY_TYPE_SM_COUNT)?;
    out.set(0)
}

pub fn can_access_peer(out: Out<c_int>, device: &'static Device, peer: &'static Device) -> Result {
    out.set(device.can_access(peer)?.into())
}

pub fn peer_attribute(
    out: Out<c_int>,
    attribute: CUdevice_P2PAttribute,
    device: &'static Device,
    peer: &'static Device,
) -> Result {
    require(device != peer, Error::InvalidDevice)?;
    out.set(match attribute {
        CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED => device.can_access(peer)?.into(),
        CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK
        | CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED => 0,
        _ => return Err(Error::InvalidValue),
    })
}

/// PCIe carries too few atomic operations to promise any.
pub unsafe fn host_atomics(
    out: OutList<c_uint>,
    operations: List<CUatomicOperation>,
    count: c_uint,
    _: &'static Device,
) -> Result {
    // SAFETY: `count` is the length of `operations`.
    let operations = unsafe { operations.slice(count as usize) }?;
    ensure(count > 0 && operations.iter().all(|&operation| operation < CU_ATOMIC_OPERATION_MAX))?;
    // SAFETY: `out` is as long as `operations`.
    unsafe { out.fill(operations.len(), std::iter::repeat(0)) }
}

pub unsafe fn peer_atomics(
    out: OutList<c_uint>,
    operations: List<CUatomicOperation>,
    count: c_uint,
    device: &'static Device,
    peer: &'static Device,
) -> Result {
    require(device != peer, Error::InvalidDevice)?;
    // SAFETY: the arguments mean the same there.
    unsafe { host_atomics(out, operations, count, device) }
}
