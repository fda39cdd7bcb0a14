//! Registers and arithmetic. The compiler folds constants, so nothing here needs to.

use std::fmt;
use std::ops;

use library_common::Type;

use crate::text::{declare, emit, fresh, suffix};

/// A register, or two for a complex number. Arithmetic needs a [wide](Type::wide) type.
#[derive(Clone, Copy)]
pub struct Val {
    pub ty: Type,
    registers: [u32; 2],
}

/// The register of a real value.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%r{}", self.registers[0])
    }
}

/// A value, or a number that takes the type of the value it meets.
pub trait Operand: Copy {
    fn beside(self, ty: Type) -> Val;
}

impl Operand for Val {
    fn beside(self, _: Type) -> Val {
        self
    }
}

macro_rules! constants {
    ($($type:ty),*) => {$(
        impl Operand for $type {
            fn beside(self, ty: Type) -> Val {
                Val::constant(ty.real(), self as f64)
            }
        }
    )*};
}
constants!(i32, usize, f64);

/// The type that mixed operands are converted to.
fn common(a: Type, b: Type) -> Type {
    let rank = |ty: &Type| (ty.is_float(), ty.bytes());
    let real = std::cmp::max_by_key(a.real(), b.real(), rank);
    if a.is_complex() || b.is_complex() { real.complex() } else { real }
}

impl Val {
    /// A register with no value yet.
    pub fn new(ty: Type) -> Self {
        if ty.is_complex() {
            return Self::complex(Self::new(ty.real()), Self::new(ty.real()));
        }
        let value = Self { ty, registers: [fresh(), 0] };
        declare(format_args!(
            ".reg .{} {value}",
            suffix(if ty.bytes() == 1 { ty.wide() } else { ty })
        ));
        value
    }

    /// The result of an instruction, given all but its first operand.
    pub fn of(ty: Type, opcode: fmt::Arguments, operands: fmt::Arguments) -> Self {
        let result = Self::new(ty);
        emit!("{opcode} {result}, {operands}");
        result
    }

    pub fn constant(ty: Type, value: f64) -> Self {
        let text = match ty {
            Type::C32 | Type::C64 => return Self::constant(ty.real(), value).to(ty),
            Type::F32 => format!("0f{:08x}", (value as f32).to_bits()),
            Type::F64 => format!("0d{:016x}", value.to_bits()),
            _ => (value as i64).to_string(),
        };
        Self::of(ty, format_args!("mov.{}", suffix(ty)), format_args!("{text}"))
    }

    /// Registers as one operand.
    pub fn list(values: &[Self]) -> String {
        format!("{{{}}}", values.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
    }

    pub fn int(value: usize) -> Self {
        Self::constant(Type::I32, value as f64)
    }

    /// A value of 32 or 64 bits, from its representation.
    pub fn from_bits(ty: Type, bits: impl fmt::Display) -> Self {
        Self::of(ty, format_args!("mov.b{}", 8 * ty.bytes()), format_args!("{bits}"))
    }

    /// Of an integer, with zeros coming in.
    pub fn shift_right(self, bits: impl fmt::Display) -> Self {
        let width = 8 * self.ty.bytes();
        Self::of(self.ty, format_args!("shr.u{width}"), format_args!("{self}, {bits}"))
    }

    pub fn zero(ty: Type) -> Self {
        Self::constant(ty, 0.0)
    }

    pub fn complex(re: Self, im: Self) -> Self {
        Self { ty: re.ty.complex(), registers: [re.registers[0], im.registers[0]] }
    }

    pub fn re(self) -> Self {
        Self { ty: self.ty.real(), ..self }
    }

    pub fn im(self) -> Self {
        match self.ty.is_complex() {
            true => Self { ty: self.ty.real(), registers: [self.registers[1], 0] },
            false => Self::zero(self.ty),
        }
    }

    pub fn parts(self) -> Vec<Self> {
        if self.ty.is_complex() { vec![self.re(), self.im()] } else { vec![self] }
    }

    /// Applies `f` to a real value, or to both parts of a complex one.
    pub fn map(self, f: impl Fn(Self) -> Self) -> Self {
        if self.ty.is_complex() { Self::complex(f(self.re()), f(self.im())) } else { f(self) }
    }

    /// A copy, to be changed with [`set`](Self::set).
    pub fn variable(self) -> Self {
        let copy = Self::new(self.ty);
        copy.set(self);
        copy
    }

    pub fn set(self, value: impl Operand) {
        for (to, from) in self.parts().into_iter().zip(value.beside(self.ty).to(self.ty).parts()) {
            emit!("mov.{} {to}, {from}", suffix(self.ty));
        }
    }

    /// Rounds to nearest, and saturates when it makes an integer of a float.
    pub fn to(self, ty: Type) -> Self {
        let from = self.ty;
        if from == ty {
            return self;
        } else if ty.is_complex() {
            return Self::complex(self.re().to(ty.real()), self.im().to(ty.real()));
        } else if from.is_complex() {
            return self.re().to(ty);
        } else if from == Type::Bool {
            return self.select(Self::constant(ty.wide(), 1.0), 0).to(ty);
        } else if from != from.wide() && ty != from.wide() {
            return self.to(from.wide()).to(ty);
        } else if ty != ty.wide() && from != ty.wide() && (ty.is_float() || !from.is_float()) {
            return self.to(ty.wide()).to(ty);
        }
        let name = |ty| match ty {
            Type::F16 => "f16",
            Type::Bf16 => "bf16",
            other => suffix(other),
        };
        let rounding = match (from.is_float(), ty.is_float()) {
            (true, false) => ".rni",
            (false, true) => ".rn",
            (true, true) if ty.bytes() < from.bytes() => ".rn",
            (false, false) if ty.bytes() == 1 => ".sat",
            _ => "",
        };
        Self::of(
            ty,
            format_args!("cvt{rounding}.{}.{}", name(ty), name(from)),
            format_args!("{self}"),
        )
    }

    fn with(self, other: impl Operand) -> (Self, Self) {
        let other = other.beside(self.ty);
        let ty = common(self.ty, other.ty);
        (self.to(ty), other.to(ty))
    }

    pub(crate) fn unary(self, opcode: &str) -> Self {
        Self::of(self.ty, format_args!("{opcode}.{}", suffix(self.ty)), format_args!("{self}"))
    }

    /// On each part.
    fn binary(self, opcode: &str, other: impl Operand) -> Self {
        let (a, b) = self.with(other);
        if a.ty.is_complex() {
            return Self::complex(a.re().binary(opcode, b.re()), a.im().binary(opcode, b.im()));
        }
        Self::of(a.ty, format_args!("{opcode}.{}", suffix(a.ty)), format_args!("{a}, {b}"))
    }

    fn logic(self, opcode: &str, other: impl Operand) -> Self {
        let (a, b) = self.with(other);
        let ty = suffix(a.ty).replace('s', "b");
        Self::of(a.ty, format_args!("{opcode}.{ty}"), format_args!("{a}, {b}"))
    }

    fn compare(self, relation: &str, other: impl Operand) -> Self {
        let (a, b) = self.with(other);
        Self::of(
            Type::Bool,
            format_args!("setp.{relation}.{}", suffix(a.ty)),
            format_args!("{a}, {b}"),
        )
    }

    pub fn eq(self, other: impl Operand) -> Self {
        let (a, b) = self.with(other);
        let real = a.re().compare("eq", b.re());
        if a.ty.is_complex() { real & a.im().eq(b.im()) } else { real }
    }

    pub fn ne(self, other: impl Operand) -> Self {
        !self.eq(other)
    }

    pub fn lt(self, other: impl Operand) -> Self {
        self.compare("lt", other)
    }

    pub fn le(self, other: impl Operand) -> Self {
        self.compare("le", other)
    }

    pub fn gt(self, other: impl Operand) -> Self {
        self.compare("gt", other)
    }

    pub fn ge(self, other: impl Operand) -> Self {
        self.compare("ge", other)
    }

    /// Whether an integer of 32 bits is in `0..end`.
    pub fn is_below(self, end: Self) -> Self {
        Self::of(Type::Bool, format_args!("setp.lt.u32"), format_args!("{self}, {end}"))
    }

    pub fn min(self, other: impl Operand) -> Self {
        self.binary("min", other)
    }

    pub fn max(self, other: impl Operand) -> Self {
        self.binary("max", other)
    }

    /// `yes` where this is true, and otherwise `no`.
    pub fn select(self, yes: Self, no: impl Operand) -> Self {
        let (a, b) = yes.with(no);
        if a.ty.is_complex() {
            return Self::complex(self.select(a.re(), b.re()), self.select(a.im(), b.im()));
        }
        Self::of(a.ty, format_args!("selp.{}", suffix(a.ty)), format_args!("{a}, {b}, {self}"))
    }

    /// `self * factor + addend`.
    pub fn fma(self, factor: Self, addend: Self) -> Self {
        let ty = common(common(self.ty, factor.ty), addend.ty);
        let [a, b, c] = [self, factor, addend].map(|value| value.to(ty));
        match ty {
            Type::C32 | Type::C64 => Self::complex(
                (-a.im()).fma(b.im(), a.re().fma(b.re(), c.re())),
                a.im().fma(b.re(), a.re().fma(b.im(), c.im())),
            ),
            Type::F32 | Type::F64 => {
                Self::of(ty, format_args!("fma.rn.{}", suffix(ty)), format_args!("{a}, {b}, {c}"))
            }
            _ => a * b + c,
        }
    }

    pub fn conj_if(self, wanted: bool) -> Self {
        if wanted && self.ty.is_complex() { Self::complex(self.re(), -self.im()) } else { self }
    }

    /// As BLAS has it: for a complex number, the sum over its parts.
    pub fn abs(self) -> Self {
        if self.ty.is_complex() { self.re().abs() + self.im().abs() } else { self.unary("abs") }
    }

    /// The distance from 0. A complex number's is scaled, so that the squares do not overflow.
    pub fn modulus(self) -> Self {
        if !self.ty.is_complex() {
            return self.abs();
        }
        let (size, unit) = (self.abs(), self / self.abs());
        size.eq(0).select(size, size * (unit * unit.conj_if(true)).re().sqrt())
    }

    pub fn sqrt(self) -> Self {
        self.unary("sqrt.rn")
    }

    /// The value in the lane whose number differs from ours by `mask`.
    pub fn exchange(self, mask: u32) -> Self {
        let word = |word: Self| {
            Self::of(
                word.ty,
                format_args!("shfl.sync.bfly.b32"),
                format_args!("{word}, {mask}, 31, -1"),
            )
        };
        self.map(|part| {
            if part.ty.bytes() == 4 {
                return word(part);
            }
            let [low, high] = [Self::new(Type::I32), Self::new(Type::I32)];
            emit!("mov.b64 {{{low}, {high}}}, {part}");
            let (low, high) = (word(low), word(high));
            Self::of(part.ty, format_args!("mov.b64"), format_args!("{{{low}, {high}}}"))
        })
    }

    fn times(self, other: impl Operand) -> Self {
        let (a, b) = (self, other.beside(self.ty));
        match (a.ty.is_complex(), b.ty.is_complex()) {
            (true, true) => {
                Self::complex(a.re() * b.re() - a.im() * b.im(), a.re() * b.im() + a.im() * b.re())
            }
            (true, false) => a.map(|part| part * b),
            (false, true) => b * a,
            _ => a.binary(if common(a.ty, b.ty).is_float() { "mul" } else { "mul.lo" }, b),
        }
    }

    /// Integers must not be negative, so that division by a power of two is a shift.
    fn divide(self, opcode: &str, other: impl Operand) -> Self {
        let (a, b) = (self, other.beside(self.ty));
        if b.ty.is_complex() {
            // Scaled, so that the squares do not overflow.
            let (size, unit) = (b.abs(), b / b.abs());
            return a / size * unit.conj_if(true) / (unit * unit.conj_if(true)).re();
        } else if common(a.ty, b.ty).is_float() {
            return a.map(|part| part.binary("div.rn", b));
        }
        let (a, b) = a.with(b);
        Self::of(a.ty, format_args!("{opcode}.u{}", 8 * a.ty.bytes()), format_args!("{a}, {b}"))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $inner:ident($($opcode:literal)?);)*) => {$(
        impl<T: Operand> ops::$trait<T> for Val {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.$inner($($opcode,)? other)
            }
        }
    )*};
}

operators! {
    Add add => binary("add");
    Sub sub => binary("sub");
    Mul mul => times();
    Div div => divide("div");
    Rem rem => divide("rem");
    BitAnd bitand => logic("and");
    BitOr bitor => logic("or");
    BitXor bitxor => logic("xor");
}

impl ops::Neg for Val {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|part| part.unary("neg"))
    }
}

impl ops::Not for Val {
    type Output = Self;

    fn not(self) -> Self {
        self.unary("not")
    }
}
