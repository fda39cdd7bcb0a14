//! A file of cases and its recording.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{Case, Outcome, random_program};

/// Starts a recording, and is its version. A Zstandard frame of postcard data follows.
const MAGIC: &[u8] = b"zluda recording 1\n";

/// The suite that is generated, and so has no text.
const RANDOM: &str = "random";

macro_rules! built_in {
    ($($name:literal)*) => {&[
        $((
            $name,
            include_str!(concat!("../cases/", $name, ".cases")),
            include_bytes!(concat!("../recordings/", $name, ".bin")),
        ),)*
        (RANDOM, "", include_bytes!("../recordings/random.bin")),
    ]};
}

/// Name, text and recording.
const BUILT_IN: &[(&str, &str, &[u8])] = built_in!(
    "atomic" "control" "convert" "float" "gemm" "half" "integer" "matrix" "memory" "progress" "texture"
    "video" "warp"
);

/// Results by [`Case::key`]; `None` where NVIDIA's driver rejects the PTX.
type Recording = Vec<(u64, Option<Vec<u8>>)>;

/// A case, with NVIDIA's results if they have been recorded.
pub type Expectation<'a> = (&'a Case, Option<Vec<u8>>);

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
    /// Still packed. Empty if there is none.
    recording: Vec<u8>,
}

/// This crate's folder in the source tree.
pub fn folder() -> &'static Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

impl Suite {
    pub fn new(name: &str, text: &str, recording: &[u8]) -> Result<Self> {
        let cases =
            if name == RANDOM { random_program::cases() } else { Case::parse_all(name, text) };
        Ok(Self { name: name.to_owned(), cases: cases?, recording: recording.to_vec() })
    }

    /// The suites of [`folder`] as they were at build time.
    pub fn built_in() -> Result<Vec<Self>> {
        BUILT_IN.iter().map(|&(name, text, recording)| Self::new(name, text, recording)).collect()
    }

    /// Every suite under `folder`, by name, and then the random programs.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let mut texts = Vec::new();
        for entry in fs::read_dir(folder.join("cases"))
            .with_context(|| format!("no cases in {}", folder.display()))?
        {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            texts.push((name, fs::read_to_string(&path)?));
        }
        texts.sort();
        texts.push((RANDOM.to_owned(), String::new()));
        let recording = |name| fs::read(Self::recording_path(folder, name)).unwrap_or_default();
        texts.iter().map(|(name, text)| Self::new(name, text, &recording(name))).collect()
    }

    pub fn recording_path(folder: &Path, name: &str) -> PathBuf {
        folder.join(format!("recordings/{name}.bin"))
    }

    /// A recording, from one outcome per case. Cases that failed are left out.
    pub fn pack(&self, outcomes: &[Outcome]) -> Result<Vec<u8>> {
        let kept = self.cases.iter().zip(outcomes).filter_map(|(case, outcome)| match outcome {
            Outcome::Results(results) => Some((case.key(), Some(results.clone()))),
            Outcome::Rejected(_) => Some((case.key(), None)),
            Outcome::Failed(_) => None,
        });
        let packed = zstd::encode_all(&postcard::to_stdvec(&kept.collect::<Recording>())?[..], 19)?;
        Ok([MAGIC, &packed].concat())
    }

    /// The cases that are valid PTX.
    pub fn expectations(&self) -> Result<Vec<Expectation<'_>>> {
        let mut recording = HashMap::new();
        if !self.recording.is_empty() {
            let packed = self.recording.strip_prefix(MAGIC);
            let packed = packed.with_context(|| {
                format!("the recording of {} is of an unknown version", self.name)
            })?;
            recording.extend(postcard::from_bytes::<Recording>(&zstd::decode_all(packed)?)?);
        }
        let valid = self.cases.iter().filter_map(|case| match recording.get(&case.key()) {
            Some(results) => Some((case, Some(results.clone()?))),
            None => Some((case, None)),
        });
        Ok(valid.collect())
    }
}
