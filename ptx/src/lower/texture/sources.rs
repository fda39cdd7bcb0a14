//! Where a kernel gets the textures that it samples, so that the driver can look at them first.

use crate::interface::{Hidden, TextureSource};
use crate::ir::{Cast, Function, Intrinsic, KERNEL, Module, Op, Ty, Value};

/// `hidden` lists the kernel's hidden arguments.
pub fn texture_sources(module: &Module, hidden: &[Hidden]) -> Vec<TextureSource> {
    let mut sources = Vec::new();
    for (id, function) in module.functions.iter_enumerated() {
        for descriptor in function.placed().filter_map(|value| descriptor_of(function, value)) {
            let source = (id == KERNEL).then(|| source_of(function, descriptor, hidden));
            let source = source.flatten().unwrap_or(TextureSource::Unknown);
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
    }
    sources
}

/// The image or buffer that an instruction samples, if it is a look-up.
fn descriptor_of(function: &Function, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let mut args = function.args(value).iter().copied();
    match function[value].op {
        Op::Intrinsic(FetchLinear) => args.next(),
        Op::Intrinsic(
            Sample1d | Sample2d | Sample3d | Sample1dArray | Sample2dArray | PlainSample1d
            | PlainSample2d | Footprint2d | Footprint2dArray,
        ) => args.find(|&arg| function[arg].ty == Ty::I32.times(8)),
        _ => None,
    }
}

fn source_of(function: &Function, descriptor: Value, hidden: &[Hidden]) -> Option<TextureSource> {
    let loaded_from =
        |value: Value| matches!(function[value].op, Op::Load(_)).then(|| function.args(value)[0]);
    // An offset from a handle chooses a level or a field, and stays in the same texture.
    let mut handle = loaded_from(descriptor)?;
    while let Op::Offset | Op::Cast(Cast::ToSpace | Cast::ToPointer) = function[handle].op {
        handle = function.args(handle)[0];
    }
    let (mut address, mut offset) = (loaded_from(handle)?, 0_u32);
    loop {
        match (function[address].op, function.args(address)) {
            (Op::Offset, &[base, bytes]) => {
                offset = offset.checked_add(function.constant(bytes)?.try_into().ok()?)?;
                address = base;
            }
            (Op::Argument(0), _) => return Some(TextureSource::Parameter { offset }),
            (Op::Hidden(index), _) if offset == 0 => {
                let Hidden::Reference(id) = *hidden.get(index as usize)? else { return None };
                return Some(TextureSource::Reference(id));
            }
            _ => return None,
        }
    }
}
