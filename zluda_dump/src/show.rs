//! Arguments as text, by their types' names. A bad pointer is printed, never followed into a crash.

use std::mem::offset_of;
use std::sync::LazyLock;

use cuda_types::*;
use rustc_hash::FxHashMap;

use crate::call::{Argument, Call};
pub use crate::system::peek;

enum Shape {
    Alias(&'static str),
    Enum(&'static [(i64, &'static str)]),
    Struct(&'static [Member]),
    Union,
}

struct Member {
    name: &'static str,
    ty: &'static str,
    offset: usize,
    size: usize,
}

/// Each type's name, size and shape.
static SHAPES: &[(&str, usize, Shape)] = include!(concat!(env!("OUT_DIR"), "/shapes.rs"));

/// C's own types, with their sizes. `c_char` and `c_void` are left out: they are never single values.
const SCALARS: [(usize, &[&str]); 3] = [
    (2, &["c_ushort"]),
    (4, &["c_int", "c_uint", "i32", "u32", "f32"]),
    (8, &["c_longlong", "c_ulong", "c_ulonglong", "i64", "u64", "usize", "f64"]),
];

const LONGEST_TEXT: usize = 1 << 14;

fn shape(name: &str) -> Option<(usize, &'static Shape)> {
    static BY_NAME: LazyLock<FxHashMap<&str, (usize, &Shape)>> = LazyLock::new(|| {
        SHAPES.iter().map(|(name, size, shape)| (*name, (*size, shape))).collect()
    });
    BY_NAME.get(name).copied()
}

fn peek_text(address: usize) -> Option<String> {
    let mut text = Vec::new();
    while !text.contains(&0) && text.len() < LONGEST_TEXT {
        // No piece crosses a page, so none fails for lying beyond the text.
        let at = address.checked_add(text.len())?;
        text.extend(peek(at, 512 - at % 512)?);
    }
    Some(String::from_utf8_lossy(text.split(|&byte| byte == 0).next()?).into_owned())
}

pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn inputs(call: &Call) -> String {
    let show =
        |argument: &Argument| format!("{}: {}", argument.name, value(argument.ty, argument.bytes));
    call.arguments.iter().map(show).collect::<Vec<_>>().join(", ")
}

/// The status, and on success what was stored through each pointer that is not `const`.
pub fn outcome(call: &Call, status: CUresult) -> String {
    let stored = call.arguments.iter().filter(|_| status == CUDA_SUCCESS).filter_map(|argument| {
        let target = pointer_to(argument.ty, "mut")
            .filter(|_| !["kernelParams", "extra"].contains(&argument.name))?;
        Some(format!(
            ", *{}: {}",
            argument.name,
            pointee(target, unsigned(argument.bytes) as usize)?
        ))
    });
    value("CUresult", &status.to_le_bytes()) + &stored.collect::<String>()
}

fn pointer_to<'a>(ty: &'a str, qualifier: &str) -> Option<&'a str> {
    Some(ty.strip_prefix('*')?.trim_start().strip_prefix(qualifier)?.trim_start())
}

/// `::core::ffi::c_int` is `c_int`.
fn last_word(ty: &str) -> &str {
    ty.rsplit("::").next().unwrap_or(ty).trim()
}

fn pointee(ty: &str, address: usize) -> Option<String> {
    let size = match last_word(ty) {
        _ if ty.starts_with('*') => size_of::<usize>(),
        "c_char" => return peek_text(address).map(|text| format!("{text:?}")),
        name => SCALARS
            .iter()
            .find(|(_, names)| names.contains(&name))
            .map(|row| row.0)
            .or(shape(name).map(|row| row.0))?,
    };
    // A handle points to a structure of no size.
    Some(value(ty, &peek(address, size).filter(|bytes| !bytes.is_empty())?))
}

fn value(ty: &str, bytes: &[u8]) -> String {
    let number = unsigned(bytes);
    if ty.starts_with('*') || ty.contains("Option") || ty.starts_with("CUdeviceptr") {
        let target = pointer_to(ty, "const").and_then(|target| pointee(target, number as usize));
        return target.unwrap_or_else(|| format!("{number:#x}"));
    }
    if let Some((element, count)) = ty.strip_prefix('[').and_then(|array| array.rsplit_once(';')) {
        let count = count
            .trim()
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .and_then(|count| count.parse().ok());
        return match bytes.len() / count.unwrap_or(bytes.len()).max(1) {
            0 | 1 => hexadecimal(bytes),
            size => format!(
                "[{}]",
                bytes
                    .chunks(size)
                    .map(|bytes| value(element, bytes))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        };
    }
    match (last_word(ty), shape(last_word(ty))) {
        (_, Some((_, Shape::Alias(target)))) => value(target, bytes),
        (_, Some((_, Shape::Enum(names)))) => {
            let named = names.iter().find(|(value, _)| *value as u32 == number as u32);
            named.map_or_else(|| number.to_string(), |(_, name)| (*name).to_owned())
        }
        (_, Some((_, Shape::Struct(members)))) => {
            let show = |member: &Member| {
                format!(
                    "{}: {}",
                    member.name,
                    value(member.ty, &bytes[member.offset..][..member.size])
                )
            };
            format!("{{{}}}", members.iter().map(show).collect::<Vec<_>>().join(", "))
        }
        // Which member is meant depends on a tag elsewhere.
        (_, Some((_, Shape::Union))) => hexadecimal(
            &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(1, |last| last + 1)],
        ),
        ("f32", _) => f32::from_bits(number as u32).to_string(),
        ("f64", _) => f64::from_bits(number).to_string(),
        ("c_int" | "i32", _) => (number as i32).to_string(),
        ("c_longlong" | "i64", _) => (number as i64).to_string(),
        _ => number.to_string(),
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
