//! gfx12's floating-point instructions from and to scalar registers. Each gives what its vector
//! counterpart gives, so it runs as that in one lane.

use super::operands::Target;
use super::{lanewise, target};
use crate::block::Builder;
use crate::exec::{Translated, scalar_target};
use crate::wave::hidden;
use vgpu_isa::{Encoding, Operand, Place, Vector, sgpr};

pub fn handles(instruction: &Vector) -> bool {
    instruction.encoding == Encoding::Scalar
        || matches!(instruction.result, Some(Operand { place: Place::Sgpr(_), .. }))
}

pub fn translate(builder: &mut Builder, instruction: &Vector) -> Translated {
    builder.update(|wave| {
        wave.set_sgpr(hidden::ENABLED, wave.exec());
        wave.set_sgpr(sgpr::EXEC, 1);
    });
    let held = builder.temporary(1);
    lanewise(builder, instruction, Target { register: held, high: false, ..target(instruction) })?;
    let (result, bits) = match instruction.result {
        Some(Operand { place: Place::Sgpr(number), ty, .. }) => {
            (scalar_target(number), if ty.is_short() { 0xffff } else { u32::MAX })
        }
        _ => (hidden::SINK, 0),
    };
    builder.update(move |wave| {
        wave.set_sgpr(sgpr::EXEC, wave.sgpr(hidden::ENABLED));
        wave.set_sgpr(result, wave.vgprs[held][0] & bits);
    });
    Ok(())
}
