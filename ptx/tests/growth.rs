//! Cost follows size, whatever the input's shape. Ten times the input may take 30 times the time
//! (the quickest of three runs) and 15 times the memory, where quadratic growth would be 100. It
//! takes no more stack.

mod common;

use common::{HEADER, source, translate};
use harness::cost::{Counting, HEAP, keep_freed_memory, thread_time};
use ptx::Program;
use ptx::limits::{LOOP_NESTING, NESTING};

/// Programs call the driver on threads with stacks this small.
const STACK_BYTES: usize = 128 << 10;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Processor time in seconds, and peak memory in bytes.
fn cost(text: String) -> [f64; 2] {
    let compile = || {
        let program = Program::new(vec![source("shape", text)]).unwrap();
        for result in translate(&program, "gfx1100", "") {
            result.unwrap_or_else(|error| panic!("{error}"));
        }
    };
    let measure = || [thread_time(compile).1.as_secs_f64(), HEAP.get().peak as f64];
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(measure).unwrap().join().unwrap()
}

/// A module from a template whose sections are between `~`. Odd sections are repeated, with `#` for
/// the number of the repeat, `^` for the one before, and `?` counting down. `§` is the count.
fn module(template: &str, count: usize) -> String {
    let repeat = |section: &str, n: usize| {
        let numbers = [('#', n + 1), ('^', n), ('?', count - n)];
        numbers
            .iter()
            .fold(section.to_owned(), |text, (mark, n)| text.replace(*mark, &n.to_string()))
    };
    let sections = template.split('~').enumerate().map(|(index, section)| match index % 2 {
        0 => section.to_owned(),
        _ => (0..count).map(|n| repeat(section, n) + "\n").collect(),
    });
    let kernel = ".entry k(.param .u64 p) { .reg .b64 a; .reg .b32 r<1000000>; .reg .pred q; \
                  ld.param.u64 a, [p]; ld.u32 r0, [a]; setp.eq.u32 q, r0, 0;";
    HEADER.to_owned()
        + &String::from_iter(sections).replace("KERNEL", kernel).replace('§', &count.to_string())
}

const SHAPES: &[(&str, &str)] = &[
    ("straight code", "KERNEL ~add.u64 a, a, 4; ld.u32 r#, [a]; st.u32 [a], r^;~ }"),
    ("guards", "KERNEL ~@q ld.u32 r#, [a]; @!q st.u32 [a], r#;~ }"),
    (
        "early exits",
        "KERNEL ~@q ld.u32 r#, [a]; setp.eq.u32 q, r#, r0; @q bra end; add.u64 a, a, 4;~ end: st.u32 [a], r0; }",
    ),
    (
        "loops",
        "KERNEL ~L#: ld.u32 r0, [a]; setp.eq.u32 q, r0, #; @!q add.u64 a, a, 4; @q bra L#;~ }",
    ),
    (
        "loops in a loop",
        "KERNEL top: ~L#: ld.u32 r#, [a]; setp.eq.u32 q, r#, 0; @q bra L#;~ @q bra top; }",
    ),
    (
        "many ways round a loop",
        "KERNEL top: ~ld.u32 r#, [a]; @q add.u32 r#, r#, 1; setp.eq.u32 q, r#, 0; @q bra top;~ }",
    ),
    (
        "a shift register",
        "KERNEL .reg .b64 s<1000000>; mov.b64 s§, a; top: ~mov.b64 s^, s#;~ st.u32 [s0], r0; @q bra top; }",
    ),
    (
        "nested conditions",
        "KERNEL ~ld.u32 r#, [a]; setp.eq.u32 q, r#, 0; @q bra L#;~ ~L?: st.u32 [a], r0;~ }",
    ),
    (
        "a switch",
        "KERNEL t: .branchtargets ~L#,~ end; brx.idx r0, t; ~L#: add.u64 a, a, #; bra end;~ end: st.u32 [a], r0; }",
    ),
    (
        "spin loops",
        "KERNEL ~L#: ld.volatile.u32 r#, [a]; setp.eq.u32 q, r#, 0; @q bra L#; bar.sync 0;~ }",
    ),
    (
        "locks",
        "KERNEL ~L#: atom.cas.b32 r#, [a], 0, 1; setp.ne.u32 q, r#, 0; @q bra L#; st.u32 [a], 0;~ }",
    ),
    ("shuffles", "KERNEL ~shfl.sync.bfly.b32 r#, r^, 1, 31, -1;~ st.u32 [a], r§; }"),
    (
        "split votes",
        "KERNEL mov.u32 r0, %laneid; ~setp.eq.u32 q, r0, #; @q bra A#; vote.sync.ballot.b32 r#, q, -1; bra B#; A#: vote.sync.ballot.b32 r#, q, -1; B#: st.u32 [a], r#;~ }",
    ),
    (
        "matrix products",
        "KERNEL .reg .f32 d<4>; ~ld.u32 r#, [a]; mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {d0,d1,d2,d3}, {r#,r#,r#,r#}, {r^,r^}, {d0,d1,d2,d3};~ st.f32 [a], d0; }",
    ),
    (
        "local arrays",
        "KERNEL .reg .b64 b; ~{ .local .b32 v[4]; mov.b64 b, v; add.u64 b, b, a; st.local.u32 [b], r0; }~ }",
    ),
    (
        "a chain of calls",
        ".func f0() { .reg .b32 v; ld.volatile.u32 v, [0]; } ~.func f#() { call f^; }~ KERNEL ~call f^;~ }",
    ),
    (
        "calls through a table",
        "~.func f#() { }~ .global .u64 t[] = { ~f#,~ 0 }; KERNEL call a, (), t; }",
    ),
    ("variables", "~.global .u32 v# = #;~ KERNEL ~ld.global.u32 r0, [v#]; st.u32 [a], r0;~ }"),
    ("constants", "~.const .u8 v#;~ KERNEL ~ld.const.u8 r0, [v#]; st.u32 [a], r0;~ }"),
    ("an initialiser", ".global .u32 v[] = { ~#, 1, 2, 3, 4, 5, 6, 7,~ 0 }; KERNEL }"),
    ("kernels", "~.global .u32 v#; .entry k#() { st.global.u32 [v#], 1; }~"),
];

#[test]
fn cost_follows_size() {
    const COUNT: usize = 1500;
    keep_freed_memory();
    let least_time = |template, count| {
        let costs = [(); 3].map(|()| cost(module(template, count)));
        costs.into_iter().reduce(|a, b| if a[0] < b[0] { a } else { b }).unwrap()
    };
    let mut faults = Vec::<&str>::new();
    for (name, template) in SHAPES {
        let [small, large] = [COUNT, 10 * COUNT].map(|count| least_time(template, count));
        let [time, memory] = [0, 1].map(|index| large[index] / small[index]);
        println!("{name}: {time:.1} times the time, {memory:.1} times the memory");
        // Time also grows as the processor's caches fill.
        faults.extend((time > 30.0 || memory > 15.0).then_some(name));
    }
    assert!(faults.is_empty(), "{faults:?}");
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    for (open, levels) in [("(", 1), ("1|1^1&1==1<1<<1+1*(", 8)] {
        let sum = open.repeat(NESTING / levels - 1) + "1" + &")".repeat(NESTING / levels - 1);
        cost(module("KERNEL st.u32 [a], SUM; }", 0).replace("SUM", &sum));
    }
    let loops = "KERNEL ~L#: ld.volatile.u32 r#, [a];~ ~setp.eq.u32 q, r?, 0; @q bra L?;~ }";
    cost(module(loops, LOOP_NESTING as usize));
}
