//! The wait states of gfx9. Hardware does not check some dependencies, so the code must put that many
//! other instructions between. The rules are the manuals' tables of required NOPs.

use super::Violation;
use crate::fault::{Outcome, stop};
use vgpu_isa::{
    DsOp, Element, Encoding, File, Generation, Instruction, Mfma, Operation, Part, Registers,
    ScalarOp, Trait, Vector, VectorOp, sgpr,
};

/// No rule asks for more.
const LONGEST: u64 = 19;
/// As many instructions as can matter, rounded up.
const HISTORY: usize = 32;

const VCC: Option<Registers> = Some(Registers::scalar(sgpr::VCC, 2));
const EXEC: Option<Registers> = Some(Registers::scalar(sgpr::EXEC, 2));
const M0: Option<Registers> = Some(Registers::scalar(sgpr::M0, 1));

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Scalar,
    /// Of this hardware register.
    SetRegister(u16),
    GetRegister(u16),
    Plain,
    Transcendental,
    Dot(VectorOp),
    Matrix(Mfma),
    Lds,
    VectorMemory,
}

/// What a later instruction may have to wait for.
#[derive(Clone, Copy, Default)]
struct Issued {
    kind: Kind,
    result: Option<Registers>,
    flags: Option<Registers>,
    writes_exec: bool,
    /// The result lands in another place in its register than the low end.
    is_shifted: bool,
    /// What it still reads after it has issued: an MFMA's addend, or the data of a wide store.
    held: Option<Registers>,
}

#[derive(Default)]
pub struct Recent {
    /// Wait states so far.
    clock: u64,
    /// A ring of instructions, each with the clock after it.
    issued: [(Issued, u64); HISTORY],
    count: usize,
    /// Until then there is an instruction in flight that any other may have to wait for.
    busy_until: u64,
}

impl Recent {
    pub fn clear(&mut self) {
        self.clock += LONGEST;
    }
}

pub struct Check {
    generation: Generation,
    own: Issued,
    reads: Vec<Registers>,
    /// The third source of a dot product or an MFMA, which `reads` leaves out.
    addend: Option<Registers>,
    op: Option<VectorOp>,
    has_dpp: bool,
    lane_select: Option<Registers>,
    reads_m0: bool,
    /// How many wait states it counts for.
    states: u64,
    /// How far back it must look, unless the wave is busy.
    reach: u64,
}

fn overlap(ours: Option<Registers>, theirs: Option<Registers>) -> bool {
    ours.zip(theirs).is_some_and(|(ours, theirs)| ours.overlaps(theirs))
}

impl Kind {
    fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix(_))
    }

    fn is_alu(self) -> bool {
        matches!(self, Self::Plain | Self::Transcendental | Self::Dot(_) | Self::Matrix(_))
    }
}

impl Check {
    pub fn new(instruction: &Instruction, generation: Generation) -> Self {
        use ScalarOp::*;
        let mut check = Self {
            generation,
            own: Issued { result: instruction.writes().first().copied(), ..Issued::default() },
            reads: instruction.reads(),
            addend: None,
            op: None,
            has_dpp: false,
            lane_select: None,
            reads_m0: false,
            states: 1,
            reach: 0,
        };
        let wide = |data: Option<Registers>| data.filter(|data| data.count > 2);
        match instruction {
            Instruction::Scalar(scalar) => {
                let immediate = scalar.immediate.unwrap_or(0);
                match scalar.op {
                    s_nop => check.states += u64::from(immediate & 15),
                    // LLVM does not look across calls, so a jump must be taken to outlast any rule.
                    s_setpc_b64 | s_swappc_b64 => check.states = LONGEST,
                    s_setreg_b32 | s_setreg_imm32_b32 => {
                        check.own.kind = Kind::SetRegister(immediate & 63)
                    }
                    s_getreg_b32 => check.own.kind = Kind::GetRegister(immediate & 63),
                    s_sendmsg | s_movrels_b32 | s_movrels_b64 | s_movreld_b32 | s_movreld_b64 => {
                        check.reads_m0 = true
                    }
                    _ => {}
                }
            }
            Instruction::Vector(vector) => check.describe(vector),
            Instruction::Ds(ds) => {
                (check.own.kind, check.reads_m0) = (Kind::Lds, matches!(ds.op, DsOp::ByLane(_)))
            }
            Instruction::Flat(flat) => {
                (check.own.kind, check.own.held) = (Kind::VectorMemory, wide(flat.data));
            }
            Instruction::Buffer(buffer) => {
                let has_no_register = buffer.scalar_offset.registers().is_none();
                check.own.kind = Kind::VectorMemory;
                check.own.held = wide(buffer.data).filter(|_| has_no_register);
            }
            Instruction::Image(_) => check.own.kind = Kind::VectorMemory,
            Instruction::ScalarLoad(_) | Instruction::Cache(_) | Instruction::Dual(..) => {}
        }
        let crosses_lanes = check.has_dpp || check.reads_lanes() || check.lane_select.is_some();
        check.reach = match check.own.kind {
            _ if crosses_lanes || check.divides() => 5,
            Kind::VectorMemory | Kind::Matrix(_) => 5,
            Kind::SetRegister(_) | Kind::GetRegister(_) => 2,
            kind if kind.is_alu() && generation == Generation::Gfx942 => 2,
            _ => check.reads_m0.into(),
        };
        check
    }

    fn describe(&mut self, vector: &Vector) {
        use VectorOp::*;
        let source = |index: usize| vector.sources.get(index).and_then(|it| it.registers());
        let kind = match vector.op {
            Operation::Mfma(mfma) => Kind::Matrix(mfma),
            Operation::Alu(op)
                if vector.name.starts_with("v_dot") && self.generation != Generation::Gfx9 =>
            {
                Kind::Dot(op)
            }
            _ if vector.special() == Some(Trait::Transcendental) => Kind::Transcendental,
            _ => Kind::Plain,
        };
        if let Operation::Alu(op) = vector.op {
            self.op = Some(op);
            self.lane_select = source(1).filter(|_| matches!(op, v_readlane_b32 | v_writelane_b32));
        }
        if matches!(kind, Kind::Matrix(_) | Kind::Dot(_)) {
            self.addend = source(2);
        }
        // A carry or a condition needs no wait.
        if self.addend.is_some() || source(2).is_some() && vector.sources[2].ty.is_mask() {
            self.reads.pop();
        }
        self.has_dpp = vector.dpp.is_some();
        self.own = Issued {
            kind,
            result: vector.result.and_then(|result| result.registers()),
            flags: vector.mask_result,
            writes_exec: matches!(vector.op, Operation::Compare(compare) if compare.writes_exec),
            is_shifted: match vector.encoding {
                Encoding::Sdwa(sdwa) => sdwa.result != Part::Dword,
                Encoding::Long { .. } => vector.result.is_some_and(|result| result.high),
                _ => false,
            },
            held: self.addend.filter(|_| kind.is_matrix()),
        };
    }

    fn divides(&self) -> bool {
        matches!(self.op, Some(VectorOp::v_div_fmas_f32 | VectorOp::v_div_fmas_f64))
    }

    fn reads_lanes(&self) -> bool {
        matches!(self.op, Some(VectorOp::v_readlane_b32 | VectorOp::v_readfirstlane_b32))
    }

    fn reads(&self, registers: Option<Registers>) -> bool {
        self.reads.iter().any(|&read| overlap(Some(read), registers))
    }

    #[inline(always)]
    pub fn run(&self, recent: &mut Recent) -> Outcome {
        let reach = if recent.clock < recent.busy_until { LONGEST } else { self.reach };
        if reach > 0 {
            self.look_back(recent, reach)?;
        }
        recent.clock += self.states;
        recent.issued[recent.count % HISTORY] = (self.own, recent.clock);
        recent.count += 1;
        let lasts = match self.own.kind {
            Kind::Matrix(_) => LONGEST,
            Kind::Dot(_) => 3,
            _ => 2 * u64::from(self.own.held.is_some()),
        };
        recent.busy_until = recent.busy_until.max(recent.clock + lasts);
        Ok(())
    }

    fn look_back(&self, recent: &Recent, reach: u64) -> Outcome {
        // An MFMA cannot start until the one before has had its passes, which outlast the ALU's rules.
        let (is_matrix, mut has_stalled) = (self.own.kind.is_matrix(), false);
        for index in (recent.count.saturating_sub(HISTORY)..recent.count).rev() {
            let (first, then) = &recent.issued[index % HISTORY];
            let found = recent.clock - then;
            if found >= reach {
                break;
            }
            let (needed, after) = self.required(first);
            has_stalled |= is_matrix && first.kind.is_matrix();
            if found < needed && (first.kind.is_matrix() || !has_stalled) {
                return stop(Violation::WaitStates { needed, found, after });
            }
        }
        Ok(())
    }

    /// The wait states that this instruction needs after `first`, and why.
    fn required(&self, first: &Issued) -> (u64, &'static str) {
        let (second, is_gfx942) = (self.own.kind, self.generation == Generation::Gfx942);
        let overwrites = second.is_alu() && overlap(self.own.result, first.held);
        match (first.kind, second) {
            (Kind::SetRegister(set), Kind::SetRegister(used) | Kind::GetRegister(used))
                if set == used =>
            {
                (2, "s_setreg")
            }
            (Kind::Scalar, _) if self.reads_m0 && overlap(first.result, M0) => (1, "a write to m0"),
            (Kind::VectorMemory, _) if overwrites => {
                (1 + u64::from(is_gfx942), "a wide store of the register that it writes")
            }
            (Kind::Matrix(mfma), _) => self.after_matrix(first, mfma),
            (kind, _) if kind.is_alu() => self.after_alu(first),
            _ => (0, ""),
        }
    }

    /// The longest rules come first.
    fn after_alu(&self, first: &Issued) -> (u64, &'static str) {
        let (second, is_gfx942) = (self.own.kind, self.generation == Generation::Gfx942);
        let (scalar, vector) = match first.result {
            Some(Registers { file: File::Scalar, .. }) => (first.result, None),
            result => (first.flags, result),
        };
        let exec = first.writes_exec || overlap(scalar, EXEC);
        let reads_vector = self.reads(vector) || overlap(self.addend, vector);
        let is_matrix = second.is_matrix();
        let by_lane = self.reads_lanes() || self.op == Some(VectorOp::v_writelane_b32);
        let dot_needs_wait = || match first.kind {
            Kind::Dot(_) if first.kind == second => self.reads(vector),
            Kind::Dot(_) => !is_matrix && (reads_vector || overlap(self.own.result, vector)),
            _ => false,
        };
        let in_alu_of_gfx942 = is_gfx942 && second.is_alu();
        const SCALAR: &str = "the vector instruction that writes its scalar register";
        const VECTOR: &str = "the instruction that writes its source";
        const MASK: &str = "a vector instruction that writes EXEC";
        match () {
            _ if second == Kind::VectorMemory && self.reads(scalar) => (5, SCALAR),
            _ if self.has_dpp && exec => (5, MASK),
            _ if overlap(self.lane_select, scalar) || self.divides() && overlap(scalar, VCC) => {
                (4, SCALAR)
            }
            _ if exec && (is_matrix || is_gfx942 && by_lane) => (4, MASK),
            _ if dot_needs_wait() => (3, "the dot product that writes its register"),
            _ if reads_vector && (self.has_dpp || is_matrix) => (2, VECTOR),
            _ if in_alu_of_gfx942 && self.reads(scalar) => (2, SCALAR),
            _ if in_alu_of_gfx942 && reads_vector => {
                let leaves_unit = first.kind == Kind::Transcendental && second != first.kind;
                (u64::from(self.reads_lanes() || first.is_shifted || leaves_unit), VECTOR)
            }
            _ => (0, ""),
        }
    }

    fn after_matrix(&self, first: &Issued, mfma: Mfma) -> (u64, &'static str) {
        const RESULT: &str = "the MFMA that writes its register";
        let (second, timing) = (self.own.kind, Timing::of(mfma, self.generation));
        let is_double = |mfma: Mfma| mfma.element == Element::F64;
        match second {
            Kind::Matrix(_) if self.reads(first.result) => (timing.result, RESULT),
            Kind::Matrix(_) if self.addend == first.result => (timing.same_addend, RESULT),
            Kind::Matrix(next) if overlap(self.addend, first.result) => {
                match (is_double(mfma), is_double(next)) {
                    (true, false) => (0, ""),
                    (false, true) if self.generation == Generation::Gfx90a => {
                        (timing.addend + 1, RESULT)
                    }
                    _ => (timing.addend, RESULT),
                }
            }
            Kind::Matrix(_) => (0, ""),
            Kind::Lds | Kind::VectorMemory if self.reads(first.result) => (timing.stored, RESULT),
            _ if !second.is_alu() => (0, ""),
            _ if self.reads(first.result)
                || [self.addend, self.own.result]
                    .into_iter()
                    .any(|it| overlap(it, first.result)) =>
            {
                (timing.result, RESULT)
            }
            _ if overlap(self.own.result, first.held) => {
                (timing.addend_read, "an MFMA that still reads its register")
            }
            _ => (0, ""),
        }
    }
}

/// The wait states after an MFMA.
struct Timing {
    /// Until the ALU can use its result, or an MFMA can as a factor.
    result: u64,
    /// Until a memory instruction can.
    stored: u64,
    /// Until another can add to exactly the same registers, and to some of them.
    same_addend: u64,
    addend: u64,
    /// Until its addend can be overwritten.
    addend_read: u64,
}

impl Timing {
    fn of(mfma: Mfma, generation: Generation) -> Self {
        if mfma.element == Element::F64 {
            let (result, stored, same_addend, addend) =
                if mfma.size == 4 { (6, 9, 4, 4) } else { (11, 18, 0, 9) };
            return Self { result, stored, same_addend, addend, addend_read: 0 };
        }
        // gfx942 multiplies f32 in another unit than narrower types, and single blocks of those
        // twice as fast.
        let is_gfx942 = generation == Generation::Gfx942;
        let (single, narrow) =
            (is_gfx942 && mfma.element == Element::F32, is_gfx942 && mfma.element != Element::F32);
        let passes = u64::from(mfma.size) / if narrow && mfma.blocks == 1 { 4 } else { 2 };
        let result = passes + 3 - u64::from(single);
        Self {
            result,
            stored: result,
            same_addend: if is_gfx942 && passes == 2 { 2 } else { 0 },
            addend: passes + u64::from(narrow),
            addend_read: if single { 0 } else { passes - 1 },
        }
    }
}
