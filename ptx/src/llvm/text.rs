//! Appends the pieces of LLVM's syntax to its bytes, faster than `format!` would.

use crate::ir::{BlockId, Kind, Ty};

pub trait Piece {
    fn put(self, out: &mut Vec<u8>);
}

/// Appends each piece in turn.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{ $($crate::llvm::text::Piece::put($piece, $out);)+ }};
}
pub(super) use put;

impl Piece for &str {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl Piece for &[u8] {
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

/// The eight decimal digits of a number below 10^8, the first in the lowest byte. Each step halves
/// all groups of digits at once.
#[inline]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

impl Piece for u64 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        if self >= 100_000_000 {
            return out.extend_from_slice(self.to_string().as_bytes());
        }
        let digits = digits(self);
        let zeros = (digits.trailing_zeros() / 8).min(7);
        // Copying a fixed number of bytes is quicker than copying the right number.
        out.extend_from_slice(&((digits >> (8 * zeros)) | 0x3030_3030_3030_3030).to_le_bytes());
        out.truncate(out.len() - zeros as usize);
    }
}

impl Piece for u32 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        u64::from(self).put(out);
    }
}

impl Piece for i64 {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, if self < 0 { "-" } else { "" }, self.unsigned_abs());
    }
}

impl Piece for BlockId {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, "%b", self.raw());
    }
}

impl Piece for Ty {
    fn put(self, out: &mut Vec<u8>) {
        match (self.kind, self.bits) {
            _ if self.len > 1 => put!(out, "<", u32::from(self.len), " x ", self.element(), ">"),
            (Kind::Void, _) => put!(out, "void"),
            (Kind::Int, 32) => put!(out, "i32"),
            (Kind::Int, 64) => put!(out, "i64"),
            (Kind::Int, _) => put!(out, "i", self.width()),
            (Kind::Float, 16) => put!(out, "half"),
            (Kind::Float, 32) => put!(out, "float"),
            (Kind::Float, _) => put!(out, "double"),
            (Kind::Pointer(space), _) if space as u32 == 0 => put!(out, "ptr"),
            (Kind::Pointer(space), _) => put!(out, "ptr addrspace(", space as u32, ")"),
        }
    }
}

/// A type as it appears in an intrinsic's name.
pub struct Suffix(pub Ty);

impl Piece for Suffix {
    fn put(self, out: &mut Vec<u8>) {
        if self.0.len > 1 {
            put!(out, "v", u32::from(self.0.len));
        }
        put!(out, if self.0.is_float() { "f" } else { "i" }, self.0.width());
    }
}

/// A constant with these bits in every element.
pub struct Constant(pub Ty, pub u64);

impl Piece for Constant {
    fn put(self, out: &mut Vec<u8>) {
        let Self(ty, bits) = self;
        match (ty.kind, ty.bits) {
            (Kind::Void | Kind::Pointer(_), _) => put!(out, "zeroinitializer"),
            _ if ty.len > 1 && bits == 0 => put!(out, "zeroinitializer"),
            _ if ty.len > 1 => {
                for index in 0..ty.len {
                    let before = if index == 0 { "<" } else { ", " };
                    put!(out, before, ty.element(), " ", Self(ty.element(), bits));
                }
                put!(out, ">");
            }
            (Kind::Int, 1) => put!(out, if bits == 0 { "false" } else { "true" }),
            (Kind::Int, 65..) => put!(out, bits),
            (Kind::Int, width) => put!(out, (bits << (64 - width)) as i64 >> (64 - width)),
            (Kind::Float, 16) => hexadecimal(out, "0xH", bits, 4),
            (Kind::Float, 32) => hexadecimal(out, "0x", single_as_double(bits), 16),
            (Kind::Float, _) => hexadecimal(out, "0x", bits, 16),
        }
    }
}

/// LLVM writes a `float` as the `double` of equal value. The host's conversion may alter a NaN,
/// or flush a denormal if the application has asked for that.
fn single_as_double(bits: u64) -> u64 {
    let (sign, exponent, fraction) = (bits >> 31 << 63, bits >> 23 & 0xff, bits & 0x7f_ffff);
    sign | match exponent {
        0 => (fraction as f64 * 2f64.powi(-149)).to_bits(),
        0xff => 0x7ff << 52 | fraction << 29,
        _ => (exponent + 1023 - 127) << 52 | fraction << 29,
    }
}

fn hexadecimal(out: &mut Vec<u8>, prefix: &str, bits: u64, digits: u32) {
    put!(out, prefix);
    let digit = |place: u32| b"0123456789ABCDEF"[(bits >> (4 * place) & 15) as usize];
    out.extend((0..digits).rev().map(digit));
}

/// A global's name. Whatever it holds stays inside the quotes.
pub struct Global<'a>(pub &'a str);

impl Piece for Global<'_> {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, "@\"");
        for byte in self.0.bytes() {
            match byte {
                b'"' | b'\\' | ..b' ' | 0x7f.. => hexadecimal(out, "\\", byte.into(), 2),
                _ => out.push(byte),
            }
        }
        put!(out, "\"");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        for number in
            (0..20_000u64).flat_map(|low| [low, low * 10_000, low * 9_999, u64::MAX - low])
        {
            let mut out = Vec::new();
            put!(&mut out, number);
            assert_eq!(out, number.to_string().as_bytes());
        }
    }

    #[test]
    fn a_name_cannot_leave_its_quotes() {
        let mut out = Vec::new();
        put!(&mut out, Global("a\"\\\n\0é"));
        assert_eq!(out, br#"@"a\22\5C\0A\00\C3\A9""#);
    }
}
