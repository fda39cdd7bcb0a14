//! Moves, loads, stores and addresses.
//!
//! Shared and local addresses are AMD's 32-bit ones. Global, constant and kernel parameter
//! addresses are all ordinary 64-bit addresses, and so are generic ones as they stand.

use ptx_parser::{OperandKind, Type};

use super::instr::value_type;
use super::{Instr, Lowered, special};

use super::table::{Family, form, refuse};
use crate::ir::{Access, Intrinsic, Op, Ordering, Scope, Space, Stack, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Data movement",
    forms: &[
        form("mov [v2|v4] pred|$scalar|b128", "d a", copy),
        form(
            "ld [weak] [$space] [ca|cg|cs|lu|cv] [nc] ~[$evict1] ~[$evict2] ~[L2::cache_hint] ~[$prefetch] [$vector] $stored",
            "d [a] policy:b64?",
            load,
        ),
        form("ld volatile [global|local|$shared] ~[$prefetch] [$vector] $stored", "d [a]", load),
        form(
            "ld relaxed|acquire $scope [mmio] [global|$shared] ~[$evict1] ~[$evict2] ~[L2::cache_hint] ~[$prefetch] [$vector] $stored",
            "d [a] policy:b64?",
            load,
        ),
        form("ldu [global] [v2|v4] $stored", "d [a]", load),
        form(
            "st [weak] [global|local|$shared|param|param::func] ~[wb|cg|cs|wt] ~[$evict1] ~[$evict2] ~[L2::cache_hint] [$vector] $stored",
            "[a] b policy:b64?",
            store,
        ),
        form("st async [mmio] release gpu|sys [global] b8|u8|s8|$scalar", "[a] b", store),
        form("st volatile [global|local|$shared] [$vector] $stored", "[a] b", store),
        form(
            "st relaxed|release $scope [mmio] [global|$shared] ~[$evict1] ~[$evict2] ~[L2::cache_hint] [$vector] $stored",
            "[a] b policy:b64?",
            store,
        ),
        form("cvta [to] global|const|local|$shared|param|param::entry u64", "d a", convert_address),
        form("isspacep global|const|local|$shared|param|param::entry", "p:pred a:u64", is_in_space),
        form("mapa ~[shared::cluster] u32|u64", "d a rank:u32", |i| i.result(i.source(1)?)),
        form("getctarank ~[shared::cluster] u32|u64", "d:u32 a", |i| i.result(i.b.word(0))),
        form("alloca u32|u64", "pointer size align?", allocate),
        form("stacksave u32|u64", "d", save_stack),
        form("stackrestore u32|u64", "a", restore_stack),
        form("prefetch ~[global|local] L1|L2|L2::evict_last|L2::evict_normal", "[a]", cache_hint),
        form("prefetch ~[const|param] tensormap", "[a]", cache_hint),
        form("prefetchu L1", "[a]", cache_hint),
        form("applypriority ~[global] L2::evict_normal", "[a] size", cache_hint),
        form("discard ~[global] L2", "[a] size", cache_hint),
        form(
            "createpolicy fractional $evict2|L2::evict_unchanged ~[L2::evict_first|L2::evict_unchanged] b64",
            "d fraction:f32?",
            no_policy,
        ),
        form(
            "createpolicy range ~[global] $evict2|L2::evict_unchanged ~[L2::evict_first|L2::evict_unchanged] b64",
            "d [a] primary:u32 total:u32",
            no_policy,
        ),
        form("createpolicy cvt L2 b64", "d property", no_policy),
    ],
    refusals: &[
        refuse("multimem", "there is no multicast memory"),
        refuse("tensormap", "there are no tensor maps"),
    ],
};

const SPACES: [(&str, Space); 8] = [
    ("global", Space::Global),
    ("shared", Space::Shared),
    ("local", Space::Private),
    ("const", Space::Constant),
    ("param::entry", Space::Constant),
    ("param::func", Space::Private),
    ("shared::cta", Space::Shared),
    // A cluster is one block.
    ("shared::cluster", Space::Shared),
];

impl Instr<'_> {
    /// The state space that the instruction names, or where generic addresses point.
    pub(super) fn space(&self) -> Space {
        match self.pick(&SPACES) {
            Some(space) => space,
            None if !self.has("param") => self.frame.context.generic_space(),
            None if self.frame.is_kernel => Space::Constant,
            None => Space::Private,
        }
    }

    pub(super) fn scope(&self) -> Option<Scope> {
        self.pick(&[
            ("cta", Scope::Block),
            ("cluster", Scope::Block),
            ("gpu", Scope::Device),
            ("sys", Scope::System),
        ])
    }

    pub(super) fn ordering(&self) -> Option<Ordering> {
        self.pick(&[
            ("weak", Ordering::Weak),
            ("relaxed", Ordering::Relaxed),
            ("acquire", Ordering::Acquire),
            ("release", Ordering::Release),
            ("acq_rel", Ordering::AcquireRelease),
            ("sc", Ordering::Sequential),
        ])
    }
}

/// `mov`, which also packs a vector into a register and unpacks it again.
fn copy(i: &Instr) -> Lowered {
    let (ty, length) = (i.ty(), i.vector_length());
    let (destination, source) = (&i.operands[0], &i.operands[1]);
    if let OperandKind::Symbol(symbol, 0) = source.kind
        && let Some(axes) = special::read_vector(i.frame, i.frame.body.symbols[symbol.index()].name)
    {
        return i.write_all(destination, ty, &axes.map(|axis| axis.to_width(ty.bits())));
    }
    if length > 1 {
        return i.write_all(destination, ty, &i.read_all(source, ty, length)?);
    }
    let part_type = |operand, count: usize| {
        let mut types = [Type::B8, Type::B16, Type::B32, Type::B64].into_iter();
        types
            .find(|part| part.bits() as usize * count == ty.bits() as usize)
            .ok_or_else(|| i.expected("a vector that fills the type", operand))
    };
    let value = match i.elements(source).len() {
        1 => i.source(1)?,
        count => i.b.vector(&i.read_all(source, part_type(source, count)?, count)?),
    };
    match i.elements(destination).len() {
        1 => i.result(value),
        count => {
            let part = part_type(destination, count)?;
            let parts: Vec<_> =
                value.bitcast(value_type(part).times(count as u32)).elements().collect();
            i.write_all(destination, part, &parts)
        }
    }
}

/// How a load or store of `pointer` is ordered.
fn access(i: &Instr, pointer: Val) -> Access {
    let mut access =
        Access::atomic(i.ordering().unwrap_or(Ordering::Weak), i.scope().unwrap_or(Scope::System));
    if i.has("volatile") || i.has("mmio") {
        (access.ordering, access.volatile) = (Ordering::Relaxed, true);
    }
    if i.opcode() != "st" {
        // Programs rely on `.cg` and `.cv` to see past the first cache.
        let cache = [
            ("ca", None),
            ("cs", None),
            ("lu", None),
            ("cg", Some(Scope::Device)),
            ("cv", Some(Scope::System)),
        ];
        let coherent_at = i.pick(&cache).flatten();
        access.invariant =
            i.has("nc") || i.opcode() == "ldu" || pointer.ty.space() == Some(Space::Constant);
        if let Some(scope) = coherent_at.filter(|_| !access.invariant) {
            access = Access::atomic(Ordering::Relaxed, scope);
        }
    }
    if pointer.ty.space() == Some(Space::Private) { Access::PLAIN } else { access }
}

/// LLVM's atomics end at 64 bits. A volatile access is as coherent, and still one instruction.
fn is_too_wide(access: Access, ty: Ty) -> bool {
    access.ordering != Ordering::Weak && ty.total_bits() > 64
}

fn load(i: &Instr) -> Lowered {
    let length = i.vector_length();
    let (pointer, ty) = (i.address(1, i.space())?, value_type(i.ty()).times(length as u32));
    let access = access(i, pointer);
    let value = if is_too_wide(access, ty) {
        let value = pointer.load(ty, Access::VOLATILE);
        if access.ordering == Ordering::Acquire {
            i.b.fence(access.ordering, access.scope);
        }
        value
    } else if access.ordering == Ordering::Weak {
        pointer.load(ty, access)
    } else {
        pointer.load(Ty::int(ty.total_bits()), access).bitcast(ty)
    };
    let mut pairs = i.exactly(&i.operands[0], length)?.iter().zip(value.elements());
    pairs.try_for_each(|(destination, element)| i.write(destination, i.ty(), element))
}

fn store(i: &Instr) -> Lowered {
    let (pointer, length) = (i.address(0, i.space())?, i.vector_length());
    if pointer.ty.space() == Some(Space::Constant) {
        return Err(i.expected("an address that can be written", &i.operands[0]));
    }
    let (access, sources) = (access(i, pointer), i.exactly(&i.operands[1], length)?);
    if sources.iter().any(|source| source.kind == OperandKind::Sink) {
        for (source, index) in
            sources.iter().zip(0..).filter(|(source, _)| source.kind != OperandKind::Sink)
        {
            put(pointer.offset(index * i64::from(i.ty().bytes())), i.read(source, i.ty())?, access);
        }
        return Ok(());
    }
    put(pointer, i.b.vector(&i.read_all(&i.operands[1], i.ty(), length)?), access);
    Ok(())
}

fn put<'a>(pointer: Val<'a>, value: Val<'a>, access: Access) {
    if is_too_wide(access, value.ty) {
        if access.ordering == Ordering::Release {
            pointer.b.fence(access.ordering, access.scope);
        }
        pointer.store(value, Access::VOLATILE);
    } else {
        pointer
            .store(if access.ordering == Ordering::Weak { value } else { value.packed() }, access);
    }
}

fn convert_address(i: &Instr) -> Lowered {
    let (space, source) = (i.space(), &i.operands[1]);
    let converted = if i.has("to") {
        let pointer =
            i.pointer(source, if space.is_flat() { Space::Global } else { Space::Generic })?;
        if space.is_flat() { pointer } else { pointer.to_space(Space::Generic).to_space(space) }
    } else {
        let pointer =
            i.pointer(source, if space == Space::Constant { Space::Global } else { space })?;
        if space.is_flat() { pointer } else { pointer.to_space(Space::Generic) }
    };
    i.result(converted.address().to_width(64))
}

fn is_in_space<'a>(i: &Instr<'a>) -> Lowered {
    let context = i.frame.context;
    let pointer =
        i.source(1).or_else(|_| i.read(&i.operands[1], Type::U32))?.to_pointer(Space::Generic);
    let is_in = |window| i.b.call(window, Ty::I1, [pointer]);
    let is_within = |start: Val<'a>, size: u64| (pointer.address() - start.address()).lt(size);
    let is_constant = || {
        let within = |(variable, size)| is_within(context.variable(i.b, variable), size);
        context.linked.constants().map(within).fold(i.b.truth(false), |any, this| any | this)
    };
    i.result(match i.space() {
        Space::Shared => is_in(Intrinsic::IsShared),
        _ if i.has("param") || i.has("param::entry") => {
            // The parameters end less than 8 bytes before the first hidden argument.
            let (size, end) =
                (u64::from(context.kernel.parameter_bytes()), context.parameters_end(i.b));
            is_within(end.offset(-(size.next_multiple_of(8) as i64)), size)
        }
        Space::Private => is_in(Intrinsic::IsPrivate),
        Space::Constant => is_constant(),
        Space::Global | Space::Generic => {
            !(is_in(Intrinsic::IsShared) | is_in(Intrinsic::IsPrivate) | is_constant())
        }
    })
}

fn allocate(i: &Instr) -> Lowered {
    let align = if i.operands.len() > 2 { i.immediate(2)? } else { 8 };
    if !align.is_power_of_two() || align > 1 << 23 {
        return Err(i.expected("a power of two of at most 2^23", &i.operands[2]));
    }
    let pointer = i
        .source(1)?
        .to_width(32)
        .unary(Op::Stack(Stack::Allocate { align: align as u32 }), Ty::pointer(Space::Private));
    i.result(pointer.address().to_width(i.ty().bits()))
}

fn save_stack(i: &Instr) -> Lowered {
    i.result(
        i.b.emit(Op::Stack(Stack::Save), Ty::pointer(Space::Private), &[])
            .address()
            .to_width(i.ty().bits()),
    )
}

fn restore_stack(i: &Instr) -> Lowered {
    i.source(0)?.to_pointer(Space::Private).unary(Op::Stack(Stack::Restore), Ty::VOID);
    Ok(())
}

/// An instruction that only advises NVIDIA's caches.
pub fn cache_hint(i: &Instr) -> Lowered {
    i.address(0, Space::Private).map(drop)
}

/// Cache policies are never looked at.
fn no_policy(i: &Instr) -> Lowered {
    i.result(i.b.constant(Ty::I64, 0))
}
