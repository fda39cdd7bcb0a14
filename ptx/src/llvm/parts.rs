//! Prints a kernel's large functions as modules of their own.
//!
//! Such *parts* compile side by side. A part's text depends only on the code that it reaches, so
//! kernels that call the same function share its compiled code.
//!
//! LLVM works out a kernel's registers and stack from the functions that it can see. So each part has a
//! *probe*, a kernel that only calls it, from whose metadata its [`Usage`] is read. The kernel is printed
//! last, with a weak *stub* for each part that it calls. A stub uses as much as the part and all that the
//! part calls, and the linker puts the part in its place.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::text::{Constant, Global, put};
use super::{Needs, epilogue, function, into_text, prologue, variables};
use crate::Options;
use crate::analysis::CallGraph;
use crate::interface::ADDRESS_TABLE_SYMBOL;
use crate::ir::{Cfg, FuncId, Function, Intrinsic, KERNEL, Module, Op, Ty};
use crate::target::Accumulators;

/// A function of this many instructions is always a part. Beside that much work a call costs little,
/// even though LLVM then knows nothing of the other side.
const LARGE_FUNCTION: usize = 6000;
/// In a module of this many, which would take LLVM ten seconds, so is a function of [`SMALL_FUNCTION`].
const LARGE_MODULE: usize = 40_000;
const SMALL_FUNCTION: usize = 400;

/// What a kernel needs of the GPU, as its metadata gives it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub vector_registers: u32,
    pub accumulators: u32,
    pub private_bytes: u32,
}

pub struct Part {
    /// That of its function.
    pub name: String,
    pub llvm: String,
    /// The parts that it calls, which come before it.
    callees: Vec<usize>,
}

/// A kernel's LLVM text, in one or more modules.
pub struct Parts {
    pub functions: Vec<Part>,
    kernel: String,
    stubs: Vec<Stub>,
    accumulators: Accumulators,
}

impl Parts {
    pub(crate) fn whole(kernel: String) -> Self {
        Self { functions: Vec::new(), kernel, stubs: Vec::new(), accumulators: Accumulators::None }
    }

    /// The module that is linked with the others. `probes` has the usage of each one's probe.
    pub fn kernel(self, probes: &[Usage]) -> String {
        let mut totals: Vec<Usage> = Vec::new();
        for (part, probe) in self.functions.iter().zip(probes) {
            let vector_registers = match self.accumulators {
                Accumulators::Unified => probe.vector_registers - probe.accumulators,
                Accumulators::None | Accumulators::Separate => probe.vector_registers,
            };
            let most = |figure: fn(&Usage) -> u32| {
                part.callees.iter().map(|&callee| figure(&totals[callee])).max().unwrap_or(0)
            };
            totals.push(Usage {
                vector_registers: vector_registers.max(most(|it| it.vector_registers)),
                accumulators: probe.accumulators.max(most(|it| it.accumulators)),
                private_bytes: probe.private_bytes + most(|it| it.private_bytes),
            });
        }
        let stubs = self.stubs.iter().map(|stub| stub.print(totals[stub.part]));
        stubs.fold(self.kernel, |text, stub| text + &stub)
    }
}

struct Stub {
    part: usize,
    head: String,
    /// The operand of its `ret`.
    result: String,
}

impl Stub {
    /// It also counts as using every scalar register, and flat accesses to its stack.
    fn print(&self, Usage { vector_registers, accumulators, private_bytes }: Usage) -> String {
        let last =
            |(file, count): (char, u32)| Some(format!(",~{{{file}{}}}", count.checked_sub(1)?));
        let files = [('v', vector_registers), ('a', accumulators)];
        let (Self { head, result, .. }, clobbers) =
            (self, String::from_iter(files.into_iter().filter_map(last)));
        format!(
            "define weak {head} {{
  %stack = alloca [{private_bytes} x i8], addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %stack to ptr
  call void asm sideeffect \"\", \"v,~{{vcc}},~{{s101}}{clobbers}\"(ptr %flat)
  ret {result}
}}
"
        )
    }
}

fn uses(function: &Function, wanted: impl Fn(Op) -> bool) -> bool {
    let operands = function.placed().flat_map(|value| function.args(value).iter().copied());
    let passed = function.blocks.iter().flat_map(|block| block.terminator.uses());
    function.placed().chain(operands).chain(passed).any(|value| wanted(function[value].op))
}

/// Which functions are parts. Among large modules, and among the others, that depends only on what each
/// function reaches.
fn choose(module: &Module, graph: &CallGraph) -> IndexVec<FuncId, bool> {
    let mut is_part = index_vec![false; module.functions.len()];
    if graph.cycles().iter().any(Option::is_some) {
        return is_part;
    }
    let mut sizes: IndexVec<FuncId, usize> =
        module.functions.iter().map(|it| it.blocks.iter().map(|it| it.insts.len()).sum()).collect();
    let is_large = sizes.iter().sum::<usize>() >= LARGE_MODULE;
    let least = if is_large { SMALL_FUNCTION } else { LARGE_FUNCTION };
    // LLVM lays out shared memory for a whole module at once.
    let is_bound = |op| matches!(op, Op::Shared(_) | Op::Intrinsic(Intrinsic::DispatchId));
    let is_bound =
        graph.with_callers(module.functions.iter().map(|it| uses(it, is_bound)).collect());
    for id in graph.postorder() {
        let copied = graph.callees(id).iter().filter(|&&callee| !is_part[callee]);
        sizes[id] = copied.fold(sizes[id], |size, &callee| size.saturating_add(sizes[callee]));
        let is_kept = id == KERNEL || is_bound[id] || module.functions[id].is_inline;
        is_part[id] = !is_kept && sizes[id] >= least;
    }
    is_part
}

/// Takes out of each name the function's position, which differs between kernels.
fn rename(module: &mut Module) {
    let mut counts = FxHashMap::default();
    for function in module.functions.iter_mut().skip(1) {
        let stem = function.name.rsplit_once('.').map_or(&*function.name, |(stem, _)| stem);
        let count = counts.entry(stem.to_owned()).and_modify(|count| *count += 1).or_insert(0);
        function.name = format!("{stem}.{count}");
    }
}

struct Printer<'a> {
    module: &'a Module,
    cfgs: &'a IndexVec<FuncId, Cfg>,
    options: &'a Options<'a>,
    graph: CallGraph,
    is_part: IndexVec<FuncId, bool>,
    /// Whether a function or one that it calls asks which thread or block it runs in.
    reads_position: IndexVec<FuncId, bool>,
}

impl Printer<'_> {
    /// Prints `root` and what it calls, up to other parts. Returns those.
    fn functions(&self, out: &mut Vec<u8>, root: FuncId, needs: &mut Needs) -> Vec<FuncId> {
        let (mut members, mut called) = (vec![root], Vec::new());
        let mut is_seen = index_vec![false; self.is_part.len()];
        for next in 0.. {
            let Some(&id) = members.get(next) else { break };
            let linkage = if id == root { "hidden" } else { "internal" };
            function::print(
                out,
                self.module,
                id,
                (linkage, false),
                &self.cfgs[id],
                self.options,
                needs,
            );
            for &callee in self.graph.callees(id) {
                if !std::mem::replace(&mut is_seen[callee], true) {
                    if self.is_part[callee] { &mut called } else { &mut members }.push(callee);
                }
            }
        }
        called
    }

    /// A part's signature, with attributes that spare its callers from passing what it does not read.
    fn head(&self, out: &mut Vec<u8>, id: FuncId) {
        let function = &self.module.functions[id];
        put!(out, "hidden ", function.result, " ", Global(&function.name), "(");
        for (index, &ty) in function.parameters.iter().enumerate() {
            put!(out, if index == 0 { "" } else { ", " }, ty);
        }
        // Without the last two, CDNA's callers would keep half their registers for accumulators.
        put!(out, ") #0 noinline norecurse \"amdgpu-no-agpr\" \"amdgpu-agpr-alloc\"=\"0\"");
        for input in ["dispatch-ptr", "dispatch-id", "queue-ptr", "lds-kernel-id"] {
            put!(out, " \"amdgpu-no-", input, "\"");
        }
        for input in ["workitem", "workgroup"].into_iter().filter(|_| !self.reads_position[id]) {
            for axis in ["x", "y", "z"] {
                put!(out, " \"amdgpu-no-", input, "-id-", axis, "\"");
            }
        }
    }

    /// comgr would make these internal.
    fn keep(&self, out: &mut Vec<u8>, functions: &[FuncId], others: &[&str]) {
        let names = functions.iter().map(|&id| &*self.module.functions[id].name);
        let count = (functions.len() + others.len()) as u32;
        put!(out, "@llvm.used = appending addrspace(1) global [", count, " x ptr] [");
        for (index, name) in names.chain(others.iter().copied()).enumerate() {
            put!(out, if index == 0 { "ptr " } else { ", ptr " }, Global(name));
        }
        put!(out, "], section \"llvm.metadata\"\n");
    }

    fn probe(&self, out: &mut Vec<u8>, function: &Function) {
        put!(out, "define internal amdgpu_kernel void @probe() #0 noinline optnone {\n");
        put!(out, "  call ", function.result, " ", Global(&function.name), "(");
        for (index, &ty) in function.parameters.iter().enumerate() {
            put!(out, if index == 0 { "" } else { ", " }, ty, " ", Constant(ty, 0));
        }
        put!(out, ")\n  ret void\n}\n");
    }

    fn part(&self, id: FuncId) -> (String, Vec<FuncId>) {
        let (mut llvm, mut needs) = (Vec::new(), Needs::default());
        let out = &mut llvm;
        prologue(out, self.options);
        put!(out, Global(ADDRESS_TABLE_SYMBOL), " = external protected addrspace(4) global i64\n");
        self.keep(out, &[id], &["probe"]);
        let called = self.functions(out, id, &mut needs);
        for &callee in &called {
            put!(out, "declare ");
            self.head(out, callee);
            put!(out, "\n");
        }
        self.probe(out, &self.module.functions[id]);
        (epilogue(llvm, self.module, self.options, &needs), called)
    }
}

pub fn print(module: &mut Module, cfgs: &IndexVec<FuncId, Cfg>, options: &Options) -> Parts {
    let (graph, accumulators) = (CallGraph::new(module), options.target.facts.accumulators);
    let is_part = choose(module, &graph);
    if !is_part.contains(&true) {
        return Parts::whole(super::print(module, cfgs, options));
    }
    rename(module);
    let is_position = |op| {
        use Intrinsic::*;
        matches!(op, Op::Intrinsic(ThreadX | ThreadY | ThreadZ | BlockX | BlockY | BlockZ))
    };
    let reads_position =
        graph.with_callers(module.functions.iter().map(|it| uses(it, is_position)).collect());
    let printer = Printer { module, cfgs, options, graph, is_part, reads_position };

    let (mut functions, mut places) = (Vec::new(), index_vec![0; module.functions.len()]);
    for id in printer.graph.postorder().into_iter().filter(|&id| printer.is_part[id]) {
        let ((llvm, called), name) = (printer.part(id), module.functions[id].name.clone());
        places[id] = functions.len();
        functions.push(Part { name, llvm, callees: called.iter().map(|&it| places[it]).collect() });
    }

    let (mut llvm, mut needs) = (Vec::new(), Needs::default());
    prologue(&mut llvm, options);
    variables(&mut llvm, module);
    let called = printer.functions(&mut llvm, KERNEL, &mut needs);
    printer.keep(&mut llvm, &called, &[]);
    let stub = |&id: &FuncId| {
        let (mut head, mut result, ty) = (Vec::new(), Vec::new(), module.functions[id].result);
        printer.head(&mut head, id);
        put!(&mut result, ty, if ty == Ty::VOID { "" } else { " poison" });
        Stub { part: places[id], head: into_text(head), result: into_text(result) }
    };
    let stubs = called.iter().map(stub).collect();
    Parts { functions, kernel: epilogue(llvm, module, options, &needs), stubs, accumulators }
}
