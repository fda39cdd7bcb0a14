//! The least and greatest value of each integer, as a signed number. The test that ends a loop bounds
//! its counter, and a sum that may wrap can be anything.

use index_vec::IndexVec;

use crate::ir::{
    Binary, BlockId, Cast, Cfg, Comparison, Function, Intrinsic, Op, TerminatorKind, Ty, Value,
};

/// The analysis gives up on loops that have not settled after this many sweeps.
const MOST_SWEEPS: usize = 12;
/// How many branches above an edge are read.
const MOST_TESTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Interval {
    fn of_type(ty: Ty) -> Self {
        let most = i128::from(ty.mask() >> 1);
        Self { least: !most, most }
    }

    fn around(values: impl IntoIterator<Item = i128>) -> Self {
        let points = values.into_iter().map(|value| Self { least: value, most: value });
        points.reduce(Self::join).expect("there are values")
    }

    fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// Jumps to the next of a few bounds, so that a counter settles in a few sweeps. A count by ones
    /// up to an unknown limit stays one short of the largest number.
    fn widen(self, grown: Self, ty: Ty) -> Self {
        let Self { least, most } = Self::of_type(ty);
        let next = |bounds: &[i128], suits: &dyn Fn(i128) -> bool| {
            bounds.iter().copied().find(|&it| suits(it)).expect("the type's bound suits")
        };
        Self {
            least: next(&[self.least, 0, least >> 7, least], &|it| it <= grown.least),
            most: next(&[self.most, most >> 7, most - 1, most], &|it| it >= grown.most),
        }
    }
}

pub struct Intervals<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    /// `None` until the value has been reached.
    known: IndexVec<Value, Option<Interval>>,
}

impl<'f> Intervals<'f> {
    pub fn new(function: &'f Function, cfg: &'f Cfg) -> Option<Self> {
        let mut this = Self { function, cfg, known: function.per_value(None) };
        (0..MOST_SWEEPS).find(|_| !this.sweep(true))?;
        // What has settled is sound, so a sweep without widening only narrows it.
        this.sweep(false);
        Some(this)
    }

    pub fn of(&self, value: Value) -> Interval {
        let ty = self.function[value].ty;
        match self.function.constant(value) {
            Some(bits) if is_number(ty) => {
                let spare = 64 - ty.width();
                Interval::around([i128::from((bits << spare) as i64 >> spare)])
            }
            _ => self.known[value].unwrap_or(Interval::of_type(ty)),
        }
    }

    /// Returns whether a parameter has changed. All else follows from those.
    fn sweep(&mut self, widens: bool) -> bool {
        let (function, cfg, mut has_changed) = (self.function, self.cfg, false);
        for &block in &cfg.order {
            let is_header = cfg.predecessors(block).any(|from| self.runs_back(from, block));
            let parameters = function[block].parameters.iter().enumerate();
            for (index, &value) in parameters.filter(|it| is_number(function[*it.1].ty)) {
                let old = self.known[value];
                let edges = cfg.incoming(block).iter();
                let passed = edges.filter(|edge| old.is_some() || !self.runs_back(edge.0, block));
                let found = passed.map(|&(from, edge)| self.passed(from, edge as usize, index));
                let new = found.reduce(Interval::join).map(|found| match old {
                    Some(old) if widens && is_header => old.widen(found, function[value].ty),
                    _ => found,
                });
                has_changed |= std::mem::replace(&mut self.known[value], new) != new;
            }
            for &value in function[block].insts.iter().filter(|&&it| is_number(function[it].ty)) {
                self.known[value] = self.result(value, &|arg| self.of(arg));
            }
        }
        has_changed
    }

    fn runs_back(&self, from: BlockId, to: BlockId) -> bool {
        self.cfg.position(from) >= self.cfg.position(to)
    }

    /// What an edge passes to a parameter. nvcc may test a counter before or after it steps.
    fn passed(&self, from: BlockId, edge: usize, index: usize) -> Interval {
        let arg = self.function[from].terminator.edges[edge].args[index];
        let tested = |value, interval| self.tested(from, edge, value, interval);
        let stepped = self.result(arg, &|input| tested(input, self.of(input)));
        tested(arg, stepped.unwrap_or(self.of(arg)))
    }

    /// Narrows `interval` by the tests of `value` on the only way to an edge.
    fn tested(&self, from: BlockId, edge: usize, value: Value, mut interval: Interval) -> Interval {
        let above = |&(block, _): &(BlockId, usize)| match self.cfg.incoming(block) {
            &[(from, edge)] => Some((from, edge as usize)),
            _ => None,
        };
        for (block, edge) in std::iter::successors(Some((from, edge)), above).take(MOST_TESTS) {
            let terminator = &self.function[block].terminator;
            if let (TerminatorKind::Branch, Some(test)) = (&terminator.kind, terminator.operand) {
                interval = self.assuming(test, edge == 0, value, interval).unwrap_or(interval);
            }
        }
        interval
    }

    fn assuming(&self, test: Value, holds: bool, value: Value, it: Interval) -> Option<Interval> {
        use Comparison::{SGe, SGt, SLe, SLt, UGe, UGt, ULe, ULt};
        let &[a, b] = self.function.args(test) else { return None };
        let Op::Compare(comparison) = self.function[test].op else { return None };
        // Each becomes "low + gap <= high".
        let (low, gap, high) = match comparison {
            SLt | ULt => (a, 1, b),
            SLe | ULe => (a, 0, b),
            SGt | UGt => (b, 1, a),
            SGe | UGe => (b, 0, a),
            _ => return None,
        };
        let (low, gap, high) = if holds { (low, gap, high) } else { (high, 1 - gap, low) };
        let is_signed = matches!(comparison, SLt | SLe | SGt | SGe);
        let narrowed = if value == low && (is_signed || self.of(high).least >= 0) {
            let least = if is_signed { it.least } else { it.least.max(0) };
            Interval { least, most: it.most.min(self.of(high).most - gap) }
        } else if value == high && is_signed {
            Interval { least: it.least.max(self.of(low).least + gap), ..it }
        } else {
            return None;
        };
        // An edge that is never taken passes nothing, so any one value will do.
        Some(if narrowed.least > narrowed.most { Interval::around([it.least]) } else { narrowed })
    }

    /// `None` if nothing is known.
    fn result(&self, value: Value, input: &dyn Fn(Value) -> Interval) -> Option<Interval> {
        let (function, ty) = (self.function, self.function[value].ty);
        let args = function.args(value);
        let arg = |index: usize| is_number(function[args[index]].ty).then(|| input(args[index]));
        let natural = |index| arg(index).filter(|it| it.least >= 0);
        let corners = |b: Interval, op: fn(i128, i128) -> i128| {
            let a = arg(0)?;
            let pairs = [a.least, a.most].into_iter().flat_map(|a| [(a, b.least), (a, b.most)]);
            Some(Interval::around(pairs.map(|(a, b)| op(a, b))))
        };
        let distance = || natural(1).filter(|it| it.most < ty.width().into());
        let up_to = |most| Interval { least: 0, most };
        let found = match function[value].op {
            Op::Intrinsic(Intrinsic::ThreadX | Intrinsic::ThreadY | Intrinsic::ThreadZ) => {
                up_to(1023)
            }
            Op::Intrinsic(Intrinsic::SMin) => corners(arg(1)?, i128::min)?,
            Op::Intrinsic(Intrinsic::SMax) => corners(arg(1)?, i128::max)?,
            Op::Binary(Binary::Add) => corners(arg(1)?, |a, b| a + b)?,
            Op::Binary(Binary::Sub) => corners(arg(1)?, |a, b| a - b)?,
            Op::Binary(Binary::Mul) => corners(arg(1)?, |a, b| a * b)?,
            Op::Binary(Binary::Shl) => corners(distance()?, |a, by| a << by)?,
            Op::Binary(Binary::AShr) => corners(distance()?, |a, by| a >> by)?,
            Op::Binary(Binary::LShr) => match natural(0) {
                Some(_) => corners(distance()?, |a, by| a >> by)?,
                None => up_to(i128::from(ty.mask()) >> distance()?.least),
            },
            Op::Binary(Binary::And) => {
                up_to([0, 1].into_iter().flat_map(natural).map(|it| it.most).min()?)
            }
            Op::Binary(Binary::Or | Binary::Xor) => up_to(natural(0)?.most + natural(1)?.most),
            Op::Select => arg(1)?.join(arg(2)?),
            Op::Cast(Cast::SignExtend | Cast::Truncate) => arg(0)?,
            Op::Cast(Cast::ZeroExtend) => {
                natural(0).unwrap_or(up_to(function[args[0]].ty.mask().into()))
            }
            _ => return None,
        };
        let whole = Interval::of_type(ty);
        (whole.join(found) == whole).then_some(found)
    }
}

/// Whether the analysis follows values of this type.
pub fn is_number(ty: Ty) -> bool {
    ty.is_int() && ty.len == 1 && (16..=64).contains(&ty.width())
}
