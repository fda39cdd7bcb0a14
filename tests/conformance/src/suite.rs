//! A file of cases and its recording.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::compare::differences;
use crate::{Case, Outcome, random_program};

/// Starts a recording, and is its version. A Zstandard frame of postcard data follows.
const MAGIC: &[u8] = b"zluda recording 1\n";

/// Results by [`Case::key`]; `None` where NVIDIA's driver rejects the PTX.
type Recording = Vec<(u64, Option<Vec<u8>>)>;

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
    recording_path: PathBuf,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Failed(String),
}

/// This crate's folder in the source tree.
pub fn folder() -> &'static Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

impl Suite {
    /// Every suite under `folder`, by name.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let suite = |name: &str, cases| Self {
            name: name.to_owned(),
            cases,
            recording_path: folder.join(format!("recordings/{name}.bin")),
        };
        let mut suites = vec![suite("random", random_program::cases()?)];
        for entry in fs::read_dir(folder.join("cases"))
            .with_context(|| format!("no cases in {}", folder.display()))?
        {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            suites.push(suite(&name, Case::parse_all(&name, &fs::read_to_string(&path)?)?));
        }
        suites.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(suites)
    }

    /// Writes the recording, from one outcome per case. Cases that failed are left out.
    pub fn record(&self, outcomes: &[Outcome]) -> Result<()> {
        let kept = self.cases.iter().zip(outcomes).filter_map(|(case, outcome)| match outcome {
            Outcome::Results(results) => Some((case.key(), Some(results.clone()))),
            Outcome::Rejected(_) => Some((case.key(), None)),
            Outcome::Failed(_) => None,
        });
        let packed = zstd::encode_all(&postcard::to_stdvec(&kept.collect::<Recording>())?[..], 19)?;
        Ok(fs::write(&self.recording_path, [MAGIC, &packed].concat())?)
    }

    /// The cases that are valid PTX, each with NVIDIA's results if they have been recorded.
    pub fn expectations(&self) -> Result<Vec<(&Case, Option<Vec<u8>>)>> {
        let recording: HashMap<_, _> = match fs::read(&self.recording_path) {
            Ok(bytes) => {
                ensure!(
                    bytes.starts_with(MAGIC),
                    "{} is of an unknown version",
                    self.recording_path.display()
                );
                postcard::from_bytes::<Recording>(&zstd::decode_all(&bytes[MAGIC.len()..])?)?
                    .into_iter()
                    .collect()
            }
            Err(_) => HashMap::new(),
        };
        let valid = self.cases.iter().filter_map(|case| match recording.get(&case.key()) {
            Some(results) => Some((case, Some(results.clone()?))),
            None => Some((case, None)),
        });
        Ok(valid.collect())
    }

    pub fn judge(case: &Case, expected: Option<&[u8]>, outcome: &Outcome) -> Verdict {
        let failure = match (outcome, expected) {
            (Outcome::Rejected(reason) | Outcome::Failed(reason), _) => Some(reason.clone()),
            (Outcome::Results(_), None) => Some("it runs, but has not been recorded".to_owned()),
            (Outcome::Results(found), Some(expected)) => differences(case, expected, found),
        };
        failure.map_or(Verdict::Passed, Verdict::Failed)
    }
}
