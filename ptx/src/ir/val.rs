//! Values that build instructions, so that a lowering reads like the formula it implements.

use std::ops;

use super::{Access, Atomic, Binary, Builder, Cast, Comparison, Intrinsic, Op, Space, Ty, Value};

/// A value of the function being built. Operators follow its type; `>>` shifts in zeros.
#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub b: &'b Builder,
    pub id: Value,
    pub ty: Ty,
}

/// A value, or a number that takes the type of the value it meets.
pub trait Operand<'b>: Copy {
    fn beside(self, other: Val<'b>) -> Val<'b>;
}

impl<'b> Operand<'b> for Val<'b> {
    fn beside(self, _: Val<'b>) -> Val<'b> {
        self
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl<'b> Operand<'b> for $integer {
            fn beside(self, other: Val<'b>) -> Val<'b> {
                other.b.constant(other.ty, self as u64)
            }
        }
    )*};
}

integer_operands!(i32, u32, i64, u64);

impl<'b> Operand<'b> for f64 {
    /// In half precision the number must be zero, or exact and normal.
    fn beside(self, other: Val<'b>) -> Val<'b> {
        let single = u64::from((self as f32).to_bits());
        let bits = match other.ty.bits {
            64 => self.to_bits(),
            32 => single,
            _ => single >> 16 & 0x8000 | ((single & 0x7fff_ffff) >> 13).saturating_sub(112 << 10),
        };
        other.b.constant(other.ty, bits)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $int:ident $float:ident,)*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for Val<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.ty.is_float() { Binary::$float } else { Binary::$int }, other)
            }
        }
    )*};
}

operators! {
    Add add Add FAdd,
    Sub sub Sub FSub,
    Mul mul Mul FMul,
    Div div UDiv FDiv,
    BitAnd bitand And And,
    BitOr bitor Or Or,
    BitXor bitxor Xor Xor,
    Shl shl Shl Shl,
    Shr shr LShr LShr,
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self.unary(Op::Negate, self.ty) } else { self.like(0) - self }
    }
}

macro_rules! comparisons {
    ($($method:ident $int:ident $float:ident,)*) => {$(
        /// Integers compare as unsigned. Only `ne` is true of a NaN.
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            let float = self.ty.is_float();
            self.compare(if float { Comparison::$float } else { Comparison::$int }, other)
        }
    )*};
}

impl<'b> Val<'b> {
    comparisons! {
        eq Eq FEq,
        ne Ne FNeU,
        lt ULt FLt,
        le ULe FLe,
        gt UGt FGt,
        ge UGe FGe,
    }

    pub fn constant(self) -> Option<u64> {
        self.b.function().constant(self.id)
    }

    /// `number`, with this value's type.
    pub fn like(self, number: impl Operand<'b>) -> Self {
        number.beside(self)
    }

    pub fn unary(self, op: Op, ty: Ty) -> Self {
        self.b.emit(op, ty, &[self.id])
    }

    pub fn binary(self, op: Binary, other: impl Operand<'b>) -> Self {
        self.b.emit(Op::Binary(op), self.ty, &[self.id, self.like(other).id])
    }

    pub fn compare(self, comparison: Comparison, other: impl Operand<'b>) -> Self {
        let ty = Ty::I1.times(self.ty.len.into());
        self.b.emit(Op::Compare(comparison), ty, &[self.id, self.like(other).id])
    }

    /// Applies an intrinsic whose result has this value's type.
    pub fn apply(self, intrinsic: Intrinsic) -> Self {
        self.b.call(intrinsic, self.ty, [self])
    }

    pub fn apply_with(self, intrinsic: Intrinsic, other: impl Operand<'b>) -> Self {
        self.b.call(intrinsic, self.ty, [self, self.like(other)])
    }

    pub fn select(self, then: Self, otherwise: impl Operand<'b>) -> Self {
        self.b.emit(Op::Select, then.ty, &[self.id, then.id, then.like(otherwise).id])
    }

    /// `replacement` where `condition` holds, else this value.
    pub fn unless(self, condition: Self, replacement: impl Operand<'b>) -> Self {
        condition.select(self.like(replacement), self)
    }

    pub fn cast(self, cast: Cast, ty: Ty) -> Self {
        if ty == self.ty { self } else { self.unary(Op::Cast(cast), ty) }
    }

    pub fn bitcast(self, ty: Ty) -> Self {
        self.cast(Cast::Bits, ty)
    }

    /// The bits of each element, as an integer.
    pub fn bits(self) -> Self {
        self.bitcast(self.ty.as_int())
    }

    /// The bits of all elements, as one integer.
    pub fn packed(self) -> Self {
        self.bitcast(Ty::int(self.ty.total_bits()))
    }

    /// Truncates or extends an integer to `width` bits.
    pub fn resize(self, width: u32, signed: bool) -> Self {
        let cast = match (width < self.ty.width(), signed) {
            (true, _) => Cast::Truncate,
            (false, true) => Cast::SignExtend,
            (false, false) => Cast::ZeroExtend,
        };
        self.cast(cast, Ty::int(width).times(self.ty.len.into()))
    }

    /// Truncates an integer or extends it with zeros.
    pub fn to_width(self, width: u32) -> Self {
        self.resize(width, false)
    }

    /// The `width` bits from bit `start` on, extended to the whole value.
    pub fn field(self, start: u32, width: u32, signed: bool) -> Self {
        let spare = self.ty.width() - width;
        (self << (spare - start)).shift_right(spare, signed)
    }

    pub fn shift_right(self, amount: impl Operand<'b>, signed: bool) -> Self {
        self.binary(if signed { Binary::AShr } else { Binary::LShr }, amount)
    }

    pub fn is_negative(self) -> Self {
        self.bits().compare(Comparison::SLt, 0)
    }

    pub fn min(self, other: impl Operand<'b>, signed: bool) -> Self {
        self.apply_with(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, other)
    }

    pub fn max(self, other: impl Operand<'b>, signed: bool) -> Self {
        self.apply_with(if signed { Intrinsic::SMax } else { Intrinsic::UMax }, other)
    }

    /// Clamps a signed integer to the range of a narrower type.
    pub fn saturate(self, width: u32, signed: bool) -> Self {
        let (low, high) = match signed {
            true => (-1 << (width - 1), (1i64 << (width - 1)) - 1),
            false => (0, (1 << width) - 1),
        };
        self.max(low, true).min(high, true)
    }

    pub fn abs(self) -> Self {
        if self.ty.is_float() { self.apply(Intrinsic::FAbs) } else { self.total(Intrinsic::Abs) }
    }

    pub fn leading_zeros(self) -> Self {
        self.total(Intrinsic::LeadingZeros)
    }

    pub fn trailing_zeros(self) -> Self {
        self.total(Intrinsic::TrailingZeros)
    }

    /// Applies an intrinsic in its form that is defined for every input.
    fn total(self, intrinsic: Intrinsic) -> Self {
        self.b.call(intrinsic, self.ty, [self, self.b.truth(false)])
    }

    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.b.call(Intrinsic::Fma, self.ty, [self, self.like(factor), self.like(addend)])
    }

    pub fn is_nan(self) -> Self {
        self.compare(Comparison::Unordered, 0.0)
    }

    /// Whether this is in one of the [`class`](super::class)es in `mask`.
    pub fn is_class(self, mask: u32) -> Self {
        self.b.call(Intrinsic::IsClass, Ty::I1.times(self.ty.len.into()), [self, self.b.word(mask)])
    }

    /// A zero of the same sign where `condition` holds.
    pub fn zero_if(self, condition: Self) -> Self {
        self.unless(condition, self.like(0.0).apply_with(Intrinsic::CopySign, self))
    }

    /// Whether half of this is below the smallest normal number. `.ftz` flushes such a result even
    /// if rounding it as a denormal would make it normal, which only its double can show.
    pub fn is_twice_tiny(self) -> Self {
        self.abs().lt(self.b.constant(self.ty, 2 << self.ty.fraction_bits()))
    }

    /// Converts between floating-point types, to nearest.
    pub fn to_float(self, element: Ty) -> Self {
        let cast = if element.bits < self.ty.bits { Cast::FloatNarrow } else { Cast::FloatWiden };
        self.cast(cast, element.times(self.ty.len.into()))
    }

    /// Converts an integer to floating point, to nearest.
    pub fn int_to_float(self, ty: Ty, signed: bool) -> Self {
        self.cast(if signed { Cast::FromSigned } else { Cast::FromUnsigned }, ty)
    }

    /// Rounds toward zero and saturates. A NaN gives 0.
    pub fn float_to_int(self, ty: Ty, signed: bool) -> Self {
        if ty.bits > 32 || self.constant().is_some() {
            return self.b.call(
                if signed { Intrinsic::ToSigned } else { Intrinsic::ToUnsigned },
                ty,
                [self],
            );
        }
        // The GPU's conversion saturates. LLVM would check the range around it, or treat a value
        // out of range as poison if it could see one.
        let cast = if signed { Cast::ToSigned } else { Cast::ToUnsigned };
        let word = self.unary(Op::Unanalysed, self.ty).cast(cast, Ty::I32);
        match (ty.width(), signed) {
            (32, _) => word,
            (width, true) => word.saturate(width, true).to_width(width),
            (width, false) => word.min(ty.mask(), false).to_width(width),
        }
    }

    /// A scalar is its own element 0.
    pub fn element(self, index: u32) -> Self {
        if self.ty.len == 1 {
            self
        } else {
            self.unary(Op::Extract(index as u8), self.ty.element())
        }
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        (0..self.ty.len.into()).map(move |index| self.element(index))
    }

    pub fn to_pointer(self, space: Space) -> Self {
        let ty = Ty::pointer(space);
        self.to_width(ty.width()).cast(Cast::ToPointer, ty)
    }

    pub fn to_space(self, space: Space) -> Self {
        self.cast(Cast::ToSpace, Ty::pointer(space))
    }

    /// A pointer as an integer of its own width.
    pub fn address(self) -> Self {
        self.cast(Cast::ToAddress, self.ty.as_int())
    }

    pub fn offset(self, bytes: i64) -> Self {
        if bytes == 0 {
            self
        } else {
            self.offset_by(self.b.constant(self.ty.as_int(), bytes as u64))
        }
    }

    /// Adds an unsigned number of bytes to a pointer.
    pub fn offset_by(self, bytes: Self) -> Self {
        self.b.emit(Op::Offset, self.ty, &[self.id, bytes.to_width(self.ty.width()).id])
    }

    pub fn load(self, ty: Ty, access: Access) -> Self {
        self.unary(Op::Load(access), ty)
    }

    pub fn store(self, value: Self, access: Access) {
        self.b.emit(Op::Store(access), Ty::VOID, &[self.id, value.id]);
    }

    pub fn atomic(self, op: Atomic, value: Self, access: Access) -> Self {
        self.b.emit(Op::Atomic(op, access), value.ty, &[self.id, value.id])
    }

    pub fn compare_swap(self, expected: Self, new: Self, access: Access) -> Self {
        self.b.emit(
            Op::Atomic(Atomic::CompareSwap, access),
            new.ty,
            &[self.id, expected.id, new.id],
        )
    }

    /// Atomically replaces the integer here by `change` of it, and gives the old one.
    pub fn update(self, ty: Ty, access: Access, change: impl FnOnce(Self) -> Self) -> Self {
        let guess = Access::atomic(super::Ordering::Relaxed, access.scope);
        let old = self.b.var(self.load(ty, guess));
        self.b.repeat(|| {
            let expected = self.b.get(old);
            let found = self.compare_swap(expected, change(expected), access);
            self.b.set(old, found);
            found.ne(expected)
        });
        self.b.get(old)
    }
}
