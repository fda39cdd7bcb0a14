//! Writes out the modifiers that PTX 1.x and the targets before sm_20 leave implied.

use ptx_parser::{Mnemonic, Module, Type};

use super::table;

/// Before version 1.4 these had no modifier for their precision.
const APPROXIMATED: [&str; 8] = ["div", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2"];

pub fn add_implied_modifiers(mnemonic: &mut Mnemonic, module: &Module) {
    if module.target >= 20 {
        return;
    }
    let (opcode, types) = (mnemonic.opcode, mnemonic.types.clone());
    let mut add_if_allowed = |word| {
        mnemonic.modifiers.push(word);
        if table::find(mnemonic).is_err() {
            mnemonic.modifiers.pop();
        }
    };
    if module.version < (1, 4) && APPROXIMATED.contains(&opcode) {
        match types.last() {
            Some(Type::F64) if opcode != "rsqrt" => add_if_allowed("rn"),
            _ => add_if_allowed("approx"),
        }
    }
    let flushes = match opcode {
        "cvt" if module.version <= (1, 4) && types.first().is_some_and(|it| it.bytes() == 8) => {
            false
        }
        "cvt" => types.contains(&Type::F32),
        _ => types.last() == Some(&Type::F32),
    };
    if flushes {
        add_if_allowed("ftz");
    }
}
