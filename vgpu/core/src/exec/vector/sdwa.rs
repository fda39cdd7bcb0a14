//! Sub-dword addressing: operations on bytes and halves of registers.

use super::Lanewise;
use super::operands::{Alu, Source, Target};
use crate::block::Builder;
use crate::exec::Translated;
use crate::fault::Cause;
use vgpu_isa::{Part, Sdwa, Type, Unused};

pub fn translate(
    builder: &mut Builder,
    mut operation: Lanewise,
    sdwa: Sdwa,
    target: Target,
) -> Translated {
    if super::packed::handles(operation.instruction) {
        return Err(Cause::Unsupported("SDWA on a packed operation"));
    }
    let selects = sdwa.sources.into_iter().zip(sdwa.sign_extend);
    for ((source, operand), (part, signed)) in operation.sources.iter_mut().zip(selects) {
        *source = match part {
            Part::Dword => *source,
            Part::Word(index) if operand.ty.is_short() => Source { high: index == 1, ..*source },
            _ => extracted(builder, *source, part, signed),
        };
    }
    let short = operation.result.is_some_and(Type::is_short);
    match (sdwa.result, sdwa.unused) {
        (Part::Dword, _) if !short => operation.emit(builder, target),
        (Part::Word(index), Unused::Preserve) if short => {
            operation.emit(builder, Target { high: index == 1, ..target })
        }
        (part, unused) => {
            let held = builder.temporary(1);
            operation.emit(builder, Target { register: held, ..target })?;
            let (shift, width) = part.bits();
            let above = 32 - width.min(if short { 16 } else { 32 });
            let extension = if unused == Unused::SignExtend { u32::MAX } else { u32::MAX >> above };
            let field = u32::MAX >> (32 - width) << shift;
            let kept = if unused == Unused::Preserve { !field } else { 0 };
            let sources = [Source::vector(held), Source::vector(target.register)];
            Alu::new(builder, sources, target).fast(move |value: i32, old: u32| {
                ((value << above >> above) as u32 & extension) << shift | old & kept
            });
            Ok(())
        }
    }
}

/// A part of `source`, widened to 32 bits.
fn extracted(builder: &mut Builder, source: Source, part: Part, signed: bool) -> Source {
    let (shift, width) = part.bits();
    let (above, held) = (32 - width, builder.temporary(1));
    let extension = if signed { u32::MAX } else { u32::MAX >> above };
    Alu::new(builder, [source], Target::temporary(held))
        .fast(move |value: i32| (value << (above - shift) >> above) as u32 & extension);
    Source::vector(held)
}
