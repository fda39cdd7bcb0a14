//! What the driver and a worker say to each other: length-prefixed messages, in strict turns.

use std::io::{self, Read, Write};

use comgr::{Comgr, Job};
use serde::{Deserialize, Serialize};

/// A worker's first argument. One from another build refuses to start.
pub const VERSION: &str = "protocol-2";

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    DataLayout { target: &'a str },
    Compile { llvm: &'a str, target: &'a str, opt_level: u8 },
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
        let result = match *self {
            Self::DataLayout { target } => comgr.data_layout(target).map(String::into_bytes),
            Self::Compile { llvm, target, opt_level } => {
                comgr.compile_ir(llvm, &Job { target, opt_level })
            }
        };
        result.map_err(|error| refused(&error))
    }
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
