//! What the driver and a worker say to each other: length-prefixed messages, in strict turns.

use std::io::{self, Read, Write};

use comgr::{Comgr, Job, Part};
use ptx::Usage;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

/// A worker's first argument. One from another build refuses to start.
pub const VERSION: &str = "protocol-3";

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    DataLayout {
        target: &'a str,
    },
    /// The reply is a code object.
    Compile {
        source: Source<'a>,
        #[serde(borrow)]
        parts: Vec<&'a Bytes>,
    },
    /// The reply is an encoded [`CompiledPart`].
    CompilePart(Source<'a>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Source<'a> {
    pub llvm: &'a str,
    pub target: &'a str,
    pub opt_level: u8,
    pub may_borrow_lds: bool,
}

impl<'a> Source<'a> {
    fn job(self) -> Job<'a> {
        Job { target: self.target, opt_level: self.opt_level, may_borrow_lds: self.may_borrow_lds }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CompiledPart<'a> {
    pub probe: Usage,
    #[serde(borrow)]
    pub object: &'a Bytes,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// comgr returned an error, and would again.
    #[error("{0}")]
    Refused(String),
    /// The worker crashed, was killed or took too long.
    #[error("{0}")]
    Died(String),
}

pub type Reply = Result<serde_bytes::ByteBuf, Failure>;

impl Request<'_> {
    pub fn serve(&self, comgr: &Result<Comgr, comgr::Error>) -> Result<Vec<u8>, Failure> {
        let refused = |error: &comgr::Error| Failure::Refused(error.to_string());
        let comgr = comgr.as_ref().map_err(refused)?;
        let result = match self {
            Self::DataLayout { target } => comgr.data_layout(target).map(String::into_bytes),
            Self::Compile { source, parts } => {
                let parts: Vec<_> = parts.iter().map(|part| &part[..]).collect();
                comgr.compile_with_parts(source.llvm, &parts, &source.job())
            }
            Self::CompilePart(source) => comgr.compile_part(source.llvm, &source.job()).map(encode),
        };
        result.map_err(|error| refused(&error))
    }
}

fn encode(Part { object, vector_registers, accumulators, private_bytes }: Part) -> Vec<u8> {
    let probe = Usage { vector_registers, accumulators, private_bytes };
    postcard::to_stdvec(&CompiledPart { probe, object: Bytes::new(&object) }).expect("plain data")
}

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    to.write_all(&(bytes.len() as u64).to_le_bytes())?;
    to.write_all(&bytes)
}

pub fn receive<'a, T: Deserialize<'a>>(
    mut from: impl Read,
    buffer: &'a mut Vec<u8>,
) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    buffer.clear();
    from.take(u64::from_le_bytes(length)).read_to_end(buffer)?;
    postcard::from_bytes(buffer).map_err(io::Error::other)
}
