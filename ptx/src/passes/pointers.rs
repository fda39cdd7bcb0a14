//! Turns PTX's integer address arithmetic back into pointer arithmetic.
//!
//! LLVM knows nothing of a pointer made from an integer: not its address space, what it aliases,
//! or that two accesses are neighbours. So each integer that an address is computed from gets a
//! *shadow*: a pointer that is computed the same way from the shadow of its base.
//!
//! Taking the wrong operand of a sum for the base is harmless while the root is a mere integer.
//! It would be wrong if the root were a variable that the address does not point into, so a value
//! that mixes the addresses of variables is never taken apart.

use index_vec::IndexVec;

use super::Result;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{
    Binary, Cast, ENTRY, Function, KERNEL, Module, Op, Space, Ty, Value, reverse_postorder,
};

/// What an integer is made from. Later variants win where values meet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Arithmetic that an index would go through.
    Offset,
    /// Loaded or passed in, so it could be an address.
    Unknown,
    Address(Space),
    Mixed,
}

impl Origin {
    fn rank(self) -> u8 {
        match self {
            Self::Offset => 0,
            Self::Unknown => 1,
            Self::Address(_) => 2,
            Self::Mixed => 3,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Address(a), Self::Address(b)) if a != b => Self::Mixed,
            _ => std::cmp::max_by_key(self, other, |origin| origin.rank()),
        }
    }

    /// Whether LLVM might know which variable it points into. It knows none in global memory.
    fn may_name_variable(self) -> bool {
        self.rank() >= 2 && !matches!(self, Self::Address(Space::Global | Space::Constant))
    }
}

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|id, function| {
        let flow = Flow::new(function);
        let mut pass = Pass {
            origins: find_origins(function, &flow),
            shadows: function.per_value(None),
            is_kernel: id == KERNEL,
            pending: Vec::new(),
            added: Vec::new(),
            function,
            flow,
        };
        pass.run();
        Ok(())
    })
}

type Origins = IndexVec<Value, Origin>;

fn find_origins(function: &Function, flow: &Flow) -> Origins {
    let initial = |op| if matches!(op, Op::Argument(_)) { Origin::Unknown } else { Origin::Offset };
    let mut origins: Origins = function.insts.iter().map(|inst| initial(inst.op)).collect();
    flow.settle(function, &reverse_postorder(function), |value| {
        let old = origins[value];
        if matches!(function[value].ty, Ty::I32 | Ty::I64) {
            origins[value] = old.join(origin(function, flow, &origins, value));
        }
        origins[value] != old
    });
    origins
}

fn origin(function: &Function, flow: &Flow, origins: &Origins, value: Value) -> Origin {
    let inputs = flow.inputs(function, value);
    let of = |index: usize| origins[inputs[index]];
    let mixes = || inputs.iter().any(|&input| origins[input].may_name_variable());
    match function[value].op {
        Op::Cast(Cast::ToAddress) => {
            function[inputs[0]].ty.space().map_or(Origin::Mixed, Origin::Address)
        }
        Op::Parameter => (0..inputs.len()).map(of).fold(Origin::Offset, Origin::join),
        Op::Select => of(1).join(of(2)),
        Op::Binary(Binary::Add) if of(0).rank() < 2 || of(1).rank() < 2 => of(0).join(of(1)),
        Op::Binary(Binary::Sub) if of(1).rank() < 2 => of(0),
        Op::Cast(Cast::Truncate | Cast::ZeroExtend) if matches!(of(0), Origin::Address(space) if !space.is_flat()) => {
            of(0)
        }
        _ if mixes() => Origin::Mixed,
        Op::Load(_) | Op::Call(_) | Op::Extract(_) | Op::Atomic(..) => Origin::Unknown,
        _ => Origin::Offset,
    }
}

struct Pass<'f> {
    function: &'f mut Function,
    flow: Flow,
    origins: Origins,
    shadows: IndexVec<Value, Option<Value>>,
    is_kernel: bool,
    /// Integers whose shadows exist but are not yet defined.
    pending: Vec<Value>,
    /// New instructions, each with the place where it is to go.
    added: Vec<(Place, Value)>,
}

/// After an integer's definition, in one of three groups.
type Place = (Value, Group);

#[derive(Clone, Copy)]
enum Group {
    Shadow,
    /// The integer, read back from the shadow.
    Integer,
    /// Pointers of other types.
    Conversions,
}

impl Pass<'_> {
    fn run(&mut self) {
        let mut replaced = Vec::new();
        for value in self.function.placed().collect::<Vec<_>>() {
            let inst = self.function[value];
            match (inst.op, inst.ty.space()) {
                (Op::Cast(Cast::ToPointer), Some(space)) => {
                    let address = self.function.args(value)[0];
                    replaced.push((value, self.pointer(address, space)));
                }
                // An address that is only passed on needs a shadow too: a callee may be inlined.
                (Op::Binary(Binary::Add), _)
                    if self.origins[value] == Origin::Address(Space::Generic) =>
                {
                    self.pointer(value, Space::Generic);
                }
                _ => {}
            }
        }
        let mut parameters = Vec::new();
        while let Some(integer) = self.pending.pop() {
            self.define_shadow(integer, &mut parameters);
        }
        self.pass_shadow_parameters(parameters);
        self.place(&mut replaced);
        self.function.replace_uses(&replaced);
    }

    /// `integer` as a pointer into `space`, available wherever the integer is.
    fn pointer(&mut self, integer: Value, space: Space) -> Value {
        let ty = Ty::pointer(space);
        if self.function[integer].op == Op::Cast(Cast::ToAddress) {
            return self.convert(self.function.args(integer)[0], integer, ty);
        }
        let shadow = match self.shadows[integer] {
            Some(shadow) => shadow,
            None => {
                let space = match self.origins[integer] {
                    Origin::Address(known) => known,
                    _ => space,
                };
                let shadow = self.function.make(Op::Parameter, Ty::pointer(space), []);
                self.shadows[integer] = Some(shadow);
                self.pending.push(integer);
                shadow
            }
        };
        self.convert(shadow, integer, ty)
    }

    fn convert(&mut self, pointer: Value, integer: Value, ty: Ty) -> Value {
        let (from, place) = (self.function[pointer].ty, (integer, Group::Conversions));
        if from == ty {
            pointer
        } else if from.bits == 64 && ty.bits == 64 {
            self.add(place, Op::Cast(Cast::ToSpace), ty, &[pointer])
        } else {
            let address = self.resize(place, integer, ty);
            self.add(place, Op::Cast(Cast::ToPointer), ty, &[address])
        }
    }

    fn add(&mut self, place: Place, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.function.make(op, ty, args.iter().copied());
        self.added.push((place, value));
        value
    }

    /// `integer` in the width of `pointer`.
    fn resize(&mut self, place: Place, integer: Value, pointer: Ty) -> Value {
        let (from, to) = (self.function[integer].ty, pointer.as_int());
        match self.function.constant(integer) {
            _ if from == to => integer,
            Some(bits) => self.function.make(Op::Constant(bits & to.mask()), to, []),
            None if from.bits > to.bits => {
                self.add(place, Op::Cast(Cast::Truncate), to, &[integer])
            }
            None => self.add(place, Op::Cast(Cast::ZeroExtend), to, &[integer]),
        }
    }

    fn define_shadow(&mut self, integer: Value, parameters: &mut Vec<Value>) {
        let Some(shadow) = self.shadows[integer] else { return };
        let ty = self.function[shadow].ty;
        let Some(space) = ty.space() else { return };
        let inputs = self.flow.inputs(self.function, integer).to_vec();
        let (origin, place) = (self.origins[integer], (integer, Group::Shadow));
        let rank =
            |value: Value| (self.origins[value].rank(), self.function.constant(value).is_none());
        let (op, args) = match self.function[integer].op {
            _ if origin == Origin::Mixed || self.function[integer].ty.bits < ty.bits => {
                self.root(integer, ty)
            }
            Op::Parameter => {
                parameters.push(integer);
                for input in inputs {
                    self.pointer(input, space);
                }
                return;
            }
            Op::Select => {
                let [then, otherwise] = [1, 2].map(|index| self.pointer(inputs[index], space));
                (Op::Select, vec![inputs[0], then, otherwise])
            }
            Op::Binary(Binary::Add) => {
                let base = usize::from(rank(inputs[1]) > rank(inputs[0]));
                let offset = self.resize(place, inputs[1 - base], ty);
                (Op::Offset, vec![self.pointer(inputs[base], space), offset])
            }
            Op::Binary(Binary::Sub) => {
                let zero = self.function.make(Op::Constant(0), ty.as_int(), []);
                let offset = self.resize(place, inputs[1], ty);
                let offset = self.add(place, Op::Binary(Binary::Sub), ty.as_int(), &[zero, offset]);
                (Op::Offset, vec![self.pointer(inputs[0], space), offset])
            }
            Op::Cast(Cast::Truncate | Cast::ZeroExtend) if origin == Origin::Address(space) => {
                let zero = self.function.make(Op::Constant(0), ty.as_int(), []);
                (Op::Offset, vec![self.pointer(inputs[0], space), zero])
            }
            _ => self.root(integer, ty),
        };
        self.function.redefine(shadow, op, &args);
        self.added.push((place, shadow));
    }

    /// The definition of a shadow that has no base.
    fn root(&mut self, integer: Value, ty: Ty) -> (Op, Vec<Value>) {
        let place = (integer, Group::Shadow);
        let address = self.resize(place, integer, ty);
        if ty.space() == Some(Space::Generic) && self.is_from_host(integer) {
            let global =
                self.add(place, Op::Cast(Cast::ToPointer), Ty::pointer(Space::Global), &[address]);
            return (Op::Cast(Cast::ToSpace), vec![global]);
        }
        (Op::Cast(Cast::ToPointer), vec![address])
    }

    /// Whether `integer` is a kernel parameter. The host has only global addresses to pass.
    fn is_from_host(&self, integer: Value) -> bool {
        let mut source = integer;
        while matches!(self.function[source].op, Op::Extract(_) | Op::Offset)
            || matches!(self.function[source].op, Op::Load(access) if access.invariant && self.function[source].ty.space().is_none())
        {
            source = self.function.args(source)[0];
        }
        self.is_kernel && self.function[source].op == Op::Argument(0)
    }

    /// Adds the shadows of the block parameters in `integers` to their blocks and edges.
    fn pass_shadow_parameters(&mut self, mut integers: Vec<Value>) {
        if integers.is_empty() {
            return;
        }
        integers.sort_unstable();
        let mut shadowed = self.function.per_block(Vec::new());
        for block in self.function.block_ids() {
            for (position, parameter) in self.function[block].parameters.clone().iter().enumerate()
            {
                if let (Ok(_), Some(shadow)) =
                    (integers.binary_search(parameter), self.shadows[*parameter])
                {
                    self.function[block].parameters.push(shadow);
                    shadowed[block]
                        .extend(self.function[shadow].ty.space().map(|space| (position, space)));
                }
            }
        }
        for block in self.function.block_ids() {
            let mut edges = std::mem::take(&mut self.function[block].terminator.edges);
            for index in 0..edges.len() {
                let (earlier, rest) = edges.split_at_mut(index);
                let edge = &mut rest[0];
                if shadowed[edge.to].is_empty() {
                    continue;
                }
                if let Some(same) = earlier.iter().rfind(|other| other.to == edge.to) {
                    edge.args.clone_from(&same.args);
                    continue;
                }
                for &(position, space) in &shadowed[edge.to] {
                    edge.args.push(self.pointer(edge.args[position], space));
                }
            }
            self.function[block].terminator.edges = edges;
        }
    }

    /// Puts the new instructions into blocks. An integer computed like its shadow is then read
    /// from the shadow, so that a loop does not step both.
    fn place(&mut self, replaced: &mut Vec<(Value, Value)>) {
        for integer in self.shadows.indices() {
            let Some(shadow) = self.shadows[integer] else { continue };
            let ty = self.function[integer].ty;
            let is_derived =
                matches!(self.function[shadow].op, Op::Parameter | Op::Offset | Op::Select);
            if is_derived
                && ty.bits == self.function[shadow].ty.bits
                && self.origins[integer] != Origin::Offset
            {
                replaced.push((
                    integer,
                    self.add((integer, Group::Integer), Op::Cast(Cast::ToAddress), ty, &[shadow]),
                ));
            }
        }
        self.added.sort_by_key(|&((after, group), _)| u64::from(after.raw()) << 2 | group as u64);
        let followers: Vec<_> =
            self.added.iter().map(|&((after, _), value)| (after, value)).collect();
        let mut first_follower = index_vec::index_vec![u32::MAX; self.shadows.len()];
        for (position, &(after, _)) in followers.iter().enumerate().rev() {
            first_follower[after] = position as u32;
        }
        let following = |after: Value| {
            let start = first_follower.get(after).map_or(usize::MAX, |&start| start as usize);
            let rest = followers.get(start..).unwrap_or_default();
            rest.iter().take_while(move |entry| entry.0 == after).map(|entry| entry.1)
        };
        for block in self.function.block_ids() {
            let mut values =
                self.function[block].parameters.iter().chain(&self.function[block].insts);
            if block != ENTRY && values.all(|&value| following(value).next().is_none()) {
                continue;
            }
            let old = std::mem::take(&mut self.function[block].insts);
            let mut insts = Vec::with_capacity(old.len() + old.len() / 2);
            if block == ENTRY {
                let globals =
                    followers.iter().filter(|entry| self.function[entry.0].op.is_global());
                insts.extend(globals.map(|entry| entry.1));
            }
            insts
                .extend(self.function[block].parameters.iter().flat_map(|&value| following(value)));
            for value in old {
                insts.push(value);
                insts.extend(following(value));
            }
            self.function[block].insts = insts;
        }
    }
}
