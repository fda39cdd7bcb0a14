//! Seeded random programs: divergent and irreducible control flow, calls, every state space, warp
//! operations and barriers. Each is free of races, so it has one right result.

use anyhow::Result;

use crate::case::{Case, Random};

const PROGRAMS: u64 = 200;
const REGISTERS: u64 = 6;
const FUNCTIONS: u64 = 3;

/// `D` is the register written; each `A` a register and each `X` a register or a constant.
const ARITHMETIC: &[&str] = &[
    "add.u32 D, A, X;",
    "sub.s32 D, X, A;",
    "xor.b32 D, A, X;",
    "mad.lo.s32 D, A, X, A;",
    "mad.hi.u32 D, A, X, A;",
    "shf.l.wrap.b32 D, A, A, X;",
    "lop3.b32 D, A, A, X, 0x96;",
    "prmt.b32 D, A, A, X;",
    "brev.b32 t, A; add.u32 D, t, A;",
    "popc.b32 t, A; add.u32 D, t, A;",
    "min.s32 t, A, X; xor.b32 D, t, A;",
    "and.b32 t, A, 63; shr.s32 t, A, t; add.u32 D, t, A;",
    "or.b32 t, X, 1; rem.u32 t, A, t; xor.b32 D, t, A;",
    "add.cc.u32 t, A, X; addc.u32 D, A, t;",
    "mul.wide.s32 w, A, X; shr.u64 w, w, 13; cvt.u32.u64 t, w; add.u32 D, t, A;",
    "setp.lt.u32 p, A, X; selp.b32 t, A, X, p; add.u32 D, t, A;",
    "setp.gt.s32 p, A, X; @p add.u32 D, A, X;",
    "cvt.rn.f32.s32 t, A; cvt.rz.f32.u32 u, A; fma.rm.f32 t, t, u, t; xor.b32 D, t, A;",
    "cvt.rp.f32.u32 t, A; sqrt.rn.f32 t, t; add.rz.ftz.f32 t, t, 0f3F800001; add.u32 D, t, A;",
    "cvt.rn.f64.s32 w, A; mul.rp.f64 w, w, w; mov.b64 {t, u}, w; xor.b32 D, t, u;",
];

/// Each thread has 16 words of its own in each space; `own` is a generic pointer to one of them.
const MEMORY: &[&str] = &[
    "and.b32 t, A, 15; mad.wide.u32 w, t, 4, own; st.u32 [w], A;",
    "and.b32 t, A, 15; mad.wide.u32 w, t, 4, own; ld.u32 t, [w]; add.u32 D, t, A;",
    "and.b32 t, A, 63; cvt.u64.u32 w, t; add.u64 w, w, own; ld.s8 t, [w]; add.u32 D, t, A;",
    "st.v2.u32 [own+8], {A, A};",
    "and.b32 t, A, 15; mov.u64 w, table; mad.wide.u32 w, t, 4, w; ld.const.u32 t, [w]; xor.b32 D, t, A;",
];

const KERNEL_MEMORY: &[&str] = &[
    "and.b32 t, A, 15; mad.wide.u32 w, t, 4, cell; st.global.u32 [w], A;",
    "and.b32 t, A, 15; mad.wide.u32 w, t, 4, cell; atom.global.add.u32 D, [w], A;",
    "and.b32 t, A, 60; cvt.u32.u64 u, mine; add.u32 t, t, u; ld.shared.u32 u, [t]; st.shared.u32 [t], A; add.u32 D, u, A;",
    "and.b32 t, A, 15; mov.u64 w, frame; mad.wide.u32 w, t, 4, w; ld.local.u32 u, [w]; st.local.u32 [w], A; add.u32 D, u, A;",
    "cvta.local.u64 own, frame;",
    "cvta.global.u64 own, cell;",
    "cvta.shared.u64 own, mine;",
];

/// For every lane named in `members`.
const WARP: &[&str] = &[
    "setp.lt.s32 p, A, X; vote.sync.ballot.b32 t, p, members; xor.b32 D, t, A;",
    "and.b32 t, A, 3; match.any.sync.b32 t, t, members; add.u32 D, t, A;",
    "redux.sync.add.u32 t, A, members; xor.b32 D, t, A;",
    "bfind.u32 t, members; shfl.sync.idx.b32 t, A, t, 31, members; add.u32 D, t, A;",
];

/// For the whole block.
const BLOCK: &[&str] = &[
    "shfl.sync.bfly.b32 t, A, 5, 31, -1; add.u32 D, t, A;",
    "shfl.sync.up.b32 t|p, A, 3, 0, -1; @p xor.b32 D, t, A;",
    "setp.lt.s32 p, A, 0; bar.red.popc.u32 t, 0, p; add.u32 D, t, A;",
    "bar.sync 0; xor.b32 t, thread, 41; mov.u32 u, cells_; mad.lo.u32 t, t, 64, u; ld.shared.u32 t, [t+4]; bar.sync 0; add.u32 D, t, A;",
];

/// Which threads are known to be at this point together.
#[derive(Clone, Copy, PartialEq)]
enum Together {
    Block,
    /// Those in `members`.
    Members,
    Unknown,
}

struct Writer {
    random: Random,
    lines: Vec<String>,
    labels: usize,
    /// Functions may call those before them. The kernel comes last.
    function: u64,
}

pub fn cases() -> Result<Vec<Case>> {
    (0..PROGRAMS).map(|seed| Case::parse(format!("random:{seed}[]"), &program(seed))).collect()
}

fn program(seed: u64) -> String {
    let mut writer = Writer { random: Random(seed), lines: Vec::new(), labels: 0, function: 0 };
    let table: Vec<_> = (0..16).map(|_| (writer.random.bits() as u32).to_string()).collect();
    writer.emit(&format!(".const .align 4 .u32 table[16] = {{{}}};", table.join(", ")));
    while writer.function < FUNCTIONS {
        writer.define_function();
        writer.function += 1;
    }
    let module: String = writer.lines.drain(..).map(|line| format!("^{line}\n")).collect();

    writer.declare();
    writer.emit("cvta.global.u64 own, cell;");
    for register in 0..REGISTERS {
        writer.emit(&format!("mad.lo.u32 r{register}, index, 2654435761, <u32;"));
    }
    for offset in (0..64).step_by(8) {
        writer.emit(&format!("st.local.v2.u32 [frame+{offset}], {{A, A}}; st.shared.v2.u32 [mine+{offset}], {{A, A}};"));
    }
    writer.statements(3, 14, Together::Block);
    for register in 1..REGISTERS {
        writer.emit(&format!("mad.lo.u32 r0, r0, 31, r{register};"));
    }
    writer.emit("mov.u32 >u32, r0;");
    // NVIDIA's optimiser changes the result of one of these programs.
    format!("! block 64; samples 128; unoptimised\n{}\n{module}", writer.lines.join("\n"))
}

impl Writer {
    /// Fills in a line's `D`, `A` and `X` operands.
    fn emit(&mut self, pattern: &str) {
        let words = pattern.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(|word| {
            match word.split_at_checked(word.len() - 1) {
                Some(("X", end)) if self.random.below(3) == 0 => {
                    format!("{}{end}", self.random.bits() as u32 >> self.random.below(32))
                }
                Some(("A" | "D" | "X", end)) => format!("r{}{end}", self.random.below(REGISTERS)),
                _ => word.to_owned(),
            }
        });
        let line = words.collect();
        self.lines.push(line);
    }

    fn emit_one_of(&mut self, patterns: &[&str]) {
        let pattern = self.random.pick(patterns);
        self.emit(pattern);
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn declare(&mut self) {
        self.emit(&format!(
            ".reg .b32 r<{REGISTERS}>, n<4>, t, u, members; .reg .b64 w, own; .reg .pred p;"
        ));
    }

    fn define_function(&mut self) {
        self.emit(&format!(
            ".func (.param .b32 result) f{}(.param .b32 value, .param .b64 pointer) {{",
            self.function
        ));
        self.declare();
        self.emit("ld.param.b32 t, [value]; ld.param.b64 own, [pointer];");
        for register in 0..REGISTERS {
            self.emit(&format!("mad.lo.u32 r{register}, t, {}, {register};", 2 * register + 1));
        }
        self.statements(1, 4, Together::Unknown);
        self.emit("xor.b32 t, A, A; add.u32 t, t, A; st.param.b32 [result], t; ret; }");
    }

    fn statements(&mut self, depth: u64, most: u64, together: Together) {
        for _ in 0..=most / 2 + self.random.below(most / 2) {
            match self.random.below(if depth == 0 { 10 } else { 15 }) {
                4 | 5 => self.emit_one_of(MEMORY),
                6 if self.function == FUNCTIONS => self.emit_one_of(KERNEL_MEMORY),
                7 if self.function > 0 => self.call(),
                8 | 9 if together == Together::Members => self.emit_one_of(WARP),
                8 | 9 if together == Together::Block => self.emit_one_of(BLOCK),
                10 | 11 => self.branch(depth - 1, together),
                12 | 13 => self.repeat(depth - 1, together),
                14 => self.switch(depth - 1, together),
                _ => self.emit_one_of(ARITHMETIC),
            }
        }
    }

    fn condition(&mut self) {
        let bit = 1u32 << self.random.below(32);
        self.emit(&format!("and.b32 t, A, {bit}; setp.eq.u32 p, t, 0;"));
    }

    fn call(&mut self) {
        let [first, second] = [(); 2].map(|()| self.random.below(self.function));
        self.emit("{ .param .b32 got, given; .param .b64 place; st.param.b32 [given], A; st.param.b64 [place], own;");
        if first <= second {
            self.emit(&format!("call (got), f{first}, (given, place);"));
        } else {
            let prototype = self.label();
            self.condition();
            self.emit(&format!("mov.u64 w, f{first}; @p mov.u64 w, f{second};"));
            self.emit(&format!(
                "{prototype}: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b64 _);"
            ));
            self.emit(&format!("call (got), w, (given, place), {prototype};"));
        }
        self.emit("ld.param.b32 t, [got]; } add.u32 D, t, A;");
    }

    fn branch(&mut self, depth: u64, together: Together) {
        let (otherwise, end) = (self.label(), self.label());
        let inside =
            if together == Together::Block { Together::Members } else { Together::Unknown };
        self.condition();
        if inside == Together::Members {
            self.emit("vote.sync.ballot.b32 members, p, -1; @!p not.b32 members, members;");
        }
        self.emit(&format!("@!p bra {otherwise};"));
        self.statements(depth, 4, inside);
        self.emit(&format!("bra {end}; {otherwise}:"));
        self.statements(depth, 2, inside);
        self.emit(&format!("{end}:"));
        self.rejoin(together);
    }

    /// A loop with a second way in, which makes it irreducible, and a second way out.
    fn repeat(&mut self, depth: u64, together: Together) {
        let [top, middle, end] = [(); 3].map(|()| self.label());
        let uniform = together == Together::Block && self.random.below(3) == 0;
        let inside = if uniform { together } else { Together::Unknown };
        self.emit(&if uniform {
            format!("mov.u32 n{depth}, 2;")
        } else {
            format!("and.b32 n{depth}, A, 3;")
        });
        self.maybe_leave(uniform, &middle);
        self.emit(&format!("{top}:"));
        self.statements(depth, 2, inside);
        self.maybe_leave(uniform, &end);
        self.emit(&format!("{middle}:"));
        self.statements(depth, 2, inside);
        self.emit(&format!(
            "sub.s32 n{depth}, n{depth}, 1; setp.ge.s32 p, n{depth}, 0; @p bra {top}; {end}:"
        ));
        self.rejoin(together);
    }

    fn maybe_leave(&mut self, uniform: bool, to: &str) {
        if !uniform && self.random.below(2) == 0 {
            self.condition();
            self.emit(&format!("@p bra {to};"));
        }
    }

    /// Its arms may fall through.
    fn switch(&mut self, depth: u64, together: Together) {
        let ([list, end], arms) = ([(); 2].map(|()| self.label()), [(); 3].map(|()| self.label()));
        self.emit(&format!("{list}: .branchtargets {}, {end};", arms.join(", ")));
        self.emit(&format!("bfe.u32 t, A, 9, 2; brx.idx t, {list};"));
        for arm in arms {
            self.emit(&format!("{arm}:"));
            self.statements(depth, 2, Together::Unknown);
            if self.random.below(3) > 0 {
                self.emit(&format!("bra {end};"));
            }
        }
        self.emit(&format!("{end}:"));
        self.rejoin(together);
    }

    fn rejoin(&mut self, together: Together) {
        if together == Together::Block {
            self.emit("bar.warp.sync -1;");
        }
    }
}
