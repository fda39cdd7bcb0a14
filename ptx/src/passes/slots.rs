//! Turns the slots that are only ever read and written whole into variables.
//!
//! PTX passes every argument and result through such a slot. LLVM would remove them too, but after
//! our own analyses, which know nothing of a value that has been through memory.

use super::Result;
use crate::Target;
use crate::ir::{Builder, Function, Module, Op, Ty, Value};

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| promote(function))
}

fn promote(function: &mut Function) -> Result {
    let size_of = |value: Value| match function[value].op {
        Op::Slot { size: size @ (1 | 2 | 4 | 8), .. } => Some(Ty::int(8 * size)),
        _ => None,
    };
    let mut types: index_vec::IndexVec<Value, _> = function.insts.indices().map(size_of).collect();
    if types.iter().all(Option::is_none) {
        return Ok(());
    }
    for value in function.placed() {
        let args = function.args(value);
        let moved = match function[value].op {
            Op::Load(_) => Some(function[value].ty),
            Op::Store(_) => Some(function[args[1]].ty),
            _ => None,
        };
        let bits = moved.filter(|ty| ty.space().is_none()).map(Ty::total_bits);
        for (position, &arg) in args.iter().enumerate() {
            types[arg] = types[arg].filter(|ty| position == 0 && bits == Some(ty.width()));
        }
    }
    function
        .blocks
        .iter()
        .flat_map(|block| block.terminator.uses())
        .for_each(|it| types[it] = None);

    let mut vars = function.per_value(None);
    for (slot, ty) in types.into_iter_enumerated().filter_map(|(slot, ty)| Some((slot, ty?))) {
        vars[slot] = Some((function.add_var(ty), ty));
        function.redefine(slot, Op::Constant(0), &[]);
    }
    Builder::rewrite(
        function,
        |function, value| function.args(value).first().is_some_and(|&it| vars[it].is_some()),
        |b, _, ty, args| {
            let (var, held) = vars[args[0].id].expect("only accesses to these were picked");
            match args.get(1) {
                Some(&stored) => {
                    b.set(var, stored.bitcast(held));
                    stored
                }
                None => b.get(var).bitcast(ty),
            }
        },
    )
}
