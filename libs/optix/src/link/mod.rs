//! Turns a pipeline's modules into ordinary PTX, with a kernel for each ray generation program.
//!
//! Programs become functions, and each `_optix_*` call goes to a function of the
//! [runtime](crate::device), which is printed for this pipeline. What OptiX keeps for a thread is in
//! *state registers*, which no function declares. [`state`] finds the functions that need each one,
//! and [`rewrite`] makes it their parameter.

mod graph;
mod rewrite;
mod state;
mod unit;

use std::collections::BTreeMap;
use std::sync::Arc;

use graph::{Graph, Id};
use ptx_parser::{Space, Variable};
use rewrite::Rewriter;
use state::Flow;
pub use unit::{FLUSHING_OPCODES, Unit};

use crate::device::{Runtime, Shape};
use crate::error::{Code, Result, require, unsupported};
use crate::group::{Program, Role};

/// A state register's name is this, then its width, its scope and its field.
pub const STATE_PREFIX: &str = "%optix";
/// The address of the running program's SBT record.
pub const RECORD: &str = "%optix64_record_address";
/// That of the callable which is about to be called.
pub const CALLABLE: &str = "%optix64_callable_address";
/// Not 0 while an any-hit or intersection program is being left early.
pub const LEAVING: &str = "%optix32_leaving_reason";

fn scope_of(register: &str) -> &str {
    register.split('_').nth(1).unwrap_or_default()
}

fn type_of(register: &str) -> &'static str {
    if register[STATE_PREFIX.len()..].starts_with("64") { "b64" } else { "b32" }
}

pub struct Linked {
    pub modules: Vec<String>,
    /// The size of the launch's parameters, if any module has them.
    pub parameter_bytes: Option<u64>,
    pub recurses: bool,
}

pub fn link(programs: &[Program], shape: &Shape, parameters: Option<&str>) -> Result<Linked> {
    let (mut units, mut renamed): (Vec<&Unit>, _) = (Vec::new(), BTreeMap::new());
    for program in programs {
        let unit = Arc::as_ref(&program.unit);
        // As on NVIDIA, modules that have one text are one module.
        let known = units.iter().position(|&it| std::ptr::eq(it, unit) || it.text == unit.text);
        renamed.insert(program.symbol(), (known.unwrap_or(units.len()), program.function));
        units.extend(known.is_none().then_some(unit));
    }
    let find = |unit| find_parameters(unit, parameters?);
    let variables = Vec::from_iter(units.iter().map(|&unit| find(unit)));
    require(variables.iter().flatten().all(|it| it.space == Space::Const), || {
        Code::InvalidLaunchParameter.because("the launch's parameters must be `__constant__`")
    })?;
    let parameter_bytes = variables.iter().flatten().map(|it| it.size).max();

    let mut runtime =
        print_runtime(&Graph::new(&units, &renamed, renamed.values().copied()), programs, shape)?;
    if let Some((name, bytes)) = parameters.zip(parameter_bytes) {
        runtime.text += &format!(".visible .const .align 256 .b8 {name}[{}];\n", bytes.max(1));
    }
    let own = Unit::parse(runtime.text).map_err(|error| Code::Internal.because(error))?;
    let last = units.len();
    units.push(&own);
    let kernels = own.module.functions.iter().zip(0..).filter(|(it, _)| it.is_kernel);
    let kernels = Vec::from_iter(kernels.map(|(_, index)| (last, index)));
    let graph = Graph::new(&units, &renamed, kernels.iter().copied());
    let flow = Flow::new(&graph, |id: Id, scope| match id.0 == last {
        true => runtime.owners[graph.name(id)].contains(&scope),
        false => {
            scope == scope_of(CALLABLE)
                || scope == crate::device::OBJECT && renamed.values().any(|&it| it == id)
        }
    });
    for kernel in kernels {
        let name = graph.name(kernel);
        require(flow.passed[&kernel].used.is_empty(), || {
            let what = "a call that only hit, miss or intersection programs may make";
            Code::InvalidFunctionUse.because(format!("`{name}` reaches {what}"))
        })?;
    }
    let rewrite = |unit: usize| {
        let mut rewriter = Rewriter::new(&graph, &flow, unit);
        variables.get(unit).into_iter().flatten().for_each(|it| rewriter.import(it));
        rewriter.finish()
    };
    let modules = (0..units.len()).map(rewrite).collect();
    Ok(Linked { modules, parameter_bytes, recurses: graph.recurses() })
}

fn find_parameters<'a>(unit: &'a Unit, name: &str) -> Option<&'a Variable> {
    let is_it = |it: &&Variable| it.name.of(&unit.text) == name;
    unit.module.variables.iter().find(is_it)
}

/// `graph` has only the programs' own modules.
fn print_runtime<'a>(
    graph: &Graph,
    programs: &'a [Program],
    shape: &'a Shape,
) -> Result<Runtime<'a>> {
    let mut runtime = Runtime::new(programs, shape);
    for (&name, &caller) in graph.undefined.iter().filter(|it| it.0.starts_with("_optix_")) {
        if runtime.add_intrinsic(name) {
            continue;
        }
        let caller = graph.name(caller);
        return match name.split_once('$') {
            Some((_, index)) => Err(Code::InvalidPayloadAccess.because(format_args!(
                "`{caller}` uses word {index} of a payload of {}",
                shape.payloads
            ))),
            None => unsupported(format_args!("`{name}`, which `{caller}` calls")),
        };
    }
    // An indirect call is taken to be of a callable. NVIDIA's OptiX allows no other either.
    for &id in &graph.reached {
        let taken = graph.summary(id).mentions.iter().find(|it| graph.find(id.0, it).is_some());
        if let Some(name) = taken {
            let reason = format_args!("`{}` must not take the address of `{name}`", graph.name(id));
            return Err(Code::InvalidInput.because(reason));
        }
    }
    for program in programs.iter().filter(|it| it.role == Role::RayGeneration) {
        runtime.add_kernel(program);
    }
    // A kernel has one denormal mode, and code that wants the other is slow.
    if graph.reached.iter().map(|&id| graph.summary(id).flushing).sum::<i64>() > 0 {
        runtime.flush_denormals();
    }
    Ok(runtime)
}
