//! The CPU and the GPUs, as HIP sees them. The figures are a Radeon RX 7900 XTX's.

use crate::api::{Answer, Error, Out, Status, Visitor, refuse};
use crate::runtime::{EXTENSION_IMAGES, runtime};
use crate::{image, pool, queue};
use vgpu_core::gfx1100::{MAX_GROUP_SIZE, PROCESSORS, REALTIME_HZ, WAVES_PER_SIMD};
use vgpu_core::memory::Location;

const ISA_NAME: &str = "amdgcn-amd-amdhsa--gfx1100";
const ISA_HANDLE: u64 = 1100;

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

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visit: Visitor<Agent>, data: usize) -> Status {
    let mut locations =
        [Location::Host].into_iter().chain((0..runtime().devices).map(Location::Device));
    locations.try_for_each(|location| visit(Agent::at(location), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: Agent, attribute: u32, answer: Answer) -> Status {
    const DEVICE_TYPE: u32 = 0x11;
    let Location::Device(device) = agent.location()? else {
        return if attribute == DEVICE_TYPE {
            answer.set(0u32)
        } else {
            Err(Error::INVALID_ARGUMENT)
        };
    };
    let mut extensions = [0u8; 128];
    extensions[0] = 1 << EXTENSION_IMAGES;
    match attribute {
        0x00 /* name */ => answer.set_text("gfx1100", 64),
        0x01 /* vendor */ => answer.set_text("AMD", 64),
        0x04 /* profile: base */ => answer.set(0u32),
        0x06 /* wave size */ => answer.set(32u32),
        0x07 /* workgroup dimensions */ => answer.set([MAX_GROUP_SIZE as u16; 3]),
        0x08 /* workgroup size */ => answer.set(MAX_GROUP_SIZE),
        0x0e /* queue size */ => answer.set(queue::MAX_SIZE),
        DEVICE_TYPE => answer.set(1u32),
        0x12 /* cache sizes */ => answer.set([32u32 << 10, 6 << 20, 96 << 20, 0]),
        0x14 /* extensions */ => answer.set(extensions),
        0x15 | 0x16 /* version */ => answer.set(1u16),
        0x3000..=0x30ff => image::limit(attribute, answer),
        0xa000 /* chip */ => answer.set(0x744cu32),
        0xa001 /* cache line */ => answer.set(64u32),
        0xa002 | 0xa014 /* compute units, and those for cooperative launches */ => answer.set(2 * PROCESSORS),
        0xa003 /* MHz */ => answer.set(2300u32),
        0xa004 /* node */ => answer.set(1 + device),
        0xa006 /* PCI bus, device and function */ => answer.set((3 + device) << 8),
        0xa007 /* memory bus width */ => answer.set(384u32),
        0xa008 /* memory MHz */ => answer.set(1249u32),
        0xa009 /* product */ => answer.set_text("zluda virtual gfx1100", 64),
        0xa00a /* waves per compute unit */ => answer.set(2 * WAVES_PER_SIMD),
        0xa00b /* SIMDs per compute unit */ => answer.set(2u32),
        0xa00e /* registers that flush the host data path */ => answer.set([0usize; 2]),
        0xa00f | 0xa012 /* PCI domain, revision */ => answer.set(0u32),
        0xa010 /* cooperative queues */ => answer.set(true),
        0xa011 /* UUID */ => answer.set_text(&format!("GPU-7a6c756461{:06x}", device + 1), 21),
        0xa013 /* the host reaches device memory */ => answer.set(false),
        0xa015 /* free memory */ => answer.set(pool::available(device)),
        0xa016 /* clock of kernels */ => answer.set(REALTIME_HZ),
        0xa10a /* copy engines */ => answer.set(2u32),
        0xa111 /* compute dies */ => answer.set(1u32),
        0xa113 /* nearest CPU */ => answer.set(Agent::at(Location::Host)),
        0xa114 /* memory properties */ => answer.set([0u8; 8]),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    extension: u16,
    agent: Agent,
    major: u16,
    minor: u16,
    supported: Out<bool>,
) -> Status {
    supported.set(
        agent.location()? != Location::Host
            && (extension, major, minor) == (EXTENSION_IMAGES, 1, 0),
    )
}

/// HIP 6.3 rejects a GPU that lists a generic ISA as well.
#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(agent: Agent, visit: Visitor<u64>, data: usize) -> Status {
    if agent.location()? == Location::Host { Ok(()) } else { visit(ISA_HANDLE, data) }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(isa: u64, attribute: u32, answer: Answer) -> Status {
    match (isa, attribute) {
        (ISA_HANDLE, 0 /* name length */) => answer.set(ISA_NAME.len() as u32 + 1),
        (ISA_HANDLE, 1 /* name */) => answer.set_text(ISA_NAME, ISA_NAME.len() + 1),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_coherency_set_type(_agent: Agent, _type: u32) -> Status {
    refuse("changing the coherency type")
}
