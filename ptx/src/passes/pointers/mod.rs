//! Turns PTX's integer address arithmetic back into pointer arithmetic.
//!
//! LLVM knows nothing of a pointer made from an integer: not its address space, what it aliases,
//! or that two accesses are neighbours. So each integer that an address is computed from gets a
//! *shadow*: a pointer that is computed the same way from the shadow of its base.
//!
//! Taking the wrong operand of a sum for the base is harmless while the root is a mere integer.
//! It would be wrong if the root were a variable that the address does not point into, or if it
//! claimed a space that the address is not in. [`origins`] says when neither can happen.

mod origins;

use index_vec::IndexVec;
use origins::{Origin, Origins};

use super::Result;
use super::addresses::converted_space;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{
    Binary, Builder, Cast, Comparison, ENTRY, Function, KERNEL, Module, Op, Space, Ty, Value,
};

pub fn run(module: &mut Module, _: &Target) -> Result {
    let is_generic = |function: &Function| {
        function.placed().any(|value| function[value].ty.space() == Some(Space::Generic))
    };
    let has_windows = module.functions.iter().any(is_generic);
    module.change_each(|id, function| {
        let flow = Flow::new(function);
        let mut pass = Pass {
            origins: origins::find(function, &flow),
            is_flat: (has_windows && id == KERNEL).then(|| origins::find_flat(function, &flow)),
            shadows: function.per_value(None),
            has_windows,
            pending: Vec::new(),
            added: Vec::new(),
            function,
            flow,
        };
        pass.run();
        if has_windows { hide_comparisons(function, id == KERNEL) } else { Ok(()) }
    })
}

/// LLVM compares two generic pointers that it knows to be into shared or local memory by their low
/// halves, which wrap just below the first object. Hiding one of them keeps the comparison whole.
/// Outside the kernel, any two integers may turn out to be such pointers once LLVM has inlined.
fn hide_comparisons(function: &mut Function, is_kernel: bool) -> Result {
    let may_be_pointer = |function: &Function, value: Value| match function[value].op {
        Op::Cast(Cast::ToAddress) => converted_space(function, value) == Some(Space::Generic),
        Op::Argument(_) | Op::Parameter => !is_kernel,
        Op::Load(_) | Op::Call(_) => true,
        _ => false,
    };
    Builder::rewrite(
        function,
        |function, value| {
            use Comparison::{UGe, UGt, ULe, ULt};
            let args = function.args(value);
            matches!(function[value].op, Op::Compare(ULt | ULe | UGt | UGe))
                && function[args[0]].ty == Ty::I64
                && args.iter().all(|&arg| may_be_pointer(function, arg))
        },
        |b, op, ty, args| {
            let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(64);
            b.emit_with(op, ty, &[args[0], args[1] ^ zero])
        },
    )
}

struct Pass<'f> {
    function: &'f mut Function,
    flow: Flow,
    origins: Origins,
    shadows: IndexVec<Value, Option<Value>>,
    /// Some function of the module has generic addresses.
    has_windows: bool,
    /// In a kernel that has generic addresses, those that are proven to be of global memory.
    is_flat: Option<IndexVec<Value, bool>>,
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
                let space =
                    match self.origins[integer] {
                        Origin::Address(known) => known,
                        // One access to global memory does not prove that all are.
                        _ if self.has_windows
                            && matches!(space, Space::Generic | Space::Global) =>
                        {
                            if self.is_flat(integer) { Space::Global } else { Space::Generic }
                        }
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

    fn is_flat(&self, integer: Value) -> bool {
        self.is_flat.as_ref().is_some_and(|is_flat| is_flat[integer])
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
        (Op::Cast(Cast::ToPointer), vec![self.resize((integer, Group::Shadow), integer, ty)])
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
                && self.origins[integer].rank() > Origin::Offset.rank()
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
