//! The GPUs we compile for.

/// A processor, with the features that its target ID switches on or off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    id: String,
    generation: Generation,
    dot: Dot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna3_5,
    Rdna4,
}

/// The dot products of packed bytes that a processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dot {
    None,
    /// Both operands are signed, or neither is.
    SameSign,
    MixedSign,
}

const PROCESSORS: &[(&[&str], Generation, Dot)] = &[
    (&["gfx1010", "gfx1013"], Generation::Rdna1, Dot::None),
    (&["gfx1011", "gfx1012"], Generation::Rdna1, Dot::SameSign),
    (
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
        Generation::Rdna2,
        Dot::SameSign,
    ),
    (&["gfx1100", "gfx1101", "gfx1102", "gfx1103"], Generation::Rdna3, Dot::MixedSign),
    (&["gfx1150", "gfx1151", "gfx1152", "gfx1153"], Generation::Rdna3_5, Dot::MixedSign),
    (&["gfx1200", "gfx1201"], Generation::Rdna4, Dot::MixedSign),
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
        match PROCESSORS.iter().find(|row| row.0.contains(&name)) {
            Some(&(_, generation, dot)) if has_known_features => {
                Ok(Self { id: id.to_owned(), generation, dot })
            }
            _ => Err(TargetError::Unknown(id.escape_debug().to_string())),
        }
    }

    /// The names of all supported processors.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().flat_map(|row| row.0.iter().copied())
    }

    /// The full target ID, features included.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn generation(&self) -> Generation {
        self.generation
    }

    pub(crate) fn dot(&self) -> Dot {
        self.dot
    }

    /// Whether it has RDNA3's matrix instructions. RDNA4's have another layout.
    pub(crate) fn has_wmma(&self) -> bool {
        matches!(self.generation, Generation::Rdna3 | Generation::Rdna3_5)
    }

    /// The cache bits with which an image instruction sees what other compute units wrote.
    pub(crate) fn coherent_cache_policy(&self) -> u32 {
        match self.generation {
            Generation::Rdna1 | Generation::Rdna2 => 0b101,
            Generation::Rdna3 | Generation::Rdna3_5 => 0b001,
            Generation::Rdna4 => 2 << 3,
        }
    }

    /// Whether a transcendental instruction's result can be read before it is ready.
    pub(crate) fn has_transcendental_hazard(&self) -> bool {
        self.generation == Generation::Rdna3
    }
}
