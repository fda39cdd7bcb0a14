//! The CPU and the GPUs, as HIP sees them.

use vgpu_core::chip::{MAX_GROUP_SIZE, SIMDS_PER_PROCESSOR};
use vgpu_core::memory::Location;

use crate::api::{Error, Out, Status, Untyped, Visitor, apply, export, refuse, set_text};
use crate::generated::*;
use crate::runtime::{chip, runtime};
use crate::{image, pool, queue};

const ISA_HANDLE: u64 = 1;

/// Newer than the headers that `generated` is made from.
const SCRATCH_LIMIT_MAX: hsa_agent_info_t = 0xa116;
const SCRATCH_LIMIT_CURRENT: hsa_agent_info_t = 0xa117;

/// The sizes of the arrays that receive a name and a UUID.
const NAME_BYTES: usize = 64;
const UUID_BYTES: usize = 21;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq)]
pub struct Agent(pub u64);

impl Agent {
    const CPU: u64 = 1;

    pub fn at(location: Location) -> Self {
        match location {
            Location::Host => Self(Self::CPU),
            Location::Device(device) => Self(Self::CPU + 1 + u64::from(device)),
        }
    }

    pub fn location(self) -> Result<Location, Error> {
        match self.0.wrapping_sub(Self::CPU) {
            0 => Ok(Location::Host),
            number if number <= runtime().devices.into() => Ok(Location::Device(number as u32 - 1)),
            _ => Err(Error::INVALID_AGENT),
        }
    }

    /// Fails for the CPU.
    pub fn device(self) -> Result<u32, Error> {
        match self.location()? {
            Location::Device(device) => Ok(device),
            Location::Host => Err(Error::INVALID_AGENT),
        }
    }

    /// This agent's bit in a region's readers and writers. The CPU has none.
    pub fn bit(self) -> Result<u32, Error> {
        self.location().map(|_| self.device().map_or(0, |device| 1 << device))
    }
}

#[apply(export)]
fn hsa_iterate_agents(visit: Visitor<Agent>, data: usize) -> Status {
    let mut locations =
        [Location::Host].into_iter().chain((0..runtime().devices).map(Location::Device));
    locations.try_for_each(|location| visit(Agent::at(location), data))
}

#[apply(export)]
unsafe fn hsa_agent_get_info(agent: Agent, attribute: hsa_agent_info_t, answer: Untyped) -> Status {
    // SAFETY: the caller has room for the attribute's type.
    unsafe {
        match (agent.location()?, attribute) {
            (Location::Device(device), _) => describe_gpu(device, attribute, answer),
            (Location::Host, HSA_AGENT_INFO_DEVICE) => answer.set(HSA_DEVICE_TYPE_CPU),
            (Location::Host, _) => Err(Error::INVALID_ARGUMENT),
        }
    }
}

/// # Safety
/// `answer` must be null or have room for the attribute's type.
unsafe fn describe_gpu(device: u32, attribute: hsa_agent_info_t, answer: Untyped) -> Status {
    let (chip, card) = (chip(), &chip().card);
    let simds = SIMDS_PER_PROCESSOR / chip.units_per_processor;
    let mut extensions = [0u8; 128];
    extensions[0] = 1 << HSA_EXTENSION_IMAGES;
    // SAFETY: the caller's promise, and each arm gives its attribute's type.
    unsafe {
        match attribute {
            HSA_AGENT_INFO_NAME => set_text(answer, chip.name, NAME_BYTES),
            HSA_AGENT_INFO_VENDOR_NAME => set_text(answer, "AMD", NAME_BYTES),
            HSA_AGENT_INFO_PROFILE => answer.set(HSA_PROFILE_BASE),
            HSA_AGENT_INFO_WAVEFRONT_SIZE => answer.set(chip.lanes()),
            HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.set([MAX_GROUP_SIZE as u16; 3]),
            HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.set(MAX_GROUP_SIZE),
            HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.set(queue::MAX_SIZE),
            HSA_AGENT_INFO_DEVICE => answer.set(HSA_DEVICE_TYPE_GPU),
            HSA_AGENT_INFO_CACHE_SIZE => {
                let [first, second, third] = card.cache_kib.map(|size| size << 10);
                answer.set([first, second, third, 0])
            }
            HSA_AGENT_INFO_EXTENSIONS => answer.set(extensions),
            HSA_AGENT_INFO_VERSION_MAJOR | HSA_AGENT_INFO_VERSION_MINOR => answer.set(1u16),
            HSA_AMD_AGENT_INFO_CHIP_ID => answer.set(card.pci_id),
            HSA_AMD_AGENT_INFO_CACHELINE_SIZE => answer.set(64u32),
            HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
            | HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => answer.set(chip.compute_units()),
            HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => answer.set(card.clock_mhz),
            HSA_AMD_AGENT_INFO_DRIVER_NODE_ID => answer.set(1 + device),
            HSA_AMD_AGENT_INFO_BDFID => answer.set(pci_bus(device) << 8),
            HSA_AMD_AGENT_INFO_MEMORY_WIDTH => answer.set(card.memory_bits),
            HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => answer.set(card.memory_mhz),
            HSA_AMD_AGENT_INFO_PRODUCT_NAME => {
                set_text(answer, &format!("zluda virtual {}", chip.name), NAME_BYTES)
            }
            HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => answer.set(simds * chip.waves_per_simd),
            HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => answer.set(simds),
            HSA_AMD_AGENT_INFO_HDP_FLUSH => answer.set([0usize; 2]),
            HSA_AMD_AGENT_INFO_DOMAIN | HSA_AMD_AGENT_INFO_ASIC_REVISION => answer.set(0u32),
            HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => answer.set(true),
            HSA_AMD_AGENT_INFO_UUID => {
                set_text(answer, &format!("GPU-7a6c756461{:06x}", device + 1), UUID_BYTES)
            }
            HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => answer.set(false),
            HSA_AMD_AGENT_INFO_MEMORY_AVAIL => answer.set(pool::available(device)),
            HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => answer.set(chip.realtime_hz),
            HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => answer.set(2u32),
            HSA_AMD_AGENT_INFO_NUM_XCC => answer.set(chip.dies),
            HSA_AMD_AGENT_INFO_NEAREST_CPU => answer.set(Agent::at(Location::Host)),
            HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES | HSA_AMD_AGENT_INFO_AQL_EXTENSIONS => {
                answer.set([0u8; 8])
            }
            // These count what queues keep between kernels, and ours keep none.
            SCRATCH_LIMIT_MAX | SCRATCH_LIMIT_CURRENT => answer.set(0u64),
            _ => {
                let limit = image::limit(attribute).ok_or(Error::INVALID_ARGUMENT)?;
                // AMD's runtime lists the extension for every chip, and gives limits of zero.
                let limit = limit.iter().map(|&most| if chip.has_images { most } else { 0 });
                answer.out_list().fill(limit.len(), limit)
            }
        }
    }
}

#[apply(export)]
fn hsa_agent_extension_supported(
    extension: u16,
    agent: Agent,
    major: u16,
    minor: u16,
    supported: Out<bool>,
) -> Status {
    supported.set(
        agent.location()? != Location::Host
            && (extension.into(), major, minor) == (HSA_EXTENSION_IMAGES, 1, 0),
    )
}

/// HIP 6.3 rejects a GPU that lists a generic ISA as well.
#[apply(export)]
fn hsa_agent_iterate_isas(agent: Agent, visit: Visitor<u64>, data: usize) -> Status {
    if agent.location()? == Location::Host { Ok(()) } else { visit(ISA_HANDLE, data) }
}

#[apply(export)]
unsafe fn hsa_isa_get_info_alt(isa: u64, attribute: hsa_isa_info_t, answer: Untyped) -> Status {
    let name = format!("amdgcn-amd-amdhsa--{}", chip().target_id());
    // SAFETY: the caller has room for the attribute's type, which each arm gives.
    unsafe {
        match (isa, attribute) {
            (ISA_HANDLE, HSA_ISA_INFO_NAME_LENGTH) => answer.set(name.len() as u32 + 1),
            (ISA_HANDLE, HSA_ISA_INFO_NAME) => set_text(answer, &name, name.len() + 1),
            _ => Err(Error::INVALID_ARGUMENT),
        }
    }
}

#[apply(export)]
fn hsa_amd_coherency_set_type(_agent: Agent, _type: u32) -> Status {
    refuse("changing the coherency type")
}

#[apply(export)]
fn hsa_amd_agent_set_async_scratch_limit(_agent: Agent, _bytes: usize) -> Status {
    refuse("keeping scratch memory between kernels")
}

pub fn pci_bus(device: u32) -> u32 {
    3 + device
}
