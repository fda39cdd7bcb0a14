//! Prints one function.

use rustc_hash::FxHashMap;

use super::text::{Constant, Global, Piece, Suffix, put};
use super::{EMPTY_NODE, FIRST_LOOP_NODE, Needs, asm, lines};
use crate::interface::ADDRESS_TABLE_SYMBOL;
use crate::ir::{
    Access, Atomic, BlockId, Cfg, ENTRY, FuncId, Function, Intrinsic, KERNEL, Module, Op, Ordering,
    Scope, TerminatorKind, Ty, Value,
};
use crate::{Options, Target};

/// Room is made for lines this long. Left to itself, the text would grow by doubling.
const LINE_BYTES: usize = 80;

/// Limits a fence to the LDS. LLVM 21 renamed the tag, and each version ignores the other name.
const ONLY_LDS: &str =
    r#", !mmra !{!{!"amdgpu-as", !"local"}, !{!"amdgpu-synchronize-as", !"local"}}"#;

/// A value as an operand.
#[derive(Clone, Copy)]
struct Use<'a>(&'a Function, Value);

/// A value as an operand, after its type.
#[derive(Clone, Copy)]
struct Typed<'a>(&'a Function, Value);

impl Piece for Use<'_> {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        let inst = &self.0[self.1];
        match inst.op {
            Op::Constant(bits) => put!(out, Constant(inst.ty, bits)),
            Op::Argument(index) => put!(out, "%a", index),
            Op::Shared(index) => put!(out, "@shared.", index.raw()),
            Op::AddressTable => put!(out, Global(ADDRESS_TABLE_SYMBOL)),
            _ => put!(out, "%v", self.1.raw()),
        }
    }
}

impl Piece for Typed<'_> {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, self.0[self.1].ty, " ", Use(self.0, self.1));
    }
}

/// The ordering and alignment that end a memory instruction on a value of this type.
impl Piece for (Access, Ty) {
    fn put(self, out: &mut Vec<u8>) {
        let (access, ty) = self;
        if access.ordering != Ordering::Weak {
            put!(out, " ", access.scope.spelling(), access.ordering.spelling());
        }
        put!(out, ", align ", if access.align == 0 { ty.bytes() } else { access.align.into() });
    }
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    module: &'a Module,
    function: &'a Function,
    cfg: &'a Cfg,
    target: &'a Target,
    /// The function, if its instructions get their places.
    located: Option<FuncId>,
    needs: &'a mut Needs,
    /// The names of the intrinsics declared so far, by result type and first argument type.
    intrinsics: FxHashMap<(Intrinsic, Ty, Ty), Vec<u8>>,
    /// The metadata node of each loop that must stay rolled.
    loops: FxHashMap<BlockId, u32>,
}

/// `linkage` does not apply to the kernel.
pub fn print(
    out: &mut Vec<u8>,
    module: &Module,
    id: FuncId,
    (linkage, recurses): (&str, bool),
    cfg: &Cfg,
    options: &Options,
    needs: &mut Needs,
) {
    let function = &module.functions[id];
    if id == KERNEL {
        put!(out, "\ndefine protected amdgpu_kernel void ", Global(&function.name), "(");
        if module.argument_bytes > 0 {
            put!(out, "ptr addrspace(4) byref([", module.argument_bytes, " x i8]) align 16 %a0");
        }
    } else {
        put!(out, "\ndefine ", linkage, " ", function.result, " ", Global(&function.name), "(");
        for (&ty, index) in function.parameters.iter().zip(0u32..) {
            put!(out, if index == 0 { "" } else { ", " }, ty, " %a", index);
        }
    }
    let (target, located) = (options.target, options.variant.has_line_table.then_some(id));
    // LLVM may fail to prove that a function does not recurse, and then leaves the stack's size to HIP.
    put!(out, if id == KERNEL || recurses { ") #0" } else { ") #0 norecurse" });
    match located {
        Some(id) => put!(out, " !dbg !", lines::function_node(id), " {\n"),
        None => put!(out, " {\n"),
    }
    let (intrinsics, loops) = (FxHashMap::default(), FxHashMap::default());
    let mut printer =
        Printer { out, module, function, cfg, target, located, needs, intrinsics, loops };
    cfg.order.iter().for_each(|&block| printer.block(block));
    put!(out, "}\n\n");
}

impl Printer<'_> {
    fn block(&mut self, block: BlockId) {
        let function = self.function;
        let arguments = function[block].parameters.len() * self.cfg.incoming(block).len();
        let room = LINE_BYTES * (function[block].insts.len() + arguments / 2 + 16);
        if self.out.capacity() - self.out.len() < room {
            self.out.reserve_exact(room.max(self.out.len() / 8));
        }
        put!(self.out, "b", block.raw(), ":\n");
        if block == ENTRY {
            for (inst, index) in function.insts.iter().zip(0u32..) {
                if let Op::Slot { size, align } = inst.op {
                    put!(
                        self.out,
                        "  %v",
                        index,
                        " = alloca [",
                        size,
                        " x i8], align ",
                        align,
                        ", addrspace(5)\n"
                    );
                }
            }
        }
        for (position, &parameter) in function[block].parameters.iter().enumerate() {
            put!(self.out, "  %v", parameter.raw(), " = phi ", function[parameter].ty);
            for (index, &(from, edge)) in self.cfg.incoming(block).iter().rev().enumerate() {
                let arg = function[from].terminator.edges[edge as usize].args[position];
                put!(
                    self.out,
                    if index == 0 { " [" } else { ", [" },
                    Use(function, arg),
                    ", ",
                    from,
                    "]"
                );
            }
            put!(self.out, "\n");
        }
        for &value in &function[block].insts {
            self.instruction(value);
            self.located
                .into_iter()
                .for_each(|id| lines::location(self.out, id, function[value].at));
            put!(self.out, "\n");
        }
        self.terminator(block);
        put!(self.out, "\n");
    }

    fn terminator(&mut self, block: BlockId) {
        let terminator = &self.function[block].terminator;
        let operand = terminator.operand.map(|value| Typed(self.function, value));
        let to = |index: usize| terminator.edges[index].to;
        match (&terminator.kind, operand) {
            (TerminatorKind::Jump, _) => put!(self.out, "  br label ", to(0)),
            (TerminatorKind::Branch, Some(condition)) => {
                put!(self.out, "  br ", condition, ", label ", to(0), ", label ", to(1));
            }
            (TerminatorKind::Switch(cases), Some(selector)) => {
                let ty = self.function[selector.1].ty;
                put!(self.out, "  switch ", selector, ", label ", to(cases.len()), " [");
                for (index, &case) in cases.iter().enumerate() {
                    put!(self.out, " ", ty, " ", Constant(ty, case), ", label ", to(index));
                }
                put!(self.out, " ]");
            }
            (_, Some(result)) => put!(self.out, "  ret ", result),
            (_, None) => put!(self.out, "  ret void"),
        }
        let is_rolled =
            |&to: &BlockId| self.function[to].no_unroll && self.cfg.is_back_edge(block, to);
        if let Some(header) = terminator.targets().find(is_rolled) {
            let node = *self.loops.entry(header).or_insert_with(|| {
                self.needs.loop_nodes += 1;
                FIRST_LOOP_NODE + self.needs.loop_nodes - 1
            });
            put!(self.out, ", !llvm.loop !", node);
        }
    }

    fn instruction(&mut self, value: Value) {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let typed = |index: usize| Typed(function, args[index]);
        let out = &mut *self.out;
        if let Op::Atomic(Atomic::CompareSwap, access) = inst.op {
            let on_failure =
                if access.ordering.acquires() { Ordering::Acquire } else { Ordering::Relaxed };
            put!(
                out,
                "  %p",
                value.raw(),
                " = cmpxchg ",
                typed(0),
                ", ",
                typed(1),
                ", ",
                typed(2),
                " "
            );
            put!(
                out,
                access.scope.spelling(),
                access.ordering.spelling(),
                " ",
                on_failure.spelling()
            );
            self.located.into_iter().for_each(|id| lines::location(out, id, inst.at));
            return put!(
                out,
                "\n  %v",
                value.raw(),
                " = extractvalue { ",
                inst.ty,
                ", i1 } %p",
                value.raw(),
                ", 0"
            );
        }
        if inst.ty == Ty::VOID {
            put!(out, "  ");
        } else {
            put!(out, "  %v", value.raw(), " = ");
        }
        match inst.op {
            Op::Binary(op) => {
                let flags = if inst.flags.contract && op.is_float() { " contract " } else { " " };
                put!(out, op.spelling(), flags, typed(0), ", ", Use(function, args[1]));
            }
            Op::Negate => put!(out, "fneg ", typed(0)),
            Op::Compare(how) => {
                put!(out, how.spelling(), " ", typed(0), ", ", Use(function, args[1]))
            }
            Op::Cast(cast) => put!(out, cast.spelling(), " ", typed(0), " to ", inst.ty),
            Op::Select => put!(out, "select ", typed(0), ", ", typed(1), ", ", typed(2)),
            Op::Extract(index) => {
                put!(out, "extractelement ", typed(0), ", i32 ", u32::from(index))
            }
            Op::Insert(index) => {
                put!(out, "insertelement ", typed(0), ", ", typed(1), ", i32 ", u32::from(index));
            }
            Op::ExtractAt => put!(out, "extractelement ", typed(0), ", ", typed(1)),
            Op::InsertAt => put!(out, "insertelement ", typed(0), ", ", typed(1), ", ", typed(2)),
            Op::Offset => put!(out, "getelementptr i8, ", typed(0), ", ", typed(1)),
            // The hidden arguments end where the runtime's implicit ones begin.
            Op::Hidden(index) => {
                let back = i64::from(index) - i64::from(self.module.hidden_arguments);
                put!(out, "getelementptr i64, ", typed(0), ", i64 ", back);
            }
            Op::Load(access) => {
                put!(out, "load ", qualifiers(access), inst.ty, ", ", typed(0), (access, inst.ty));
                if access.invariant {
                    put!(out, ", !invariant.load !", EMPTY_NODE);
                }
            }
            Op::Store(access) => {
                put!(
                    out,
                    "store ",
                    qualifiers(access),
                    typed(1),
                    ", ",
                    typed(0),
                    (access, function[args[1]].ty)
                );
            }
            Op::Atomic(op, access) => {
                put!(
                    out,
                    "atomicrmw ",
                    op.spelling(),
                    " ",
                    typed(0),
                    ", ",
                    typed(1),
                    (access, inst.ty)
                );
                // The `atomics` pass has proven this. Without it, LLVM 22 would make a loop.
                if op.needs_device_memory() {
                    put!(out, ", !amdgpu.no.remote.memory !", EMPTY_NODE);
                    put!(out, ", !amdgpu.no.fine.grained.memory !", EMPTY_NODE);
                }
                if op == Atomic::FAdd {
                    put!(out, ", !amdgpu.ignore.denormal.mode !", EMPTY_NODE);
                }
            }
            Op::Fence(ordering, scope) => {
                put!(out, "fence ", scope.spelling(), ordering.spelling());
                if scope == Scope::Lds {
                    put!(out, ONLY_LDS);
                }
            }
            Op::InMode(op, rounding) => {
                let unflush = self.module.flushes_denormals && !inst.flags.any_denormal_mode;
                let callee = asm::in_mode(op, rounding, inst.ty, unflush, self.target);
                call(out, function, value, callee.as_str());
                put!(out, asm::PURE);
            }
            Op::Opaque => {
                call(out, function, value, asm::OPAQUE);
                put!(out, " convergent");
            }
            Op::OpaqueZero => {
                put!(out, "call i32 ", asm::OPAQUE_SCALAR, "(i32 0)", asm::PURE);
            }
            Op::OpaqueScalar => {
                call(out, function, value, asm::OPAQUE_SCALAR);
                put!(out, asm::PURE);
            }
            Op::Anchor => {
                call(out, function, value, asm::ANCHOR);
                put!(out, " convergent nounwind memory(none)");
            }
            Op::Deadline => {
                call(out, function, value, asm::DEADLINE);
                put!(out, " nounwind memory(none)");
            }
            Op::DrainStores => call(out, function, value, asm::DRAIN_STORES),
            Op::Unanalysed | Op::Pinned => {
                call(out, function, value, asm::UNANALYSED);
                put!(out, asm::PURE, if inst.op == Op::Pinned { " convergent" } else { "" });
            }
            Op::Call(callee) => {
                call(out, function, value, Global(&self.module.functions[callee].name));
            }
            Op::Intrinsic(intrinsic) => {
                let first = args.first().map_or(Ty::VOID, |&arg| function[arg].ty);
                let name = self.intrinsics.entry((intrinsic, inst.ty, first));
                let name = name.or_insert_with(|| declare(self.needs, intrinsic, function, value));
                call(out, function, value, name.as_slice());
            }
            Op::Constant(_)
            | Op::Argument(_)
            | Op::Shared(_)
            | Op::AddressTable
            | Op::Slot { .. }
            | Op::Parameter
            | Op::Get(_)
            | Op::Set(_)
            | Op::Flush { .. }
            | Op::Stack(_)
            | Op::Copies(_)
            | Op::Barrier(_)
            | Op::Lanes(_)
            | Op::Warp(_)
            | Op::Matrix(_) => unreachable!("the verifier keeps {:?} out of blocks", inst.op),
        }
    }
}

fn qualifiers(access: Access) -> &'static str {
    match (access.ordering != Ordering::Weak, access.volatile) {
        (true, true) => "atomic volatile ",
        (true, false) => "atomic ",
        (false, true) => "volatile ",
        (false, false) => "",
    }
}

fn call(out: &mut Vec<u8>, function: &Function, value: Value, callee: impl Piece) {
    put!(out, "call ", function[value].ty, " ", callee, "(");
    for (index, &arg) in function.args(value).iter().enumerate() {
        put!(out, if index == 0 { "" } else { ", " }, Typed(function, arg));
    }
    put!(out, ")");
}

/// Declares the intrinsic that `call` calls, and returns its name.
fn declare(needs: &mut Needs, intrinsic: Intrinsic, function: &Function, call: Value) -> Vec<u8> {
    let (result, args) = (function[call].ty, function.args(call));
    let mut parts = intrinsic.name().split('$');
    let mut name = format!("@{}", parts.next().unwrap_or_default()).into_bytes();
    for part in parts {
        let ty = part[..1].parse::<usize>().map_or(result, |position| function[args[position]].ty);
        put!(&mut name, Suffix(ty), &part[1..]);
    }
    let mut declaration = Vec::new();
    put!(&mut declaration, "declare ", result, " ", name.as_slice(), "(");
    for (index, &arg) in args.iter().enumerate() {
        put!(&mut declaration, if index == 0 { "" } else { ", " }, function[arg].ty);
    }
    put!(&mut declaration, ")\n");
    needs.declarations.insert(declaration);
    name
}
