//! The vector ALU.
//!
//! An operation is taken apart here into up to three stages: steps that bring sources into shape
//! (DPP, `abs`, `neg`, flushing), the operation proper, and a step that finishes the result
//! (scaling, clamping, flushing). The modules below give the operations as formulas for one lane,
//! and `operands` runs those over a wave.

mod approximate;
mod compare;
mod cross_lane;
mod division;
mod float;
mod integer;
mod matrix;
mod mfma;
mod once;
mod operands;
mod packed;
mod packed_single;
mod sdwa;
mod wide_dpp;

use super::{Translated, Uniform, scalar_target};
use crate::block::Builder;
use crate::fault::Cause;
use crate::float::{F16, Mode, Real};
use crate::wave::{VGPRS, hidden};
use operands::{Alu, Source, Target};
use vgpu_isa::{Encoding, Operand, Operation, Place, Trait, Type, Vector, VectorOp, sgpr};

pub fn translate(builder: &mut Builder, instruction: &Vector) -> Translated {
    match instruction.op {
        _ if builder.mode.has(Mode::INDEXING) => cross_lane::indexed(builder, instruction),
        Operation::Mfma(shape) => mfma::translate(builder, shape, instruction),
        Operation::Alu(op) if instruction.special() == Some(Trait::Matrix) => {
            matrix::translate(builder, op, instruction)
        }
        Operation::Alu(op) if cross_lane::handles(op) => {
            cross_lane::translate(builder, op, instruction)
        }
        _ if once::handles(instruction) => once::translate(builder, instruction),
        _ => lanewise(builder, instruction, target(instruction)),
    }
}

pub fn translate_dual(builder: &mut Builder, x: &Vector, y: &Vector) -> Translated {
    let reads_result = |reader: &Vector, writer: &Vector| {
        reader
            .sources
            .iter()
            .any(|source| writer.result.is_some_and(|result| result.place == source.place))
    };
    let (first, second) = if reads_result(y, x) { (y, x) } else { (x, y) };
    if !reads_result(second, first) {
        translate(builder, first)?;
        return translate(builder, second);
    }
    let held = builder.temporary(1);
    lanewise(builder, first, Target { register: held, ..target(first) })?;
    translate(builder, second)?;
    Alu::new(builder, [Source::vector(held)], target(first)).copy();
    Ok(())
}

fn target(instruction: &Vector) -> Target {
    let (register, high) = match instruction.result {
        Some(Operand { place: Place::Vgpr(number), high, .. }) => (number.into(), high),
        Some(Operand { place: Place::Agpr(number), .. }) => (VGPRS + usize::from(number), false),
        _ => (0, false),
    };
    let mask = instruction.mask_result.map_or(hidden::SINK, |mask| scalar_target(mask.first));
    Target {
        register,
        high,
        kept: if instruction.clears_high { 0 } else { u32::MAX },
        mask,
        enabled: if instruction.dpp.is_some() { hidden::ENABLED } else { sgpr::EXEC },
    }
}

/// One operation, with its sources located.
struct Lanewise<'a> {
    op: Operation,
    sources: Vec<(Source, Operand)>,
    result: Option<Type>,
    instruction: &'a Vector,
}

fn lanewise(builder: &mut Builder, instruction: &Vector, target: Target) -> Translated {
    let mut sources: Vec<_> =
        instruction.sources.iter().map(|operand| (Source::new(operand), *operand)).collect();
    if let Some(dpp) = instruction.dpp {
        let (source, operand) = &mut sources[0];
        *source = match builder.is_wave64() {
            true => wide_dpp::gather(builder, *source, operand.ty.registers().into(), dpp),
            false => cross_lane::gather_dpp(builder, *source, dpp),
        };
    }
    let operation = Lanewise {
        op: instruction.op,
        sources,
        result: instruction.result.map(|result| result.ty),
        instruction,
    };
    if let Encoding::Sdwa(selects) = instruction.encoding {
        sdwa::translate(builder, operation, selects, target)
    } else if operation.result == Some(Type::F32x2) {
        packed_single::translate(builder, operation, target)
    } else if packed::handles(instruction) {
        packed::translate(builder, operation, target)
    } else {
        operation.emit(builder, target)
    }
}

impl Lanewise<'_> {
    fn emit(&self, builder: &mut Builder, target: Target) -> Translated {
        use VectorOp::*;
        let mode = builder.mode;
        let is_float = |ty| matches!(ty, Type::F16 | Type::F32 | Type::F64);
        let is_alu =
            |test: &dyn Fn(VectorOp) -> bool| matches!(self.op, Operation::Alu(op) if test(op));
        let flushes_itself = is_alu(&|op| float::flushes_itself(op, mode));
        let sees_denormals = is_alu(&|op| matches!(op, v_div_fmas_f32 | v_div_fmas_f64))
            || matches!(self.op, Operation::Compare(compare) if compare.test == vgpu_isa::Test::Class);
        let sources: Vec<_> = (self.sources.iter())
            .map(|&(source, operand)| {
                let flush = is_float(operand.ty)
                    && mode.flushes_inputs(operand.ty)
                    && !flushes_itself
                    && !sees_denormals;
                condition(builder, source, &operand, flush)
            })
            .collect();

        let float_result = self.result.filter(|&ty| is_float(ty));
        let finish = float_result.map_or_else(Finish::default, |ty| {
            // Hardware ignores the output modifier where it would break IEEE rules or meet
            // denormals. gfx12 flushes those instead.
            let is_scaled = self.instruction.output_modifier != 0;
            let flushes = mode.flushes_results(ty) || is_scaled && is_gfx12(builder);
            let scales = !mode.has(Mode::IEEE) && flushes;
            Finish {
                scale: [0, 1, 2, -1][usize::from(self.instruction.output_modifier)]
                    * i32::from(scales),
                clamp: self.instruction.clamp,
                flush: flushes && (is_scaled || !flushes_itself),
            }
        });
        let finished = finish == Finish::default();
        let unfinished = if finished {
            target
        } else {
            Target { register: builder.temporary(2), high: false, ..target }
        };

        let mut alu = Alu::new(builder, sources, unfinished);
        alu.saturate = self.instruction.clamp && float_result.is_none();
        match self.op {
            Operation::Mfma(_) => return Err(vgpu_isa::Error::Operand.into()),
            Operation::Compare(compare) => compare::translate(&mut alu, compare),
            Operation::Alu(op) => {
                let types =
                    [0, 1, 2].map(|index| self.sources.get(index).map(|(_, operand)| operand.ty));
                let known = integer::translate(&mut alu, op, self.instruction)
                    || float::translate(&mut alu, op, types, self.result);
                if !known {
                    return Err(Cause::Unsupported(op.signature().name));
                }
                // An operation that can saturate has taken the request.
                if alu.saturate {
                    return Err(Cause::Unsupported("clamp on this instruction"));
                }
            }
        }
        if !finished {
            let alu = &mut Alu::new(builder, [Source::vector(unfinished.register)], target);
            match float_result {
                Some(Type::F16) => finish.emit::<F16>(alu),
                Some(Type::F32) => finish.emit::<f32>(alu),
                _ => finish.emit::<f64>(alu),
            }
        }
        Ok(())
    }
}

/// Applies a source's modifiers and flushes its denormals.
fn condition(builder: &mut Builder, source: Source, operand: &Operand, flush: bool) -> Source {
    fn apply<T: Real>(
        builder: &mut Builder,
        source: Source,
        operand: &Operand,
        flush: bool,
    ) -> Source {
        let (keep, toggle) =
            (if operand.abs { !T::SIGN } else { u64::MAX }, if operand.neg { T::SIGN } else { 0 });
        let modified = move |value: T| T::from_raw(value.raw() & keep ^ toggle);
        if let Some(bits) = source.constant() {
            let value = modified(T::from_raw(bits));
            return Source::uniform(Uniform::constant(
                if flush { value.flushed() } else { value }.raw(),
            ));
        }
        let held = builder.temporary(2);
        let mut alu = Alu::new(builder, [source], Target::temporary(held));
        if flush {
            alu.fast(move |value: T| modified(value).flushed())
        } else {
            alu.fast(modified)
        }
        Source::vector(held)
    }
    match operand.ty {
        _ if !(operand.abs || operand.neg || flush) => source,
        ty if ty.is_short() => apply::<F16>(builder, source, operand, flush),
        ty if ty.registers() == 1 => apply::<f32>(builder, source, operand, flush),
        _ => apply::<f64>(builder, source, operand, flush),
    }
}

/// What remains to be done to a floating-point result.
#[derive(Clone, Copy, Default, PartialEq)]
struct Finish {
    /// A power of two.
    scale: i32,
    clamp: bool,
    flush: bool,
}

impl Finish {
    fn emit<T: Real>(self, alu: &mut Alu) {
        let rounding = alu.rounding::<T>();
        let nan_to_zero = alu.builder.mode.has(Mode::DX10_CLAMP) || is_gfx12(alu.builder);
        let one = T::nearest(1.0);
        let finish = move |value: T| {
            let value = if self.flush { value.flushed() } else { value };
            let clamped =
                if value.negative() | value.nan() { 0 } else { value.raw().min(one.raw()) };
            if self.clamp & (nan_to_zero | !value.nan()) { T::from_raw(clamped) } else { value }
        };
        match self {
            Self { scale: 0, clamp: false, .. } => alu.fast(|value: T| value.flushed()),
            Self { scale: 0, .. } => alu.fast(finish),
            _ => alu.slow(move |value: T| finish(value.scaled(self.scale, rounding))),
        }
    }
}

/// It has lost MODE's bits for IEEE rules and for clamping.
fn is_gfx12(builder: &Builder) -> bool {
    builder.settings.chip.generation == vgpu_isa::Generation::Gfx12
}

/// The `neg_lo` bit of a source in VOP3P, which integer dot products read as "signed".
fn is_signed(instruction: &Vector, index: usize) -> bool {
    matches!(instruction.encoding, Encoding::Packed { .. }) && instruction.sources[index].neg
}
