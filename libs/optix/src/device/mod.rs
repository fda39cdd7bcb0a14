//! The *runtime*: the PTX that a pipeline's programs are linked with. It is printed for each
//! pipeline, with only the features that the pipeline says it uses.

mod curve;
mod intrinsics;
mod motion;
mod programs;
mod state;
mod traverse;
mod triangle;
mod words;

use std::collections::HashMap;

use kernel_builder::{Val, instruction, statements};
use library_common::Type;
pub use state::OBJECT;
use state::{BEST, DEPTH, HIT, LEAVING, RECORD, State, THREAD, WALK};
pub use traverse::stack_bytes;

use crate::group::Program;
use crate::layout::{Launch, TABLES_SYMBOL, TILE_THREADS, Tables};
use crate::link::FLUSHING_OPCODES;

/// What a pipeline's options say of the code that it needs.
#[derive(Clone)]
pub struct Shape {
    pub payloads: u32,
    pub attributes: u32,
    /// The most traversables on the way to a primitive.
    pub graph_depth: u32,
    pub has_transforms: bool,
    pub has_motion: bool,
    pub primitive_types: u32,
    /// The limit on nested rays, if it is to be checked.
    pub trace_depth: Option<u32>,
}

/// What the code of every function is printed from.
struct Plan<'a> {
    programs: &'a [Program],
    shape: &'a Shape,
    state: State,
}

type Body = Box<dyn Fn(&Plan, &[Val]) -> Vec<Val>>;

/// A function of the runtime.
struct Function {
    parameters: Vec<Type>,
    /// The scopes whose state registers are its own.
    owns: &'static [&'static str],
    /// Takes the parameters, and gives the results.
    body: Body,
}

impl Function {
    fn new<Results: IntoIterator<Item = Val>>(
        parameters: &[Type],
        body: impl Fn(&Plan, &[Val]) -> Results + 'static,
    ) -> Self {
        let body: Body = Box::new(move |plan, given| body(plan, given).into_iter().collect());
        Self { parameters: parameters.to_vec(), owns: &[], body }
    }

    /// One that has no result.
    fn action(parameters: &[Type], body: impl Fn(&Plan, &[Val]) + 'static) -> Self {
        Self::new(parameters, move |plan, given| {
            body(plan, given);
            None
        })
    }

    fn owning(self, owns: &'static [&'static str]) -> Self {
        Self { owns, ..self }
    }
}

const TRACE: &str = "__zluda_optix_trace";
const TRAVERSE: &str = "__zluda_optix_traverse";
const OFFER: &str = "__zluda_optix_offer";
const ANY_HIT: &str = "__zluda_optix_any_hit";
const INTERSECT: &str = "__zluda_optix_intersect";
const SHADE: &str = "__zluda_optix_shade";

pub struct Runtime<'a> {
    plan: Plan<'a>,
    pub text: String,
    /// The scopes that each function owns.
    pub owners: HashMap<String, &'static [&'static str]>,
}

impl<'a> Runtime<'a> {
    pub fn new(programs: &'a [Program], shape: &'a Shape) -> Self {
        let text = format!(
            ".version 7.8\n.target sm_80\n.address_size 64\n\
             .visible .const .align 16 .b8 {TABLES_SYMBOL}[{}];\n",
            size_of::<Tables>()
        );
        let text = text + &words::trap_declarations();
        let plan = Plan { programs, shape, state: State::new(shape) };
        let mut runtime = Self { plan, text, owners: HashMap::new() };
        let action = |body: fn(&Plan)| Function::action(&[], move |plan, _| body(plan));
        let shade = Function::action(&[Type::I32], |plan, given| programs::shade(plan, given[0]));
        let trace = Function::action(&[Type::F32], |plan, given| programs::trace(plan, given[0]));
        let any_hit = Function::new(&[], |plan, _| [programs::any_hit(plan)]);
        for (name, function) in [
            (TRACE, trace.owning(&[HIT])),
            (TRAVERSE, action(traverse::traverse).owning(&[BEST, WALK, LEAVING])),
            (OFFER, Function::new(&[], |plan, _| [programs::offer(plan)])),
            (ANY_HIT, any_hit.owning(&[RECORD, LEAVING])),
            (INTERSECT, action(programs::intersect).owning(&[RECORD])),
            (SHADE, shade.owning(&[RECORD, DEPTH, LEAVING])),
        ] {
            runtime.add(name, function);
        }
        runtime
    }

    fn add(&mut self, name: &str, Function { parameters, owns, body }: Function) {
        let formals = |stem: &str, types: &[Type]| {
            let formal = |(ty, at): (&Type, u32)| format!(".reg .b{} %{stem}{at}", 8 * ty.bytes());
            Vec::from_iter(types.iter().zip(0..).map(formal)).join(", ")
        };
        let mut results = Vec::new();
        let body = statements(|| {
            let receive = |(&ty, at): (&Type, u32)| Val::from_bits(ty, format_args!("%in{at}"));
            let given = Vec::from_iter(parameters.iter().zip(0..).map(receive));
            for (value, at) in body(&self.plan, &given).into_iter().zip(0..) {
                instruction(format_args!("mov.b{} %out{at}, {value}", 8 * value.ty.bytes()));
                results.push(value.ty);
            }
        });
        let (results, parameters) = (formals("out", &results), formals("in", &parameters));
        self.text +=
            &format!("\n.visible .func ({results}) {name}({parameters})\n{{\n{body}    ret;\n}}\n");
        self.owners.insert(name.to_owned(), owns);
    }

    /// Says whether we have the function.
    pub fn add_intrinsic(&mut self, name: &str) -> bool {
        let found =
            name.strip_prefix("_optix_").and_then(|it| intrinsics::find(it, self.plan.shape));
        found.map(|function| self.add(name, function)).is_some()
    }

    pub fn add_kernel(&mut self, program: &Program) {
        let name = program.kernel(self.plan.programs);
        let launch = format!(".param .align 8 .b8 launch[{}]", size_of::<Launch>());
        let body = statements(|| programs::kernel(&self.plan, program));
        self.text += &format!(
            "\n.visible .entry {name}({launch}) .reqntid {TILE_THREADS}\n{{\n{body}    ret;\n}}\n"
        );
        self.owners.insert(name, &[THREAD, RECORD, DEPTH]);
    }

    pub fn flush_denormals(&mut self) {
        let flush = |line: &str| {
            let opcode = line.trim_start().split('.').next().unwrap_or_default();
            match FLUSHING_OPCODES.contains(&opcode) && !line.contains(".ftz") {
                true => line.replacen(".f32 ", ".ftz.f32 ", 1),
                false => line.to_owned(),
            }
        };
        self.text = self.text.split_inclusive('\n').map(flush).collect();
    }
}
