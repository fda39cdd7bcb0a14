//! Runs a formula for one lane over a whole wave.

use crate::block::Builder;
use crate::exec::Uniform;
use crate::float::{Real, Rounding};
use crate::lane::{Formula, Lane, Output};
use crate::simd::{LANE_BITS, Simd, opaque};
use crate::wave::{LANES, Lanes, VGPRS, Wave, active, hidden};
use std::mem::MaybeUninit;
use vgpu_isa::{Operand, Place, Type, sgpr};

#[derive(Clone, Copy)]
pub struct Source {
    /// A vector register, or else `uniform` holds the value.
    pub register: Option<u16>,
    pub uniform: Uniform,
    /// A 16-bit operand is in the high half.
    pub high: bool,
}

impl Source {
    pub fn new(operand: &Operand) -> Self {
        let source = match (operand.place, Uniform::of(operand)) {
            (Place::Vgpr(number), _) => Self::vector(number.into()),
            (Place::Agpr(number), _) => Self::vector(VGPRS + usize::from(number)),
            (_, uniform) => Self::uniform(uniform.unwrap_or(Uniform::constant(0))),
        };
        Self { high: operand.high && operand.ty.is_short(), ..source }
    }

    pub fn vector(register: usize) -> Self {
        Self { register: Some(register as u16), ..Self::uniform(Uniform::constant(0)) }
    }

    pub fn uniform(uniform: Uniform) -> Self {
        Self { register: None, uniform, high: false }
    }

    pub fn constant(&self) -> Option<u64> {
        (self.register.is_none() && self.uniform.register == hidden::ZERO)
            .then(|| self.uniform.constant >> self.shift())
    }

    #[inline(always)]
    fn shift(&self) -> u32 {
        16 * u32::from(self.high)
    }

    /// The value in one lane, with rubbish above the operand's width.
    #[inline(always)]
    pub fn lane(&self, wave: &Wave, lane: usize) -> u64 {
        let bits = match self.register.map(usize::from) {
            Some(first) => {
                u64::from(wave.vgprs[first][lane]) | u64::from(wave.vgprs[first + 1][lane]) << 32
            }
            None => self.uniform.get(wave),
        };
        bits >> self.shift()
    }

    /// Points at the operand's lanes. A uniform value is first spread over `spare`, so that one
    /// loop serves both.
    #[inline(always)]
    fn view<'a, T: Lane>(&self, wave: &'a Wave, spare: &'a mut Spare) -> View<'a> {
        let (low, high, mask) = match self.register.map(usize::from) {
            _ if T::BITS <= 1 => (&LANE_BITS, &LANE_BITS, self.uniform.get(wave) as u32),
            Some(first) => (&wave.vgprs[first], &wave.vgprs[first + usize::from(T::BITS == 64)], 0),
            None => {
                let (value, [low, high]) = (self.uniform.get(wave), &mut spare.0);
                let low = &*low.write([value as u32; LANES]);
                (
                    low,
                    if T::BITS == 64 { &*high.write([(value >> 32) as u32; LANES]) } else { low },
                    0,
                )
            }
        };
        View { low: opaque(low), high: opaque(high), mask, shift: self.shift() }
    }
}

#[repr(align(64))]
struct Spare([MaybeUninit<Lanes>; 2]);

struct View<'a> {
    low: &'a Lanes,
    high: &'a Lanes,
    mask: u32,
    shift: u32,
}

impl View<'_> {
    #[inline(always)]
    fn get<T: Lane>(&self, lane: usize) -> T {
        T::from_raw(match T::BITS {
            0 | 1 => (self.mask & LANE_BITS[lane]).into(),
            16 => (self.low[lane] >> self.shift).into(),
            32 => self.low[lane].into(),
            _ => u64::from(self.low[lane]) | u64::from(self.high[lane]) << 32,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Target {
    pub register: usize,
    /// A 16-bit result goes to the high half.
    pub high: bool,
    /// What remains of the other half: all bits or none.
    pub kept: u32,
    /// The scalar register for the flags.
    pub mask: u8,
    /// The scalar register that says which lanes execute.
    pub enabled: u8,
}

impl Target {
    pub fn temporary(register: usize) -> Self {
        Self { register, high: false, kept: u32::MAX, mask: hidden::SINK, enabled: sgpr::EXEC }
    }

    #[inline(always)]
    fn insert_half(&self, old: u32, half: u32) -> u32 {
        let shift = 16 * u32::from(self.high);
        old & (!(0xffff << shift) & self.kept) | half << shift
    }
}

pub struct Alu<'a> {
    pub builder: &'a mut Builder,
    pub sources: [Source; 3],
    pub target: Target,
    /// The clamp bit of an integer operation, until that operation takes it.
    pub saturate: bool,
}

impl<'a> Alu<'a> {
    pub fn new(
        builder: &'a mut Builder,
        operands: impl IntoIterator<Item = Source>,
        target: Target,
    ) -> Self {
        let mut sources = [Source::uniform(Uniform::constant(0)); 3];
        sources.iter_mut().zip(operands).for_each(|(source, operand)| *source = operand);
        Self { builder, sources, target, saturate: false }
    }

    pub fn saturates(&mut self) -> bool {
        std::mem::take(&mut self.saturate)
    }

    /// For operations whose name says that they take their first two sources the other way round.
    pub fn reversed(&mut self) -> &mut Self {
        self.sources.swap(0, 1);
        self
    }

    pub fn with_constant(&mut self, index: usize, value: impl Lane) -> &mut Self {
        self.sources[index] = Source::uniform(Uniform::constant(value.raw()));
        self
    }

    /// The rounding mode for results of type `T`.
    pub fn rounding<T: Real>(&self) -> Rounding {
        self.builder.mode.rounding(if T::BITS == 32 { Type::F32 } else { Type::F64 })
    }

    pub fn copy(&mut self) {
        self.fast(|value: u32| value);
    }

    /// Computes all 32 lanes with host vectors, then keeps the enabled ones. The formula must not
    /// branch or panic.
    pub fn fast<A: Lane, B: Lane, C: Lane, const ARITY: usize, F: Formula<A, B, C, ARITY>>(
        &mut self,
        formula: F,
    ) {
        let (sources, target) = (self.sources, self.target);
        self.builder.wide_step(
            #[inline(always)]
            move |wave, _, simd| {
                run_wide(wave, simd, &sources, &target, &formula);
                Ok(())
            },
        );
    }

    /// Calls the formula for each enabled lane. For rare operations: it adds next to nothing to the
    /// build.
    pub fn slow<A: Lane, B: Lane, C: Lane, const ARITY: usize, F: Formula<A, B, C, ARITY>>(
        &mut self,
        formula: F,
    ) {
        let erased = move |[a, b, c]: [u64; 3], lane: usize| {
            let c = if C::BITS == 1 { c >> lane & 1 } else { c };
            let (value, flag) =
                formula.apply(A::from_raw(a), B::from_raw(b), C::from_raw(c)).split();
            (value.raw(), flag)
        };
        self.each_lane(<F::Output as Output>::Value::BITS, F::Output::HAS_FLAG, Box::new(erased));
    }

    /// The formula gets the raw sources and the lane's number, and gives a result of `bits` bits
    /// and a flag.
    pub fn each_lane(&mut self, bits: u32, has_flag: bool, formula: RawFormula) {
        let ([a, b, c], target) = (self.sources, self.target);
        self.builder.update(move |wave| {
            let mut flags = 0;
            for lane in active(wave.sgpr(target.enabled)) {
                let (value, flag) =
                    formula([a.lane(wave, lane), b.lane(wave, lane), c.lane(wave, lane)], lane);
                flags |= u32::from(flag) << lane;
                let low = &mut wave.vgprs[target.register][lane];
                match bits {
                    0 => {}
                    16 => *low = target.insert_half(*low, value as u32),
                    _ => *low = value as u32,
                }
                if bits == 64 {
                    wave.vgprs[target.register + 1][lane] = (value >> 32) as u32;
                }
            }
            if has_flag {
                wave.set_sgpr(target.mask, flags);
            }
        });
    }
}

pub type RawFormula = Box<dyn Fn([u64; 3], usize) -> (u64, bool) + Send + Sync>;

#[inline(always)]
fn run_wide<A: Lane, B: Lane, C: Lane, const ARITY: usize, F: Formula<A, B, C, ARITY>>(
    wave: &mut Wave,
    simd: Simd,
    sources: &[Source; 3],
    target: &Target,
    formula: &F,
) {
    let [spare_a, spare_b, spare_c] = &mut [const { Spare([MaybeUninit::uninit(); 2]) }; 3];
    let a = sources[0].view::<A>(wave, spare_a);
    let b = sources[1].view::<B>(wave, spare_b);
    let c = sources[2].view::<C>(wave, spare_c);
    let bits = <F::Output as Output>::Value::BITS;
    let old = if bits == 16 { &wave.vgprs[target.register] } else { &LANE_BITS };
    let (mut low, mut high, mut flags) = ([0; LANES], [0; LANES], [0; LANES]);
    for lane in 0..LANES {
        let (value, flag) = formula.apply(a.get(lane), b.get(lane), c.get(lane)).split();
        low[lane] = if bits == 16 {
            target.insert_half(old[lane], value.raw() as u32)
        } else {
            value.raw() as u32
        };
        high[lane] = (value.raw() >> 32) as u32;
        flags[lane] = if flag { u32::MAX } else { 0 };
    }
    let enabled = wave.sgpr(target.enabled);
    if bits > 0 {
        simd.merge(&mut wave.vgprs[target.register], &low, enabled);
    }
    if bits > 32 {
        simd.merge(&mut wave.vgprs[target.register + 1], &high, enabled);
    }
    if F::Output::HAS_FLAG {
        wave.set_sgpr(target.mask, simd.mask(&flags) & enabled);
    }
}
