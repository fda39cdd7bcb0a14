//! A loaded module, whose PTX stays compressed until a kernel misses the cache.

use std::sync::OnceLock;

use fatbin::Payload;
use ptx::interface::{Interface, Kernel, KernelId};
use ptx::{Program, Source};
use sha2::{Digest, Sha256};

use crate::cache::Key;
use crate::{Error, float_mode};

/// One translation unit's PTX, as stored.
#[derive(Hash)]
pub(crate) struct Unit {
    name: String,
    payload: Payload<'static>,
}

impl Unit {
    pub fn new(name: String, payload: Payload) -> Self {
        Self { name, payload: payload.into_owned() }
    }

    pub fn source(&self) -> Result<Source, Error> {
        let mut bytes = self.payload.contents()?;
        // Without a byte-order mark, the first or second byte of UTF-16 is a NUL.
        if matches!(
            bytes[..],
            [0xff, 0xfe, ..]
                | [0xfe, 0xff, ..]
                | [0, 1..=127, 0, ..]
                | [1..=127, 0, 1..=127, 0, ..]
        ) {
            return Err(Error::InvalidImage(format!("{} is UTF-16; save it as UTF-8", self.name)));
        }
        if bytes.len() < 2 {
            let reason = "is not PTX: it is empty, or is UTF-16, which must be saved as UTF-8";
            return Err(Error::InvalidImage(format!("{} {reason}", self.name)));
        }
        // Fatbins pad with NULs, and drivers stop at the first.
        bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
        // Comments and file names may be in any encoding.
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Source { name: self.name.clone(), text })
    }
}

/// Whether `.version` is the first thing in the text, apart from blanks and comments.
fn begins_as_ptx(text: &str) -> bool {
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    loop {
        let after_comment = match rest.split_at_checked(2) {
            Some(("//", comment)) => comment.split_once(['\n', '\r']),
            Some(("/*", comment)) => comment.split_once("*/"),
            _ => return rest.starts_with(".version"),
        };
        rest = after_comment.map_or("", |(_, after)| after).trim_start();
    }
}

/// The name that traces and overrides know a module by. Users store it, so it must never change:
/// it is the start of the SHA-256 of the text, or of the texts one after another.
pub fn ptx_hash(sources: &[Source]) -> String {
    short_hash(sources.iter().map(|source| source.text.as_str()))
}

pub(crate) fn short_hash<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let digest = texts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Independent of any device or context.
pub struct Module {
    contents: Key,
    units: Vec<Unit>,
    interface: Interface,
    program: OnceLock<Result<Program, Error>>,
}

impl Module {
    pub(crate) fn new(
        contents: Key,
        units: Vec<Unit>,
        cached: Option<Interface>,
    ) -> Result<Self, Error> {
        let mut module =
            Self { contents, units, interface: Interface::default(), program: OnceLock::new() };
        module.interface = match cached {
            Some(interface) => interface,
            None => module.program()?.interface().clone(),
        };
        Ok(module)
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    pub fn kernel(&self, id: KernelId) -> &Kernel {
        &self.interface.kernels[id.0 as usize]
    }

    pub fn ptx_hash(&self) -> Result<String, Error> {
        Ok(ptx_hash(&self.sources()?))
    }

    fn sources(&self) -> Result<Vec<Source>, Error> {
        self.units.iter().map(Unit::source).collect()
    }

    pub(crate) fn stored_size(&self) -> usize {
        self.units.iter().map(|unit| unit.payload.stored().len()).sum()
    }

    /// The hash of the PTX as stored.
    pub(crate) fn contents(&self) -> Key {
        self.contents
    }

    /// Decompresses and indexes the PTX on first use.
    pub fn program(&self) -> Result<&Program, Error> {
        let build = || {
            let sources = self.sources()?;
            let is_ptx = sources.iter().all(|source| begins_as_ptx(&source.text));
            let error = if is_ptx { Error::Ptx } else { Error::NotPtx };
            float_mode::standard(|| Program::new(sources)).map_err(|it| error(Box::new(it)))
        };
        self.program.get_or_init(build).as_ref().map_err(Error::clone)
    }
}
