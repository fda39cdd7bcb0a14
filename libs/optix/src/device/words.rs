//! Small pieces of PTX that the runtime is written with.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use kernel_builder::{Operand, Val, instruction, when};
use library_common::Type::{self, Bool, F32, I32, I64};

pub fn int(bits: u32) -> Val {
    Val::from_bits(I32, bits)
}

pub fn long(bits: u64) -> Val {
    Val::from_bits(I64, bits)
}

pub fn float(value: f64) -> Val {
    Val::constant(F32, value)
}

pub fn truth(value: bool) -> Val {
    Val::constant(Bool, u8::from(value).into())
}

/// Applies an instruction whose result has the type of its first operand.
pub fn apply(opcode: &str, operands: &[Val]) -> Val {
    Val::of(operands[0].ty, format_args!("{opcode}"), format_args!("{}", list(operands)))
}

fn list(values: &[Val]) -> String {
    Vec::from_iter(values.iter().map(Val::to_string)).join(", ")
}

pub trait Bits {
    /// Whether any of these bits is set.
    fn has(self, bits: u32) -> Val;
    fn is(self, number: u32) -> Val;
    /// The same 32 bits as another type.
    fn cast(self, ty: Type) -> Val;
    /// An unsigned word, in 64 bits.
    fn widen(self) -> Val;
    /// To within a unit in the last place.
    fn inverse(self) -> Val;
}

impl Bits for Val {
    fn has(self, bits: u32) -> Val {
        (self & int(bits)).ne(0)
    }

    fn is(self, number: u32) -> Val {
        self.eq(int(number))
    }

    fn cast(self, ty: Type) -> Val {
        Val::from_bits(ty, self)
    }

    fn widen(self) -> Val {
        Val::of(I64, format_args!("cvt.u64.u32"), format_args!("{self}"))
    }

    fn inverse(self) -> Val {
        apply("rcp.approx.ftz.f32", &[self])
    }
}

/// Loads neighbouring values that no kernel changes. They must be aligned to their whole size.
pub fn load<const N: usize>(ty: Type, address: Val, offset: usize) -> [Val; N] {
    let (values, bits) = (from_fn(|_| Val::new(ty)), 8 * ty.bytes());
    let (vector, to) = if N == 1 {
        (String::new(), list(&values))
    } else {
        (format!(".v{N}"), Val::list(&values))
    };
    instruction(format_args!("ld.global.nc{vector}.b{bits} {to}, [{address}+{offset}]"));
    values
}

pub fn load_one(ty: Type, address: Val, offset: usize) -> Val {
    load::<1>(ty, address, offset)[0]
}

/// Calls a function of the runtime, or a program. Linking adds the state that it needs.
pub fn call(results: &[Val], name: &str, arguments: &[Val]) {
    instruction(format_args!("call ({}), {name}, ({})", list(results), list(arguments)));
}

/// Fails the launch as an assertion does. It is for what OptiX leaves undefined.
pub fn trap_if(condition: Val) {
    when(condition, || {
        let [rule, place] =
            ["rule", "place"].map(|it| Val::of(I64, format_args!("mov.u64"), format_args!("{it}")));
        call(&[], "__assertfail", &[rule, place, int(0), place, long(1)]);
    });
}

/// What [`trap_if`] needs of the module.
pub fn trap_declarations() -> String {
    let string = |(name, text): (&str, &str)| {
        let bytes = Vec::from_iter(text.bytes().chain([0]).map(|it| it.to_string())).join(", ");
        format!(".global .b8 {name}[] = {{{bytes}}};\n")
    };
    let rule = "SBT indices, programs, payloads, primitive types and depths are those that the pipeline allows";
    String::from_iter([("rule", rule), ("place", "OptiX")].map(string))
        + ".extern .func __assertfail();\n"
}

pub fn set_all<const N: usize>(variables: [Val; N], values: [Val; N]) {
    variables.into_iter().zip(values).for_each(|(variable, value)| variable.set(value));
}

/// The value at `index`, or 0.
pub fn pick(values: impl IntoIterator<Item = Val>, ty: Type, index: Val) -> Val {
    let choose = |rest, (value, at)| index.is(at).select(value, rest);
    values.into_iter().zip(0..).fold(Val::zero(ty), choose)
}

pub fn lerp(from: Val, to: Val, fraction: Val) -> Val {
    (to - from).fma(fraction, from)
}

#[derive(Clone, Copy)]
pub struct Vec3(pub [Val; 3]);

impl Vec3 {
    /// The first three of a row.
    pub fn of(row: &[Val]) -> Self {
        Self(from_fn(|axis| row[axis]))
    }

    pub fn dot(self, other: Self) -> Val {
        self.dot_plus(other, None)
    }

    pub fn dot_plus(self, Self([a, b, c]): Self, addend: Option<Val>) -> Val {
        let [x, y, z] = self.0;
        z.fma(c, y.fma(b, addend.map_or_else(|| x * a, |addend| x.fma(a, addend))))
    }

    pub fn cross(self, Self(b): Self) -> Self {
        let (a, next) = (self.0, |axis: usize, by: usize| (axis + by) % 3);
        Self(from_fn(|i| a[next(i, 1)] * b[next(i, 2)] - a[next(i, 2)] * b[next(i, 1)]))
    }
}

impl Add for Vec3 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(from_fn(|axis| self.0[axis] + other.0[axis]))
    }
}

impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(from_fn(|axis| self.0[axis] - other.0[axis]))
    }
}

impl<T: Operand> Mul<T> for Vec3 {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0.map(|it| it * factor))
    }
}
