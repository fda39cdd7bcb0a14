//! Gives functions of CUDA's mathematical library a form that suits AMD's GPUs.
//!
//! nvcc inlines them, so each is known by its constants. A directed rounding is free on NVIDIA, and
//! here changes the mode twice. Each rewrite is exact, or as accurate as before.

use super::Result;
use crate::Target;
use crate::ir::{
    Binary, Builder, Cast, Comparison, Flags, Function, Intrinsic, ModeOp, Module, Op, Rounding,
    Ty, Val, Value,
};

const FMA: Op = Op::Intrinsic(Intrinsic::Fma);
const ADD_TO_ZERO: Op = Op::InMode(ModeOp::Add, Rounding::Zero);
const ANY_DENORMAL_MODE: Flags = Flags { contract: false, any_denormal_mode: true };

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        let is_sign = |value: Value| {
            matches!(function[value].op, Op::InMode(..) | Op::Intrinsic(Intrinsic::NativeExp2))
        };
        if !function.placed().any(is_sign) {
            return Ok(());
        }
        let mut replaced = Vec::new();
        for value in function.placed().collect::<Vec<_>>() {
            if let Some(split) = exponent_split(Term(function, value)) {
                function.insts[split].op = FMA;
            } else if let Some((uncorrected, products)) = half_exponential(Term(function, value)) {
                let bias = function.make(
                    Op::Constant(HALF_EXPONENTIAL_BIAS.to_bits().into()),
                    Ty::F32,
                    [],
                );
                products.into_iter().for_each(|product| function.args_mut(product)[2] = bias);
                replaced.push((value, uncorrected));
            }
        }
        function.replace_uses(&replaced);
        rewrite(function, rounded_away, |x| {
            let below_half = x.like(0.5).constant().map_or(0, |half| half - 1);
            (x + x.b.constant(x.ty, below_half).apply_with(Intrinsic::CopySign, x))
                .apply(Intrinsic::RoundToZero)
        })?;
        rewrite(function, logarithm_split, |x| {
            let sum = x + 1.0;
            sum.bits() - (sum - 1.0).gt(x).to_width(32) + LOGARITHM_OFFSET
        })
    })
}

/// Replaces each value that `argument` recognises by `build` of what that returns.
fn rewrite(
    function: &mut Function,
    argument: fn(Term) -> Option<Value>,
    build: fn(Val) -> Val,
) -> Result {
    const MARK: Op = Op::Parameter;
    for value in function.placed().collect::<Vec<_>>() {
        if let Some(x) = argument(Term(function, value)) {
            function.redefine(value, MARK, &[x]);
        }
    }
    Builder::rewrite(
        function,
        |function, value| function[value].op == MARK,
        |b, _, _, args| b.with_flags(ANY_DENORMAL_MODE, || build(args[0])),
    )
}

/// A value, to be matched against a pattern.
#[derive(Clone, Copy)]
struct Term<'f>(&'f Function, Value);

impl Term<'_> {
    /// Neither a change of type nor a flush matters to these idioms.
    fn bare(self) -> Self {
        match self.0[self.1].op {
            Op::Cast(Cast::Bits) | Op::Flush { .. } => Term(self.0, self.0.args(self.1)[0]).bare(),
            _ => self,
        }
    }

    /// The arguments, if the value itself is this operation.
    fn is<const N: usize>(self, op: Op) -> Option<[Self; N]> {
        let args: [Value; N] =
            self.0.args(self.1).try_into().ok().filter(|_| self.0[self.1].op == op)?;
        Some(args.map(|arg| Term(self.0, arg)))
    }

    fn of<const N: usize>(self, op: Op) -> Option<[Self; N]> {
        self.bare().is(op)
    }

    fn constant(self) -> Option<u64> {
        let half = |index| {
            Some(self.of::<1>(Op::Extract(index))?[0].constant()? >> (32 * index) & 0xffff_ffff)
        };
        let is_word = self.0[self.1].ty.bits == 32;
        self.0.constant(self.bare().1).or_else(|| half(0).or(half(1)).filter(|_| is_word))
    }

    /// The other argument of a commutative operation, if one is this constant.
    fn with(self, op: Binary, constant: u64) -> Option<Self> {
        let [a, b] = self.of(Op::Binary(op))?;
        [(a, b), (b, a)].into_iter().find(|it| it.1.constant() == Some(constant)).map(|it| it.0)
    }
}

/// `expf`, `exp10f` and their kin split the argument into a whole power of two and a rest. They round
/// the power down, and the nearest does as well. Returns the instruction that rounds.
fn exponent_split(power: Term) -> Option<Value> {
    let [split, offset] = power.is(Op::Binary(Binary::FAdd))?;
    let [share, range, magic] = split.of(Op::InMode(ModeOp::Fma, Rounding::Down))?;
    share.of::<2>(Op::Intrinsic(Intrinsic::FMin))?;
    let constants = [range, magic, offset].map(Term::constant);
    (constants == [0x437c_0000, 0x4b40_0001, 0xcb40_007f].map(Some)).then_some(split.bare().1)
}

/// With a correctly rounded `exp2`, this addend makes the exponential of every half correctly rounded.
const HALF_EXPONENTIAL_BIAS: f32 = -5.0 / (1 << 26) as f32;

/// `hexp` and `h2exp` correct four results, two of them for errors of NVIDIA's own `ex2`. Returns
/// the value before that, and the products that are the exponents.
fn half_exponential(corrected: Term) -> Option<(Value, Vec<Value>)> {
    corrected.is::<3>(FMA)?;
    let mut value = corrected;
    for (argument, step) in [(0xc1ef, 0x0200), (0xc13b, 0x0400), (0x25cf, 0x9400), (0x1f79, 0x9400)]
    {
        let [flag, correction, before] = value.of(FMA)?;
        let [test, ..] = elements(flag)[0].of::<3>(Op::Select)?;
        let test = test.of(Op::Extract(1)).map_or(test, |[pair]| pair);
        let [_, compared] = test.of(Op::Compare(Comparison::FEq))?;
        (compared.constant()? as u16 == argument && correction.constant()? as u16 == step)
            .then_some(())?;
        value = before;
    }
    let product = |element: Term| {
        let [exponent] = element.of::<1>(Op::Cast(Cast::FloatNarrow))?[0]
            .of(Op::Intrinsic(Intrinsic::NativeExp2))?;
        let [_, factor, addend] = exponent.of(FMA)?;
        ([factor, addend].map(Term::constant) == [0x3fb8_aa3b, 0x8000_0000].map(Some))
            .then_some(exponent.bare().1)
    };
    Some((value.1, elements(value).into_iter().map(product).collect::<Option<_>>()?))
}

/// The high and the low element of a pair that has just been built, or else the value.
fn elements(value: Term) -> Vec<Term> {
    let pair = value
        .of(Op::Insert(1))
        .and_then(|[rest, high]| Some(vec![high, rest.of::<2>(Op::Insert(0))?[1]]));
    pair.unwrap_or_else(|| vec![value])
}

/// `round` adds half, with the argument's sign, toward zero and truncates. To add the number just below
/// half, to nearest, gives the same. Returns the argument.
fn rounded_away(result: Term) -> Option<Value> {
    let [x, half] = result.is::<1>(Op::Intrinsic(Intrinsic::RoundToZero))?[0].of(ADD_TO_ZERO)?;
    let signed = match (x.0[x.1].ty, &elements(half)[..]) {
        (Ty::F32, &[half]) => half.with(Binary::Or, 0x3f00_0000)?.with(Binary::And, 1 << 31)?,
        (Ty::F64, &[high, low]) if low.constant() == Some(0) => high
            .with(Binary::Or, 0x3fe0_0000)?
            .with(Binary::And, 1 << 31)?
            .of::<1>(Op::Extract(1))?[0],
        _ => return None,
    };
    (signed.bare().1 == x.bare().1).then_some(x.1)
}

/// Less the bits of 0.75.
const LOGARITHM_OFFSET: u32 = 0xc0c0_0000;

/// `log1pf` takes a power of two from `x + 1`, rounded toward zero. Wherever the function is defined,
/// the nearest sum is too large just if taking 1 away leaves more than `x`. Returns `x`.
fn logarithm_split(bits: Term) -> Option<Value> {
    bits.is::<2>(Op::Binary(Binary::Add))?;
    let [x, one] = bits.with(Binary::Add, LOGARITHM_OFFSET.into())?.of(ADD_TO_ZERO)?;
    (x.0[x.1].ty == Ty::F32 && one.constant() == Some(1f32.to_bits().into())).then_some(x.1)
}
