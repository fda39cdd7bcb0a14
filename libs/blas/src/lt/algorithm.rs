//! Choosing an algorithm. There is one, which has the ID 0, no settings, and needs no workspace.

use library_common::{Error, List, MaybeOut, Out, Raw, Result, Untyped, ensure, unsupported};

use super::descriptor::{Descriptor, Kind, read, write};
use super::matmul::{check_handle, describe};

type Algorithm = [u64; 8];

#[derive(Default)]
#[repr(C)]
struct Heuristic {
    algorithm: Algorithm,
    workspace_bytes: u64,
    status: i32,
    waves: f32,
    reserved: [i32; 4],
}

#[rustfmt::skip]
pub fn check(
    handle: Raw, description: Descriptor, a: Descriptor, b: Descriptor, c: Option<Descriptor>, d: Descriptor,
    _algorithm: Raw, out: Untyped,
) -> Result {
    check_handle(handle)?;
    describe(&description, None, [&a, &b, c.as_ref().unwrap_or(&d), &d].map(|layout| (layout, 0)))?;
    out.set(Heuristic { waves: 1.0, ..Default::default() })
}

#[rustfmt::skip]
pub fn heuristic(
    handle: Raw, description: Descriptor, a: Descriptor, b: Descriptor, c: Option<Descriptor>, d: Descriptor,
    preference: Descriptor, wanted: i32, out: Untyped, count: Out<i32>,
) -> Result {
    count.set(0)?;
    preference.check(Kind::MatmulPreference)?;
    ensure(wanted > 0)?;
    check(handle, description, a, b, c, d, std::ptr::null_mut(), out)?;
    count.set(1)
}

/// The types are checked when the algorithm is.
#[rustfmt::skip]
pub fn list(
    handle: Raw, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32,
    wanted: i32, out: List<i32>, count: Out<i32>,
) -> Result {
    check_handle(handle)?;
    ensure(wanted > 0)?;
    out.fill(1, [0])?;
    count.set(1)
}

#[rustfmt::skip]
pub fn init(
    handle: Raw, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32, id: i32, out: Untyped,
) -> Result {
    check_handle(handle)?;
    if id == 0 { out.set(Algorithm::default()) } else { unsupported(format_args!("the algorithm {id}")) }
}

/// A setting's one value, and its size.
fn fixed(attribute: i32) -> Result<(i64, usize)> {
    const SPLIT_K: i32 = 2;
    ensure((0..=8).contains(&attribute))?;
    Ok((i64::from(attribute == SPLIT_K), if attribute < 7 { 4 } else { 2 }))
}

pub fn setting(
    _algorithm: Raw,
    attribute: i32,
    out: Untyped,
    room: u64,
    written: MaybeOut<u64>,
) -> Result {
    let (value, bytes) = fixed(attribute)?;
    write(value, bytes, out, room, written)
}

pub fn set(_algorithm: Raw, attribute: i32, given: Untyped, given_bytes: u64) -> Result {
    let (value, bytes) = fixed(attribute)?;
    match read(given, given_bytes, bytes)? {
        wanted if wanted == value || wanted == 0 => Ok(()),
        wanted => unsupported(format_args!("the value {wanted} for the setting {attribute}")),
    }
}

pub fn capability(
    _algorithm: Raw,
    attribute: i32,
    out: Untyped,
    room: u64,
    written: MaybeOut<u64>,
) -> Result {
    let (value, bytes) = match attribute {
        // Batches, strided and listed, and a result apart from C.
        3 | 4 | 21 => (1, 4),
        // The lists of tiles and of stages.
        6 | 13 => (0, 0),
        // Pointer modes.
        11 => (0x1f, 4),
        // Epilogues.
        12 => (1 | 2 | 4 | 32 | 128, 4),
        // The arithmetic is plain FMA.
        15 => (1, 8),
        // Alignments.
        16..=19 => (1, 4),
        0..=2 | 5 | 7 | 10 | 14 | 22 => (0, 4),
        _ => return Err(Error::InvalidValue),
    };
    write(value, bytes, out, room, written)
}
