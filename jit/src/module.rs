//! A loaded module, whose PTX stays compressed until a kernel misses the cache.

use std::sync::OnceLock;

use fatbin::Payload;
use ptx::interface::Interface;
use ptx::{Program, Source};

use crate::Error;
use crate::cache::Key;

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
        if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::InvalidImage(format!("{} is UTF-16; save it as UTF-8", self.name)));
        }
        // Fatbins pad with NULs, and drivers stop at the first.
        bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
        // Comments and file names may be in any encoding.
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Source { name: self.name.clone(), text })
    }
}

/// Independent of any device or context.
pub struct Module {
    key: Key,
    units: Vec<Unit>,
    interface: Interface,
    program: OnceLock<Result<Program, Error>>,
}

impl Module {
    pub(crate) fn new(
        key: Key,
        units: Vec<Unit>,
        cached: Option<Interface>,
    ) -> Result<Self, Error> {
        let mut module =
            Self { key, units, interface: Interface::default(), program: OnceLock::new() };
        module.interface = match cached {
            Some(interface) => interface,
            None => module.program()?.interface().clone(),
        };
        Ok(module)
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    pub(crate) fn key(&self) -> Key {
        self.key
    }

    /// Decompresses and indexes the PTX on first use.
    pub fn program(&self) -> Result<&Program, Error> {
        let build =
            || Ok(Program::new(self.units.iter().map(Unit::source).collect::<Result<_, _>>()?)?);
        self.program.get_or_init(build).as_ref().map_err(Error::clone)
    }
}
