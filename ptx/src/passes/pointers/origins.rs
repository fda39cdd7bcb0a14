//! What each integer is made from. Wherever two origins meet, the one that claims less wins.

use index_vec::IndexVec;

use crate::analysis::Flow;
use crate::ir::{Binary, Cast, Function, Op, Space, Ty, Value, reverse_postorder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A constant such as null, or a value that has not been looked at yet.
    None,
    /// Arithmetic that an index would go through.
    Offset,
    /// Loaded or passed in, so it could be an address in any space.
    Unknown,
    /// Something less an unknown address, or a narrow number that may be such. Adding it may lead from one object into another.
    Distance,
    /// An address in this space, plus offsets.
    Address(Space),
    /// It mixes the addresses of variables, and so is never taken apart.
    Mixed,
}

pub type Origins = IndexVec<Value, Origin>;

impl Origin {
    /// Of a sum's operands, the one of higher rank is the base.
    pub fn rank(self) -> u8 {
        match self {
            Self::None | Self::Offset => 0,
            Self::Distance => 1,
            Self::Unknown => 2,
            Self::Address(_) => 3,
            Self::Mixed => 4,
        }
    }

    /// The origin of a value that is one or the other.
    fn either(self, other: Self) -> Self {
        use Origin::{Address, Distance, Mixed, Offset, Unknown};
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (a, b) if a == b => a,
            (Mixed, _)
            | (_, Mixed)
            | (Address(_), Address(_) | Distance)
            | (Distance, Address(_)) => Mixed,
            // The other may be the generic address of shared or local memory.
            (Address(Space::Global | Space::Constant), _)
            | (_, Address(Space::Global | Space::Constant)) => Unknown,
            (address @ Address(_), Offset | Unknown) | (Offset | Unknown, address @ Address(_)) => {
                address
            }
            (Distance, _) | (_, Distance) => Distance,
            (Offset | Unknown, Offset | Unknown) => Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        use Origin::{Address, Distance, Mixed};
        match (self, other) {
            (Address(_), Address(_) | Distance) | (Distance, Address(_)) => Mixed,
            // What was loaded or passed in may be the distance to another variable.
            (Self::Unknown, known) | (known, Self::Unknown) if known.may_name_variable() => Mixed,
            (Self::None, only) | (only, Self::None) => only,
            _ => std::cmp::max_by_key(self, other, |origin| origin.rank()),
        }
    }

    fn minus(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::None | Self::Offset) => self.plus(other),
            _ if self.may_name_variable() || other.may_name_variable() => Self::Mixed,
            _ => Self::Distance,
        }
    }

    /// Whether LLVM might know which variable it points into. It knows none in global memory.
    fn may_name_variable(self) -> bool {
        match self {
            Self::Address(space) => !matches!(space, Space::Global | Space::Constant),
            Self::Mixed => true,
            Self::None | Self::Offset | Self::Unknown | Self::Distance => false,
        }
    }
}

pub fn find(function: &Function, flow: &Flow) -> Origins {
    let initial = |op| if matches!(op, Op::Argument(_)) { Origin::Unknown } else { Origin::None };
    let mut origins: Origins = function.insts.iter().map(|inst| initial(inst.op)).collect();
    flow.settle(function, &reverse_postorder(function), |value| {
        let old = origins[value];
        if matches!(function[value].ty, Ty::I32 | Ty::I64) {
            origins[value] = old.either(origin(function, flow, &origins, value));
        }
        origins[value] != old
    });
    origins
}

fn origin(function: &Function, flow: &Flow, origins: &Origins, value: Value) -> Origin {
    let inputs = flow.inputs(function, value);
    let of = |index: usize| origins[inputs[index]];
    let is_window = |origin| matches!(origin, Origin::Address(space) if !space.is_flat());
    match function[value].op {
        Op::Cast(Cast::ToAddress) => {
            function[inputs[0]].ty.space().map_or(Origin::Mixed, Origin::Address)
        }
        Op::Parameter => (0..inputs.len()).map(of).fold(Origin::None, Origin::either),
        Op::Select => of(1).either(of(2)),
        Op::Binary(Binary::Add) => of(0).plus(of(1)),
        Op::Binary(Binary::Sub) => of(0).minus(of(1)),
        Op::Cast(Cast::Truncate | Cast::ZeroExtend) if is_window(of(0)) => of(0),
        _ if inputs.iter().any(|&input| origins[input].may_name_variable()) => Origin::Mixed,
        Op::Cast(Cast::Truncate | Cast::ZeroExtend | Cast::SignExtend)
            if matches!(of(0), Origin::Unknown | Origin::Distance) =>
        {
            Origin::Distance
        }
        // The host knows no address that fits in a word.
        Op::Load(_) if function[value].ty == Ty::I32 && is_parameter(function, value) => {
            Origin::Offset
        }
        Op::Load(_) | Op::Call(_) | Op::Extract(_) | Op::Atomic(..) => Origin::Unknown,
        _ => Origin::Offset,
    }
}

fn is_parameter(function: &Function, load: Value) -> bool {
    let mut pointer = function.args(load)[0];
    while function[pointer].op == Op::Offset {
        pointer = function.args(pointer)[0];
    }
    // Only a kernel has an argument of this type.
    function[pointer].op == Op::Argument(0) && function[pointer].ty.space() == Some(Space::Constant)
}

/// The values of a kernel that cannot be generic addresses of shared or local memory. Those have high
/// bits that only a conversion or a load can give, and the host has none to pass.
pub fn find_flat(kernel: &Function, flow: &Flow) -> IndexVec<Value, bool> {
    let mut is_flat = kernel.per_value(true);
    flow.settle(kernel, &reverse_postorder(kernel), |value| {
        let inputs = flow.inputs(kernel, value);
        let is_below = |most: u64| kernel.constant(inputs[1]).is_some_and(|bits| bits < most);
        let is_proven = match kernel[value].op {
            Op::Load(_) => is_parameter(kernel, value),
            Op::Cast(Cast::ZeroExtend | Cast::SignExtend) => true,
            Op::Cast(Cast::ToAddress) => kernel[inputs[0]].ty.space() != Some(Space::Generic),
            Op::Binary(Binary::Shl) => is_flat[inputs[0]] && is_below(16),
            Op::Binary(Binary::Mul) => is_flat[inputs[0]] && is_below(1 << 16),
            Op::Select => inputs[1..].iter().all(|&input| is_flat[input]),
            Op::Binary(Binary::Add | Binary::Sub) | Op::Parameter | Op::Extract(_) => {
                inputs.iter().all(|&input| is_flat[input])
            }
            _ => false,
        };
        !is_proven && std::mem::replace(&mut is_flat[value], false)
    });
    is_flat
}
