//! `cublasHandle_t`.

use library_common::handle::Shared;
use library_common::{
    Object, Out, Raw, Result, Scalar, Scratch, Session, Stream, Type, Untyped, Version, ensure,
    object,
};

#[derive(Clone, Copy)]
pub enum Setting {
    PointerMode,
    /// Like those below, it permits short cuts, which we need not take.
    MathMode,
    AtomicsMode,
    SmCountTarget,
    EmulationStrategy,
    /// Undocumented, and set by cuSOLVER. We read none of NVIDIA's environment variables.
    EnvironmentMode,
}

#[derive(Clone, Default)]
pub struct Handle {
    pub(crate) stream: Stream,
    settings: [i32; 6],
    pub(crate) scratch: Scratch,
    pub(crate) rocblas: Session,
}
object!(Handle, InvalidHandle);

impl Handle {
    pub fn open(out: Out<Raw>) -> Result {
        Stream::in_current_context().and_then(|_| Self::create(out))
    }

    /// Whether scalars and results are in device memory.
    pub(crate) fn on_device(&self) -> bool {
        self.settings[Setting::PointerMode as usize] == 1
    }

    pub(crate) fn allows_atomics(&self) -> bool {
        self.settings[Setting::AtomicsMode as usize] == 1
    }

    pub(crate) fn scalar(&self, ty: Type, pointer: Untyped) -> Result<Scalar> {
        Scalar::new(ty, pointer, self.on_device())
    }
}

pub fn set(setting: Setting, handle: Shared<Handle>, value: i32) -> Result {
    ensure(match setting {
        Setting::PointerMode | Setting::AtomicsMode | Setting::EnvironmentMode => {
            matches!(value, 0 | 1)
        }
        Setting::MathMode => matches!(value & !0x18, 0..=4),
        Setting::SmCountTarget => value >= 0,
        Setting::EmulationStrategy => matches!(value, 0..=2),
    })?;
    handle.lock().settings[setting as usize] = value;
    Ok(())
}

pub fn get(setting: Setting, handle: Handle, out: Out<i32>) -> Result {
    out.set(handle.settings[setting as usize])
}

pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    handle.lock().stream = stream;
    Ok(())
}

pub fn stream(handle: Handle, out: Out<Raw>) -> Result {
    out.set(handle.stream.raw())
}

/// A workspace is an offer. The little memory that we need is our own, and is safe in a capture.
pub fn set_workspace(_: Handle, address: u64, _bytes: u64) -> Result {
    ensure(address.is_multiple_of(256))
}

/// The handle may be null.
pub fn version(version: Version, _handle: Raw, out: Out<i32>) -> Result {
    out.set(crate::cublaslt::version(version) as i32)
}
