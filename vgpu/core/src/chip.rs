//! The chips that the virtual GPU can be, each as a row of facts about one real card.

use vgpu_isa::Generation;

pub const MAX_GROUP_LDS: u32 = 64 << 10;
pub const MAX_GROUP_SIZE: u32 = 1024;
pub const SIMDS_PER_PROCESSOR: u32 = 4;
/// Flat addresses in the 4 GiB from here are offsets into LDS.
pub const SHARED_APERTURE: u64 = 1 << 48;
/// Flat addresses in the 4 GiB from here are offsets into the lane's scratch.
pub const PRIVATE_APERTURE: u64 = 2 << 48;

#[derive(Debug, PartialEq)]
pub struct Chip {
    pub name: &'static str,
    pub generation: Generation,
    /// `EF_AMDGPU_MACH`.
    pub machine: u32,
    /// Whether each of these two features is on; nothing if the chip lacks it.
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,

    /// A processor is four SIMDs that share an LDS. That is one compute unit on gfx9, and a
    /// workgroup processor of two since.
    pub processors: u32,
    pub units_per_processor: u32,
    /// Compute dies (XCCs), the shader engines of each, and the shader arrays of each engine.
    pub dies: u32,
    pub engines: u32,
    pub arrays: u32,
    pub lds_per_processor: u32,
    pub waves_per_simd: u32,
    pub vgprs_per_simd: u32,
    /// A wave's vector registers are allocated in multiples of this.
    pub vgpr_granule: u32,
    /// The unit in which a kernel's descriptor counts them.
    pub descriptor_granule: u32,
    /// It has accumulation registers (AGPRs), which a wave's allocation includes.
    pub has_accumulators: bool,
    /// What `COMPUTE_TMPRING_SIZE` allows a wave, in bytes.
    pub max_wave_scratch: u32,
    pub has_images: bool,
    pub realtime_hz: u64,
    pub card: Card,
}

/// What the runtime reports, and no instruction depends on.
#[derive(Debug, PartialEq)]
pub struct Card {
    pub pci_id: u32,
    pub clock_mhz: u32,
    pub memory_gib: u64,
    pub memory_bits: u32,
    pub memory_mhz: u32,
    pub memory_gb_per_s: u32,
    /// The first three levels.
    pub cache_kib: [u32; 3],
}

const fn card(
    pci_id: u32,
    clock_mhz: u32,
    (memory_gib, memory_bits, memory_mhz, memory_gb_per_s): (u64, u32, u32, u32),
    cache_kib: [u32; 3],
) -> Card {
    Card { pci_id, clock_mhz, memory_gib, memory_bits, memory_mhz, memory_gb_per_s, cache_kib }
}

/// Instinct MI50.
const GFX906: Chip = Chip {
    name: "gfx906",
    generation: Generation::Gfx9,
    machine: 0x2f,
    sramecc: Some(true),
    xnack: Some(false),
    processors: 60,
    units_per_processor: 1,
    dies: 1,
    engines: 4,
    arrays: 1,
    lds_per_processor: 64 << 10,
    waves_per_simd: 10,
    vgprs_per_simd: 256,
    vgpr_granule: 4,
    descriptor_granule: 4,
    has_accumulators: false,
    max_wave_scratch: 1024 * 0x1fff,
    has_images: true,
    realtime_hz: 25_000_000,
    card: card(0x66a1, 1725, (32, 4096, 1000, 1024), [16, 4 << 10, 0]),
};

/// Instinct MI210.
const GFX90A: Chip = Chip {
    name: "gfx90a",
    generation: Generation::Gfx90a,
    machine: 0x3f,
    processors: 104,
    engines: 8,
    waves_per_simd: 8,
    vgprs_per_simd: 512,
    vgpr_granule: 8,
    descriptor_granule: 8,
    has_accumulators: true,
    card: card(0x740f, 1700, (64, 4096, 1600, 1638), [16, 8 << 10, 0]),
    ..GFX906
};

/// Instinct MI300X.
const GFX942: Chip = Chip {
    name: "gfx942",
    generation: Generation::Gfx942,
    machine: 0x4c,
    processors: 304,
    dies: 8,
    engines: 4,
    has_images: false,
    realtime_hz: 100_000_000,
    card: card(0x74a1, 2100, (192, 8192, 1300, 5300), [32, 4 << 10, 256 << 10]),
    ..GFX90A
};

/// Radeon RX 5700 XT.
const GFX1010: Chip = Chip {
    name: "gfx1010",
    generation: Generation::Gfx10_1,
    machine: 0x33,
    sramecc: None,
    xnack: Some(false),
    processors: 20,
    units_per_processor: 2,
    dies: 1,
    engines: 2,
    arrays: 2,
    lds_per_processor: 128 << 10,
    waves_per_simd: 20,
    vgprs_per_simd: 1024,
    vgpr_granule: 8,
    descriptor_granule: 8,
    has_accumulators: false,
    max_wave_scratch: 1024 * 0x1fff,
    has_images: true,
    realtime_hz: 100_000_000,
    card: card(0x731f, 2100, (8, 256, 875, 448), [16, 4 << 10, 0]),
};

/// Radeon RX 6900 XT.
const GFX1030: Chip = Chip {
    name: "gfx1030",
    generation: Generation::Gfx10_3,
    machine: 0x36,
    xnack: None,
    processors: 40,
    engines: 4,
    waves_per_simd: 16,
    vgpr_granule: 16,
    card: card(0x73bf, 2660, (16, 256, 1000, 512), [16, 4 << 10, 128 << 10]),
    ..GFX1010
};

/// Radeon RX 7900 XTX.
const GFX1100: Chip = Chip {
    name: "gfx1100",
    generation: Generation::Gfx11,
    machine: 0x41,
    processors: 48,
    engines: 6,
    vgprs_per_simd: 1536,
    vgpr_granule: 24,
    max_wave_scratch: 256 * 0x7fff,
    card: card(0x744c, 2300, (24, 384, 1249, 960), [32, 6 << 10, 96 << 10]),
    ..GFX1030
};

/// Radeon RX 9070 XT.
const GFX1201: Chip = Chip {
    name: "gfx1201",
    generation: Generation::Gfx12,
    machine: 0x4e,
    processors: 32,
    engines: 4,
    max_wave_scratch: 256 * 0x3_ffff,
    card: card(0x7550, 2400, (16, 256, 1258, 640), [32, 8 << 10, 64 << 10]),
    ..GFX1100
};

impl Chip {
    pub const ALL: &[Self] = &[GFX906, GFX90A, GFX942, GFX1010, GFX1030, GFX1100, GFX1201];
    pub const DEFAULT: &Self = &GFX1100;

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|chip| chip.name == name)
    }

    /// The name with the features, such as `gfx90a:sramecc+:xnack-`.
    pub fn target_id(&self) -> String {
        let features = [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter();
        let features = features
            .filter_map(|(name, on)| Some(format!(":{name}{}", if on? { '+' } else { '-' })));
        std::iter::once(self.name.to_owned()).chain(features).collect()
    }

    /// Of a wave.
    pub fn lanes(&self) -> u32 {
        self.generation.lanes() as u32
    }

    pub fn compute_units(&self) -> u32 {
        self.processors * self.units_per_processor
    }

    /// Whether hardware gives each wave its scratch. Otherwise the kernel computes the address.
    pub fn has_architected_scratch(&self) -> bool {
        self.generation == Generation::Gfx942 || self.generation >= Generation::Gfx11
    }

    /// Whether it runs a code object with these ELF flags.
    pub(crate) fn accepts(&self, flags: u32) -> bool {
        // A feature's two bits say that it is unsupported, either way, off or on.
        let agrees = |low: u32, feature| match flags >> low & 3 {
            state @ 2.. => feature == Some(state == 3),
            _ => true,
        };
        flags & 0xff == self.machine && agrees(8, self.xnack) && agrees(10, self.sramecc)
    }
}
