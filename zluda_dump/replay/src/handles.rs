//! Finding texture and surface handles among a kernel's parameters.
//!
//! NVIDIA's handles are small integers, so their values do not give them away. Their uses do.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow};
use ptx::interface::Kernel;
use ptx_parser::{Body, Formal, Module, OperandKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Texture,
    Surface,
}

const USERS: [(Kind, &[&str]); 2] =
    [(Kind::Texture, &["tex", "tld4", "txq"]), (Kind::Surface, &["suld", "sust", "sured", "suq"])];

/// The offset of each handle in the parameter block. It is an error if the kernel gets one any
/// other way, since a replay would then use a handle that means nothing.
pub fn find(sources: &[ptx::Source], kernel: &Kernel) -> Result<BTreeMap<usize, Kind>> {
    let (mut handles, mut callees, mut bodies) =
        (BTreeMap::new(), vec![kernel.name.as_str()], HashMap::new());
    let modules = sources
        .iter()
        .map(|source| Ok((&source.text, Module::parse(&source.text)?)))
        .collect::<Result<Vec<_>>>()?;
    for (text, module) in &modules {
        let defined = module.functions.iter().filter(|function| function.body.is_some());
        bodies.extend(defined.map(|function| (function.name.of(text), (*text, function))));
    }
    while let Some(name) = callees.pop() {
        let Some((text, function)) = bodies.remove(name) else { continue };
        let body = Body::parse(text, function)?;
        callees.extend(body.symbols.iter().map(|symbol| symbol.name));
        let parameters = if name == kernel.name { &kernel.parameters[..] } else { &[] };
        let places =
            body.formals.iter().zip(parameters).filter_map(|(formal, parameter)| match formal {
                Formal::Variable(variable) => Some((variable.index(), i64::from(parameter.offset))),
                Formal::Register(_) => None,
            });
        handles.extend(in_body(&body, &places.collect()).with_context(|| format!("in {name}"))?);
    }
    Ok(handles)
}

/// `places` has the offset of each variable that is a parameter.
fn in_body(body: &Body, places: &HashMap<usize, i64>) -> Result<Vec<(usize, Kind)>> {
    let (mut held, mut handles) = (HashMap::new(), Vec::new());
    for instruction in body.instructions() {
        let (opcode, operands) = (
            body.mnemonics[instruction.mnemonic.index()].opcode,
            body.operands(instruction.operands),
        );
        let address = operands.iter().find_map(|operand| match operand.kind {
            OperandKind::Address(list) => body.operands(list).first(),
            _ => None,
        });
        let offset = match address.or(operands.get(1)).map(|operand| operand.kind) {
            Some(OperandKind::Variable(variable, extra)) if opcode == "ld" => {
                places.get(&variable.index()).map(|offset| offset + extra)
            }
            Some(OperandKind::Register(register)) if opcode != "ld" => {
                held.get(&register.index()).copied()
            }
            _ => None,
        };
        if let Some(&(kind, _)) = USERS.iter().find(|(_, opcodes)| opcodes.contains(&opcode)) {
            let offset = offset.ok_or_else(|| {
                anyhow!("`{opcode}` uses a handle that is not a kernel parameter")
            })?;
            handles.push((usize::try_from(offset)?, kind));
        } else if let (Some(OperandKind::Register(register)), Some(offset), "ld" | "mov") =
            (operands.first().map(|operand| operand.kind), offset, opcode)
        {
            held.insert(register.index(), offset);
        }
    }
    Ok(handles)
}
