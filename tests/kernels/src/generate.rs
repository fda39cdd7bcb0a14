//! Makes kernels whose results do not depend on the order in which their threads run.
//!
//! Each place in a kernel has a [`Level`]: the threads that are sure to run it equally often. A sync
//! is made only at a level that holds all its members, though they may reach it by different paths.
//! Threads share memory only between such syncs, and under locks that guard sums.

use fastrand::Rng;

use crate::source::{Block, Function, Kernel, Statement};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Thread,
    /// The lanes in the variable `mask`.
    Group,
    Warp,
    Block,
}

const TYPES: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
const SHAPES: [[u32; 2]; 5] = [[64, 1], [64, 1], [32, 2], [16, 4], [8, 4]];
/// The most statements in a kernel's body, by its seed. A large kernel nearly always needs the
/// scheduler somewhere, so it is the small ones that test the proofs that none is needed.
const SIZES: [usize; 8] = [2, 3, 4, 4, 6, 6, 10, 16];
const MEMORIES: [&str; 2] = ["t.shared", "(&t.global->common)"];

/// Each adds `x` to `sum` under a lock in the two words at `lock`.
const LOCKS: [&str; 6] = [
    "while (atomic_claim(lock, 1)); add_alone(sum, x); atomic_swap(lock, 0);",
    "for (bool done = false; !done;) if (!atomic_swap(lock, 1)) { add_alone(sum, x); atomic_swap(lock, 0); done = true; }",
    "u32 ticket = atomic_add(lock, 1); while (peek(lock + 1) != ticket); add_alone(sum, x); atomic_add(lock + 1, 1);",
    "do { while (peek(lock) & 4); } while (atomic_or(lock, 4) & 4); add_alone(sum, x); atomic_and(lock, 3);",
    "u32 i = t.id; while (atomic_max(lock + i % 2, 1)) i++; atomic_add(sum, x); atomic_swap(lock + i % 2, 0);",
    "in_function<0>([&] { while (atomic_claim(lock, 1)); }); add_alone(sum, x); in_function<1>([&] { atomic_swap(lock, 0); });",
];

struct Generator {
    rng: Rng,
    /// How many more statements the function may have.
    budget: usize,
    /// The functions so far, each with the level that its callers must have.
    callees: Vec<(String, Level)>,
    /// The function being made, if it may still call itself.
    recursion: Option<(String, Level)>,
    loops: usize,
}

impl Kernel {
    pub fn generate(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let mut maker =
            Generator { rng, budget: 0, callees: Vec::new(), recursion: None, loops: 0 };
        let (mut functions, size) = (Vec::new(), SIZES[seed as usize % SIZES.len()]);
        for index in 0..maker.rng.usize(0..2 + size / 8) {
            let level = maker.pick(&[Level::Thread, Level::Group, Level::Warp, Level::Block]);
            let (name, recurses) = (format!("f{index}"), maker.one_in(4));
            maker.recursion = recurses.then(|| (name.clone(), level));
            let body = maker.body(level, 2 + size / 4);
            maker.callees.push((name.clone(), level));
            functions.push(Function { name, is_inlined: !recurses && maker.one_in(3), body });
        }
        maker.recursion = None;
        let body = maker.body(Level::Block, size);
        functions.push(Function { name: "body".to_owned(), is_inlined: true, body });
        Self { seed, shape: maker.pick(&SHAPES), ends_early: maker.one_in(3), functions }
    }
}

fn simple(text: String) -> Statement {
    Statement { text, blocks: Vec::new() }
}

fn mask(level: Level) -> &'static str {
    if level == Level::Group { "mask" } else { "FULL" }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn body(&mut self, level: Level, size: usize) -> Block {
        self.budget = self.rng.usize(size / 2..=size);
        let mut body = Vec::new();
        while self.budget > 0 {
            body.push(self.statement(level));
        }
        body
    }

    fn block(&mut self, level: Level) -> Block {
        let count = self.rng.usize(1..=3);
        (0..count).map_while(|_| (self.budget > 0).then(|| self.statement(level))).collect()
    }

    /// Something that can be assigned to.
    fn place(&mut self) -> String {
        let index = format!("u32(v{})", self.rng.usize(..TYPES.len()));
        match self.rng.u32(..16) {
            0 | 1 => format!("array[{index} % 12]"),
            2 => format!("record.halves[{index} % 3]"),
            3 => self.pick(&["record.tag", "record.wide", "record.word"]).to_owned(),
            4 => format!("pun.bytes[{index} % 8]"),
            5 => self.pick(&["pun.whole", "pun.words[1]", "pun.halves[2]", "matrix[1]"]).to_owned(),
            6 | 7 => "*p".to_owned(),
            _ => format!("v{}", self.rng.usize(..TYPES.len())),
        }
    }

    fn value(&mut self) -> String {
        self.expression(2)
    }

    /// Its type is `u64`, and it has no side effect.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.rng.u32(..8) {
                0 => format!("u64({}u)", self.rng.u64(..) >> self.rng.u32(..64)),
                1 => self.pick(&["u64(t.id)", "u64(t.lane())", "u64(t.warp())"]).to_owned(),
                _ => format!("u64({})", self.place()),
            };
        }
        let (ty, shallower) = (self.pick(&TYPES), self.rng.u32(..depth));
        let (a, b) = (self.expression(depth - 1), self.expression(shallower));
        let typed = ["quotient", "modulo", "shift_left", "shift_right", "least", "is_less"];
        let floats =
            ["float_add", "float_multiply", "float_divide", "float_add_ftz", "float_subtract_ftz"];
        match self.rng.u32(..10) {
            0..=3 => format!("u64({ty}({a} {} {b}))", self.pick(&["+", "-", "*", "^", "&", "|"])),
            4..=6 => format!("{}<{ty}>({a}, {b})", self.pick(&typed)),
            7 => format!("({a} & 1 ? {b} : count_bits({a}))"),
            // The masks keep most operands near the denormals.
            _ => {
                let near = self.pick(&["0x80ffffff", "0x80ffffff", "0xbfffffff"]);
                format!("{}({a} & 0x80ffffff, {b} & {near})", self.pick(&floats))
            }
        }
    }

    /// A word that is the same in all the threads of `level`.
    fn uniform(&mut self, level: Level) -> String {
        let index = self.rng.u32(..32);
        match level {
            Level::Thread if self.one_in(3) => format!("(t.id >> {})", self.rng.u32(..5)),
            Level::Thread => format!("u32({})", self.value()),
            Level::Warp if self.one_in(2) => format!("t.global->input[{index} + t.warp()]"),
            Level::Group | Level::Warp => format!("warp_sum({}, {})", mask(level), self.value()),
            Level::Block if self.one_in(4) => format!("count_in_block({} & 1)", self.value()),
            Level::Block => format!("t.global->input[{index}]"),
        }
    }

    /// A level that code at `level` can branch into without a new mask.
    fn narrower(&mut self, level: Level) -> Level {
        match (level, self.rng.u32(..4)) {
            (_, 0) => Level::Thread,
            (Level::Block, 1) => Level::Warp,
            _ => level,
        }
    }

    fn statement(&mut self, level: Level) -> Statement {
        self.budget = self.budget.saturating_sub(1);
        match self.rng.u32(..20) {
            0..=3 => self.control(level),
            4 => self.pointer(),
            5 | 6 => self.lock(),
            7 | 8 => self.call(level),
            9..=14 if level > Level::Thread => self.sync(level),
            _ => simple(format!("{} += {};", self.place(), self.expression(3))),
        }
    }

    fn control(&mut self, outer: Level) -> Statement {
        let level = self.narrower(outer);
        let (word, counter) = (self.uniform(level), format!("i{}", self.loops));
        let is_loop = self.loops < 2 && self.one_in(2);
        self.loops += usize::from(is_loop);
        let hint = self.pick(&["", "_Pragma(\"unroll 1\") "]);
        let head = format!("{hint}for (u32 {counter} = {word} % 4; {counter}; {counter}--)");
        let text = match (is_loop, self.rng.u32(..3)) {
            (true, 0) => format!("{head} @"),
            (true, _) => {
                let (leaves, how) = (self.uniform(level), self.pick(&["break", "continue"]));
                format!("{head} {{ @ if (({leaves} + {counter}) % 3 == 0) {how}; @ }}")
            }
            (false, 0) => format!("if ({word} & 1) @"),
            (false, 1) => format!("if ({word} % 3) @ else @"),
            (false, _) => format!("switch ({word} % 4) {{ case 0: @ case 1: @ break; case 2: @ }}"),
        };
        let statement = self.with_blocks(text, level);
        self.loops -= usize::from(is_loop);
        statement
    }

    fn with_blocks(&mut self, text: String, level: Level) -> Statement {
        Statement { blocks: text.matches('@').map(|_| self.block(level)).collect(), text }
    }

    fn pointer(&mut self) -> Statement {
        let targets = [
            "p",
            "t.spare",
            "&t.shared->cell[t.id]",
            "&t.global->common.cell[t.id]",
            "&array[v2 % 12]",
            "array",
            "&record.word",
        ];
        let ([a, b], choice) = ([(); 2].map(|()| self.pick(&targets)), self.value());
        simple(match self.rng.u32(..4) {
            0 => format!("for (u32 *q = array + {choice} % 12; q >= array; q--) v6 = v6 * 3 + *q;"),
            1 => format!(
                "{{ u32 *q = {choice} & 1 ? {a} : nullptr; v4 += q == array; p = q ? q : {b}; }}"
            ),
            _ => format!("p = {choice} & 1 ? {a} : {b};"),
        })
    }

    fn lock(&mut self) -> Statement {
        let (kind, memory, x) = (self.rng.usize(..LOCKS.len()), self.pick(&MEMORIES), self.value());
        let names =
            format!("*lock = {memory}->lock[{kind}], *sum = &{memory}->sum[{kind}], x = {x}");
        simple(format!("{{ u32 {names}; {} }}", LOCKS[kind]))
    }

    fn call(&mut self, level: Level) -> Statement {
        let allowed: Vec<_> = self.callees.iter().filter(|it| it.1 <= level).cloned().collect();
        let seed = self.value();
        let call = |name: &str, depth: &str| {
            format!("record = {name}(t, {}, {depth}, {seed}, record, p);", mask(level))
        };
        if let Some((name, _)) = self.recursion.take_if(|it| it.1 <= level && self.loops == 0) {
            return simple(format!("if (depth) {}", call(&name, "depth - 1")));
        }
        if allowed.is_empty() || self.loops > 1 {
            return self.lock();
        }
        let [(first, first_level), (second, second_level)] =
            [(); 2].map(|()| allowed[self.rng.usize(..allowed.len())].clone());
        if self.one_in(4) {
            let are_alone = first_level == Level::Thread && second_level == Level::Thread;
            let choice = self.uniform(if are_alone { Level::Thread } else { level });
            let callee = format!("auto *volatile callee = {choice} & 1 ? {first} : {second};");
            return simple(format!("{{ {callee} {} }}", call("callee", "1")));
        }
        simple(call(&first, "2"))
    }

    fn sync(&mut self, level: Level) -> Statement {
        let (mask, memory) = (mask(level), self.pick(&MEMORIES));
        let (to, x, y) = (self.place(), self.value(), self.value());
        let (step, turn) = (self.rng.u32(1..32), self.rng.u32(..2));
        let (before, sync, after) = match self.rng.u32(..12) {
            0 => (String::new(), format!("got = ballot({mask}, x & 1);"), String::new()),
            1 => (String::new(), format!("got = match({mask}, x % 3);"), String::new()),
            2 => (String::new(), format!("got = warp_sum({mask}, x);"), String::new()),
            3 if level >= Level::Warp => {
                (String::new(), format!("got = butterfly(x, {step});"), String::new())
            }
            4 => {
                let cells = format!("{memory}->across_warp");
                let source = format!("t.warp() * 32 + member({mask}, {y})");
                let after = format!("got = {cells}[{source}]; sync_warp({mask});");
                (format!("{cells}[t.id] = x;"), format!("sync_warp({mask});"), after)
            }
            5..=7 if level == Level::Block => {
                let cells = format!("{memory}->across_block");
                let after = format!("got = {cells}[(t.id + {step}) % THREADS]; sync_block();");
                (format!("{cells}[t.id] = x;"), "sync_threads();".to_owned(), after)
            }
            8 if level >= Level::Warp => {
                let z = self.value();
                return simple(format!("multiply_matrices(matrix, {x}, {y}, {z});"));
            }
            // The lanes pass a value on in a fixed order, each waiting for the one before.
            9 if level >= Level::Warp => {
                let [counter, baton] =
                    ["turn", "baton"].map(|name| format!("&{memory}->{name}[{turn}][t.warp()]"));
                return simple(format!(
                    "{{ while (peek({counter}) % 32 != (t.lane() ^ {})); fence(); u32 got = peek({baton}); \
                     add_alone({baton}, got * 2 + {x}); atomic_add({counter}, 1); {to} += u64(got); }}",
                    31 * turn
                ));
            }
            10 => {
                let own =
                    format!("u32 all = ballot({mask}, is_in), own = is_in ? all : {mask} & ~all;");
                let text = format!(
                    "{{ bool is_in = {x} & 1; {own} {{ u32 mask = own; if (is_in) @ else @ }} }}"
                );
                return self.with_blocks(text, Level::Group);
            }
            _ => (
                String::new(),
                format!("got = shuffle({mask}, x, member({mask}, {y}));"),
                String::new(),
            ),
        };
        let paths = self.paths_to(&sync);
        self.with_blocks(
            format!("{{ u32 got = 0, x = {x}; {before} {paths} {after} {to} += u64(got); }}"),
            Level::Thread,
        )
    }

    /// Code in which each thread runs `sync` once.
    fn paths_to(&mut self, sync: &str) -> String {
        let choice = self.uniform(Level::Thread);
        match self.rng.u32(..8) {
            0 | 1 => format!("if ({choice} & 1) {{ @ {sync} }} else {{ x++; {sync} @ }}"),
            2 => format!(
                "_Pragma(\"unroll 1\") for (u32 round = 0, own = {choice} % 3; round < 3; round++) \
                 {{ if (round == own) {sync} @ }}"
            ),
            3 => format!(
                "if ({choice} & 1) in_function<0>([&] {{ {sync} }}); else in_function<1>([&] {{ {sync} }});"
            ),
            _ => sync.to_owned(),
        }
    }
}
