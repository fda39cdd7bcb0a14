//! Turns a marshalled call (see device/print.ptx) into text. As on NVIDIA's driver, the host's C
//! library does the formatting.

use std::ffi::{CString, c_int};

/// Wider fields are cut, so that a wild `*` argument cannot exhaust memory.
const MAX_FIELD: usize = 1 << 20;

enum Argument {
    Int(c_int),
    Long(i64),
    Double(f64),
    String(CString),
}

pub fn render(mut record: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(record.len());
    while let Some(&byte) = record.split_off_first() {
        match byte {
            b'%' => text.extend(convert(&mut record)),
            _ => text.push(byte),
        }
    }
    text
}

/// Consumes what follows a `%`. Something that is no conversion is printed as it stands.
fn convert(record: &mut &[u8]) -> Vec<u8> {
    let (mut spec, mut length) = (b"%".to_vec(), Vec::new());
    while let Some(&byte) = record.split_off_first() {
        let wide = length.iter().any(|byte| b"jltz".contains(byte));
        let (modifier, argument): (&[u8], _) = match byte {
            b' ' | b'#' | b'\'' | b'+' | b'-' | b'.' | b'0'..=b'9' => {
                spec.push(byte);
                continue;
            }
            b'*' => {
                match scalar(record) as c_int {
                    // A negative precision counts as none.
                    ..0 if spec.ends_with(b".") => spec.truncate(spec.len() - 1),
                    number => spec.extend(number.to_string().bytes()),
                }
                continue;
            }
            b'h' | b'j' | b'l' | b't' | b'z' | b'L' => {
                length.push(byte);
                continue;
            }
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if wide => {
                (b"ll", Argument::Long(scalar(record)))
            }
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                let halves = length.iter().filter(|&&byte| byte == b'h').count();
                (&b"hh"[..halves.min(2)], Argument::Int(scalar(record) as c_int))
            }
            b'c' => (b"", Argument::Int(scalar(record) as c_int)),
            b'p' => (b"", Argument::Long(scalar(record))),
            b'a' | b'e' | b'f' | b'g' | b'A' | b'E' | b'F' | b'G' => {
                (b"", Argument::Double(f64::from_bits(scalar(record) as u64)))
            }
            b's' => (b"", Argument::String(string(record))),
            b'%' => return b"%".to_vec(),
            _ => return [&spec[..], &length, &[byte]].concat(),
        };
        return c_format(&[&spec, modifier, &[byte, 0]].concat(), &argument);
    }
    [spec, length].concat()
}

fn scalar(record: &mut &[u8]) -> i64 {
    let bytes = record.split_off(..8).and_then(|bytes| bytes.try_into().ok());
    bytes.map_or(0, i64::from_le_bytes)
}

fn string(record: &mut &[u8]) -> CString {
    let mut parts = record.splitn(2, |&byte| byte == 0);
    let text = parts.next().unwrap_or_default();
    *record = parts.next().unwrap_or_default();
    CString::new(text).unwrap_or_default()
}

fn c_format(spec: &[u8], argument: &Argument) -> Vec<u8> {
    let print = |text: &mut [u8]| {
        let (to, size, spec) = (text.as_mut_ptr().cast(), text.len(), spec.as_ptr().cast());
        // SAFETY: `convert` builds a terminated format with one conversion, which has no `$` or
        // `*` and matches `argument`.
        let length = unsafe {
            match argument {
                Argument::Int(value) => libc::snprintf(to, size, spec, *value),
                Argument::Long(value) => libc::snprintf(to, size, spec, *value),
                Argument::Double(value) => libc::snprintf(to, size, spec, *value),
                Argument::String(value) => libc::snprintf(to, size, spec, value.as_ptr()),
            }
        };
        usize::try_from(length).unwrap_or(0).min(MAX_FIELD)
    };
    let mut text = vec![0; print(&mut [0]) + 1];
    let length = print(&mut text);
    text.truncate(length);
    text
}
