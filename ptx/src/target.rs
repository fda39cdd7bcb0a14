//! The GPUs we compile for, each as a row of facts.
//!
//! No code asks which generation it compiles for. It matches on the fact that it needs, with no
//! wildcard arm, so a new kind of GPU breaks the build wherever it needs handling.

use crate::interface::{DescriptorLayout, ImageSupport};
use crate::limits;

/// A processor, with the features that its target ID switches on or off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    id: String,
    pub(crate) facts: Facts,
}

/// What the compiler needs to know of a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub wave: Wave,
    pub cross_lane: CrossLane,
    pub mode_switch: ModeSwitch,
    pub counters: Counters,
    pub clock: Clock,
    pub tick: Tick,
    pub hardware_id: HardwareId,
    pub dot: Dot,
    pub matrix: MatrixUnit,
    pub accumulators: Accumulators,
    pub images: Images,
    pub descriptors: DescriptorLayout,
    pub hazards: Hazards,
}

/// How wide the hardware's waves are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wave {
    /// A wave has 32 lanes, and is one warp.
    Lanes32,
    /// A wave has 64 lanes, and holds one warp or two, as the kernel's [`Mapping`](crate::Mapping) says.
    Lanes64,
}

/// The instructions that move data between lanes in a fixed pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CrossLane {
    /// DPP with `row_share` and `row_xmask`, `v_permlane16` and `v_permlanex16`.
    Dpp16,
    /// DPP without those, and `ds_swizzle`.
    Swizzle,
}

/// How rounding and denormal modes are changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModeSwitch {
    /// `s_round_mode` and `s_denorm_mode`.
    Immediate,
    /// `s_setreg`.
    Register,
}

/// How a wave waits for its memory operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counters {
    /// `s_waitcnt` alone.
    Single,
    /// `s_waitcnt`, and `s_waitcnt_vscnt` for stores. With this operand, the first waits only for the LDS.
    Combined { lds_alone: u16 },
    /// An instruction for each kind, such as `s_wait_loadcnt`.
    Separate,
}

/// How the real-time counter is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    /// `s_memrealtime`.
    ScalarMemory,
    /// `s_sendmsg_rtn`.
    Message,
}

/// How long a tick of the real-time counter lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tick {
    TenNanoseconds,
    /// It depends on the board, so the driver passes it to the kernel.
    Passed,
}

/// What our assembly must wait for, since LLVM does not look inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hazards {
    None,
    /// A transcendental instruction's result can be read before it is ready.
    Transcendental,
    /// Some pairs of instructions must be a few others apart.
    WaitStates,
}

/// The register that says where on the chip a wave runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HardwareId {
    /// `HW_ID`.
    Id,
    /// `HW_ID`, and `XCC_ID` for the die.
    IdAndDie,
    /// `HW_ID1`.
    Id1,
}

/// The dot products of packed bytes that a processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dot {
    None,
    /// Both operands are signed, or neither is.
    SameSign,
    MixedSign,
}

/// The matrix instructions that we use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixUnit {
    None,
    Rdna3Wmma,
    Rdna4Wmma,
    /// Its products of bytes are all signed.
    Mfma {
        has_bfloat: bool,
    },
}

/// The registers that CDNA has for the sums of matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accumulators {
    None,
    Separate,
    /// They share a file with the vector registers, and count among them.
    Unified,
}

/// How textures and surfaces are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Images {
    /// Arrays are linear memory.
    None,
    Instructions {
        /// With these cache bits, one sees what other compute units wrote.
        coherent_cache_policy: u32,
        /// It has those that sample level 0, and that gather.
        samples: bool,
    },
}

const GLC: u32 = 1;
const DLC: u32 = 1 << 2;
const SCOPE_DEVICE: u32 = 2 << 3;

const GCN3: Facts = Facts {
    wave: Wave::Lanes64,
    cross_lane: CrossLane::Swizzle,
    mode_switch: ModeSwitch::Register,
    counters: Counters::Single,
    clock: Clock::ScalarMemory,
    tick: Tick::Passed,
    hardware_id: HardwareId::Id,
    dot: Dot::None,
    matrix: MatrixUnit::None,
    accumulators: Accumulators::None,
    images: Images::Instructions { coherent_cache_policy: GLC, samples: true },
    descriptors: DescriptorLayout::Gcn3,
    hazards: Hazards::WaitStates,
};

const GCN5: Facts = Facts { descriptors: DescriptorLayout::Gcn5, ..GCN3 };

const VEGA20: Facts = Facts { dot: Dot::SameSign, ..GCN5 };

const CDNA1: Facts = Facts {
    matrix: MatrixUnit::Mfma { has_bfloat: false },
    accumulators: Accumulators::Separate,
    ..VEGA20
};

const CDNA2: Facts = Facts {
    matrix: MatrixUnit::Mfma { has_bfloat: true },
    accumulators: Accumulators::Unified,
    images: Images::Instructions { coherent_cache_policy: GLC, samples: false },
    ..CDNA1
};

const CDNA3: Facts = Facts { hardware_id: HardwareId::IdAndDie, images: Images::None, ..CDNA2 };

const RDNA1: Facts = Facts {
    wave: Wave::Lanes32,
    cross_lane: CrossLane::Dpp16,
    mode_switch: ModeSwitch::Immediate,
    counters: Counters::Combined { lds_alone: 0xc07f },
    clock: Clock::ScalarMemory,
    tick: Tick::TenNanoseconds,
    hardware_id: HardwareId::Id1,
    dot: Dot::None,
    matrix: MatrixUnit::None,
    accumulators: Accumulators::None,
    images: Images::Instructions { coherent_cache_policy: GLC | DLC, samples: true },
    descriptors: DescriptorLayout::Rdna1,
    hazards: Hazards::None,
};

const RDNA2: Facts = Facts { dot: Dot::SameSign, descriptors: DescriptorLayout::Rdna2, ..RDNA1 };

const RDNA3: Facts = Facts {
    counters: Counters::Combined { lds_alone: 0xfc07 },
    clock: Clock::Message,
    dot: Dot::MixedSign,
    matrix: MatrixUnit::Rdna3Wmma,
    images: Images::Instructions { coherent_cache_policy: GLC, samples: true },
    descriptors: DescriptorLayout::Rdna3,
    hazards: Hazards::Transcendental,
    ..RDNA2
};

const RDNA3_5: Facts = Facts { hazards: Hazards::None, ..RDNA3 };

const RDNA4: Facts = Facts {
    counters: Counters::Separate,
    matrix: MatrixUnit::Rdna4Wmma,
    images: Images::Instructions { coherent_cache_policy: SCOPE_DEVICE, samples: true },
    descriptors: DescriptorLayout::Rdna4,
    ..RDNA3_5
};

const PROCESSORS: &[(&[&str], Facts)] = &[
    (&["gfx803"], GCN3),
    (&["gfx900", "gfx902", "gfx904", "gfx909", "gfx90c"], GCN5),
    (&["gfx906"], VEGA20),
    (&["gfx908"], CDNA1),
    (&["gfx90a"], CDNA2),
    (&["gfx942", "gfx950"], CDNA3),
    (&["gfx1010", "gfx1013"], RDNA1),
    (&["gfx1011", "gfx1012"], Facts { dot: Dot::SameSign, ..RDNA1 }),
    (&["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"], RDNA2),
    (&["gfx1100", "gfx1101", "gfx1102", "gfx1103"], RDNA3),
    (&["gfx1150", "gfx1151", "gfx1152", "gfx1153"], RDNA3_5),
    (&["gfx1200", "gfx1201"], RDNA4),
];

#[derive(Debug, thiserror::Error)]
#[error(
    "unknown GPU target `{0}`; the known ones are gfx803, gfx900 to gfx950 and gfx1010 to gfx1201"
)]
pub struct TargetError(String);

impl Target {
    /// Reads a target ID as HIP reports it, such as `gfx1100` or `gfx1010:xnack-`.
    pub fn parse(id: &str) -> Result<Self, TargetError> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or_default();
        let has_known_features = parts
            .all(|feature| matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc")));
        let row = PROCESSORS.iter().find(|(names, _)| has_known_features && names.contains(&name));
        let &(_, facts) = row.ok_or_else(|| TargetError(id.escape_debug().to_string()))?;
        Ok(Self { id: id.to_owned(), facts })
    }

    pub fn wave_lanes(&self) -> u32 {
        match self.facts.wave {
            Wave::Lanes32 => 32,
            Wave::Lanes64 => 64,
        }
    }

    /// The largest stack that we give a lane. A wave's private memory is shared among its lanes.
    pub fn most_stack_bytes(&self) -> u32 {
        limits::WAVE_STACK_BYTES / self.wave_lanes()
    }

    pub fn images(&self) -> ImageSupport {
        match self.facts.images {
            Images::None => ImageSupport::None,
            Images::Instructions { samples: false, .. } => ImageSupport::Planes,
            Images::Instructions { samples: true, .. } => ImageSupport::Sampling,
        }
    }

    /// Whether matrix products run on the GPU's matrix units, and not as lane exchanges.
    pub fn has_matrix_unit(&self) -> bool {
        self.facts.matrix != MatrixUnit::None
    }

    pub fn descriptor_layout(&self) -> DescriptorLayout {
        self.facts.descriptors
    }

    /// The full target ID, features included.
    pub fn id(&self) -> &str {
        &self.id
    }
}
