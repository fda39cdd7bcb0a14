//! The GPUs we compile for, each as a row of facts.
//!
//! No code asks which generation it compiles for. It matches on the fact that it needs, with no
//! wildcard arm, so a new kind of GPU breaks the build wherever it needs handling.

use crate::interface::DescriptorLayout;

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
    pub hardware_id: HardwareId,
    pub dot: Dot,
    pub matrix: MatrixUnit,
    pub images: Images,
    pub descriptors: DescriptorLayout,
    /// A transcendental instruction's result can be read before it is ready.
    pub has_transcendental_hazard: bool,
}

/// How warps map to the hardware's waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wave {
    /// A wave has 32 lanes, and is one warp.
    Lanes32,
}

/// The instructions that move data between lanes in a fixed pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CrossLane {
    /// DPP with `row_share` and `row_xmask`, `v_permlane16` and `v_permlanex16`.
    Dpp16,
}

/// How rounding and denormal modes are changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModeSwitch {
    /// `s_round_mode` and `s_denorm_mode`.
    Immediate,
}

/// How a wave waits for its memory operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counters {
    /// `s_waitcnt`, and `s_waitcnt_vscnt` for stores.
    Combined,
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

/// The register that says where on the chip a wave runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HardwareId {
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
    /// WMMA in RDNA3's layout. RDNA4's has another, which we do not generate.
    Rdna3Wmma,
}

/// How textures and surfaces are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Images {
    /// By image instructions. With these cache bits, one sees what other compute units wrote.
    Instructions { coherent_cache_policy: u32 },
}

const GLC: u32 = 1;
const DLC: u32 = 1 << 2;
const SCOPE_DEVICE: u32 = 2 << 3;

const RDNA1: Facts = Facts {
    wave: Wave::Lanes32,
    cross_lane: CrossLane::Dpp16,
    mode_switch: ModeSwitch::Immediate,
    counters: Counters::Combined,
    clock: Clock::ScalarMemory,
    hardware_id: HardwareId::Id1,
    dot: Dot::None,
    matrix: MatrixUnit::None,
    images: Images::Instructions { coherent_cache_policy: GLC | DLC },
    descriptors: DescriptorLayout::Rdna1,
    has_transcendental_hazard: false,
};

const RDNA2: Facts = Facts { dot: Dot::SameSign, descriptors: DescriptorLayout::Rdna2, ..RDNA1 };

const RDNA3: Facts = Facts {
    clock: Clock::Message,
    dot: Dot::MixedSign,
    matrix: MatrixUnit::Rdna3Wmma,
    images: Images::Instructions { coherent_cache_policy: GLC },
    descriptors: DescriptorLayout::Rdna3,
    has_transcendental_hazard: true,
    ..RDNA2
};

const RDNA3_5: Facts = Facts { has_transcendental_hazard: false, ..RDNA3 };

const RDNA4: Facts = Facts {
    counters: Counters::Separate,
    matrix: MatrixUnit::None,
    images: Images::Instructions { coherent_cache_policy: SCOPE_DEVICE },
    descriptors: DescriptorLayout::Rdna4,
    ..RDNA3_5
};

const PROCESSORS: &[(&[&str], Facts)] = &[
    (&["gfx1010", "gfx1013"], RDNA1),
    (&["gfx1011", "gfx1012"], Facts { dot: Dot::SameSign, ..RDNA1 }),
    (&["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"], RDNA2),
    (&["gfx1100", "gfx1101", "gfx1102", "gfx1103"], RDNA3),
    (&["gfx1150", "gfx1151", "gfx1152", "gfx1153"], RDNA3_5),
    (&["gfx1200", "gfx1201"], RDNA4),
];

/// How the names of GCN and CDNA processors begin.
const WAVE64_FAMILIES: [&str; 4] = ["gfx6", "gfx7", "gfx8", "gfx9"];

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("unknown GPU target `{0}`; the known ones are gfx1010 to gfx1201")]
    Unknown(String),
    #[error("`{0}` runs waves of 64 lanes, which are not supported; RDNA (gfx1010 on) is needed")]
    Wave64(String),
}

impl Target {
    /// Reads a target ID as HIP reports it, such as `gfx1100` or `gfx1010:xnack-`.
    pub fn parse(id: &str) -> Result<Self, TargetError> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or_default();
        if WAVE64_FAMILIES.iter().any(|family| name.starts_with(family)) {
            return Err(TargetError::Wave64(name.escape_debug().to_string()));
        }
        let has_known_features = parts.all(|feature| matches!(feature, "xnack+" | "xnack-"));
        let row = PROCESSORS.iter().find(|(names, _)| has_known_features && names.contains(&name));
        let &(_, facts) = row.ok_or_else(|| TargetError::Unknown(id.escape_debug().to_string()))?;
        Ok(Self { id: id.to_owned(), facts })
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
