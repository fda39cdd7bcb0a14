//! The parser against the rules of the PTX manual.

use ptx_parser::{
    Body, Constant, Error, Instruction, Label, Linkage, Module, OperandKind, Space, Type, limits,
};

const HEADER: &str = ".version 8.0\n.target sm_90a, debug\n.address_size 64\n";

fn kernel(body: &str) -> String {
    format!("{HEADER}.entry k(.param .u64 p) {{ {body} }}")
}

fn parse_body(text: &str) -> Result<Body<'_>, Error> {
    Body::parse(text, &Module::parse(text)?.functions[0])
}

fn kinds(body: &Body, instruction: &Instruction) -> Vec<OperandKind> {
    body.operands(instruction.operands).iter().map(|operand| operand.kind).collect()
}

/// The operands of each instruction.
fn operands(body: &str) -> Vec<Vec<OperandKind>> {
    let text = kernel(body);
    let body = parse_body(&text).unwrap();
    body.instructions().map(|instruction| kinds(&body, instruction)).collect()
}

#[test]
fn the_index_steps_over_bodies_unread() {
    let text = format!(
        "{HEADER}.visible .entry a(.param .u64 .ptr .global .align 1 p, .param .align 16 .b8 s[24])
         .maxntid 128, 2 .minnctapersm 1 {{ not PTX // }}\n /* }} */ \"}}\" {{ }} }}
         .extern .func (.param .b32 r) f(.param .b64 x);
         .section .debug_info {{ .b8 1 }}"
    );
    let module = Module::parse(&text).unwrap();
    assert_eq!((module.version, module.target), ((8, 0), 90));
    let [a, f] = &module.functions[..] else { panic!("{module:?}") };
    assert_eq!(
        (a.name.of(&text), a.linkage, a.max_threads),
        ("a", Linkage::Visible, Some([128, 2, 1]))
    );
    let layout: Vec<_> = a.signature.parameters.iter().map(|p| (p.size, p.align)).collect();
    assert_eq!(layout, [(8, 8), (24, 16)]);
    assert!(Body::parse(&text, a).is_err());
    assert_eq!((f.is_kernel, f.body, f.signature.results.len()), (false, None, 1));
}

#[test]
fn initialisers_become_bytes_and_addresses() {
    let text = format!(
        "{HEADER}.const .u16 rows[3][2] = {{ {{1}}, {{2, 3}} }};
         .global .f32 open[] = {{ 1.0, 0fBF800000 }};
         .global .u64 pointer = generic(rows) + 4;
         .global .u8 packed[2] = {{ 0xFF00(0x1234), 0xFF0000(open) }};"
    );
    let variables = Module::parse(&text).unwrap().variables;
    let initial = |index: usize| variables[index].initializer.as_deref().unwrap();
    assert_eq!((variables[0].space, variables[0].size), (Space::Const, 12));
    assert_eq!(initial(0).bytes, [1, 0, 2, 0, 3, 0]);
    assert_eq!(variables[1].size, 8);
    assert_eq!(initial(1).bytes, [1f32.to_le_bytes(), (-1f32).to_le_bytes()].concat());
    let address = |index| {
        let found = initial(index).addresses[0];
        (found.offset, found.size, found.shift, found.symbol.of(&text), found.addend)
    };
    assert_eq!(address(2), (0, 8, 0, "rows", 4));
    assert_eq!((initial(3).bytes[0], address(3)), (0x12, (1, 1, 16, "open", 0)));
}

#[test]
fn constant_expressions_follow_c() {
    use Constant::*;
    for (text, value) in [
        ("1 + 2 * 3 << 1", Signed(14)),
        ("-7 / 2", Signed(-3)),
        ("-1 < 1U", Signed(0)),
        ("(.s64)~0 >> 4", Signed(-1)),
        ("0x10 | 0b11 | 010", Signed(27)),
        ("18446744073709551615", Unsigned(u64::MAX)),
        ("WARP_SZ > 16 ? 1 : 2", Signed(1)),
        ("1.5e+1 * 2.0", Double(30.0)),
        ("-0f7FC00001", Single(0xffc0_0001)),
        ("0d3FF0000000000000", Double(1.0)),
    ] {
        assert_eq!(operands(&format!("op {text};"))[0], [OperandKind::Constant(value)], "{text}");
    }
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let text = kernel(
        ".reg .b32 %r<2>; L: op %r1, L;
         { .reg .f32 %r1; op %r1, L; L: }
         { op %r1, L; } op %r2, %tid.x;",
    );
    let body = parse_body(&text).unwrap();
    let uses: Vec<_> = body.instructions().map(|instruction| kinds(&body, instruction)).collect();
    let meaning = |operands: &[OperandKind]| match operands {
        [OperandKind::Register(register), OperandKind::Symbol(label, 0)] => {
            (body.registers[register.index()], body.symbols[label.index()].label.unwrap().0)
        }
        other => panic!("{other:?}"),
    };
    let meanings: Vec<_> = uses[..3].iter().map(|operands| meaning(operands)).collect();
    assert_eq!(meanings, [(Type::B32, 0), (Type::F32, 1), (Type::B32, 0)]);
    let outer: Vec<_> = body.symbols.iter().filter(|s| s.label.is_none()).map(|s| s.name).collect();
    assert_eq!(outer, ["%r2", "%tid.x"]);
}

#[test]
fn mnemonics_split_into_types_and_modifiers() {
    let text = kernel("T: .branchtargets A; A: ld.shared::cta .v2.f32 _, [p+-4]; cvt.u8.s32 _;");
    let body = parse_body(&text).unwrap();
    let [ld, cvt] = &body.mnemonics[..] else { panic!("{body:?}") };
    assert_eq!((ld.opcode, &ld.modifiers[..]), ("ld", &["shared::cta", "v2"][..]));
    assert_eq!((&ld.types[..], &cvt.types[..]), (&[Type::F32][..], &[Type::U8, Type::S32][..]));
    assert!(matches!(body.labels[..], [Label::Targets(_), Label::Code]));
}

#[test]
fn registers_cost_nothing_until_used() {
    let text = kernel(".reg .b32 %r<2000000000>; op %r1999999999, %r7, %r1999999999;");
    assert_eq!(parse_body(&text).unwrap().registers.len(), 2);
}

#[test]
fn files_read_the_same_however_they_are_saved() {
    let clean = kernel("\n.reg .b32 a; // é\nadd.s32 a, a, 1;\n");
    let saved = format!("\u{feff}{}\0\0", clean.replace('\n', "\r\n").replace(' ', "\t"));
    let shape = |text: &str| {
        let body = parse_body(text).unwrap();
        format!("{:?}", (&body.mnemonics, kinds(&body, body.instructions().next().unwrap())))
    };
    assert_eq!(shape(&saved), shape(&clean));
}

#[test]
fn what_is_past_the_limits_is_refused() {
    let deep = 100 * limits::NESTING;
    for (text, reason) in [
        (kernel(&("{".repeat(deep) + &"}".repeat(deep))), "nested"),
        (kernel(&format!("op {}1;", "(-".repeat(deep))), "nested"),
        (kernel(&format!("op {}1;", "[".repeat(deep))), "nested"),
        (kernel(&format!("op {}1;", "1?1:".repeat(deep))), "nested"),
        (kernel(".local .b8 v<2000000000>;"), "at most"),
        (kernel(".local .b64 v[4000000000][4000000000];"), "larger than"),
        (kernel("op 1/0;"), "no value"),
        (kernel("/* op;"), "not closed"),
    ] {
        let message = parse_body(&text).unwrap_err().message;
        assert!(message.contains(reason), "{message}");
    }
}
