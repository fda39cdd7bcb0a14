//! Builds kernels with comgr and hiprtc, and runs them on a GPU of their own.

use std::sync::LazyLock;
use std::time::Duration;
use vgpu_core::memory::Location;
use vgpu_core::{Cause, Chip, CodeObject, Fault, Gpu, Launch, Settings, Statistics, Violation};
use vgpu_isa::Generation;

/// The chip of the tests that name none.
pub const TARGET: &str = Chip::DEFAULT.name;

/// The chip of the tests that suit any, but take too long to run on each.
pub static CHOSEN: LazyLock<&Chip> =
    LazyLock::new(|| std::env::var("ZLUDA_VGPU_ARCH").map_or(Chip::DEFAULT, |name| chip(&name)));

pub fn chip(name: &str) -> &'static Chip {
    Chip::named(name).expect(name)
}

static ROCM: LazyLock<host::rocm::Rocm> = LazyLock::new(|| host::rocm::Rocm::find().unwrap());
pub static COMGR: LazyLock<comgr::Comgr> =
    LazyLock::new(|| comgr::Comgr::load(&ROCM.comgr).unwrap());

pub fn compile(chip: &Chip, source: &str, options: &[&str]) -> Vec<u8> {
    let hiprtc = comgr::Hiprtc::load(ROCM.hiprtc.as_ref().expect("ROCm has no hiprtc")).unwrap();
    hiprtc.compile(source, chip.name, options).unwrap_or_else(|error| panic!("{error}"))
}

/// Builds C++ with the host's compiler.
pub fn compile_for_host(source: &str, options: &[&str]) -> libloading::Library {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("host.cpp"), folder.path().join("host.so"));
    std::fs::write(&input, source).unwrap();
    let mut compiler = std::process::Command::new("c++");
    compiler
        .args(["-std=c++17", "-shared", "-fPIC"])
        .args(options)
        .arg("-o")
        .args([&output, &input]);
    assert!(compiler.status().unwrap().success());
    // SAFETY: our sources have no initialisers.
    unsafe { libloading::Library::new(output).unwrap() }
}

pub fn assemble(body: &str) -> Vec<u8> {
    assemble_for(Chip::DEFAULT, body)
}

/// A kernel named `test`, with 40 vector registers and 1 KiB of LDS. It has 64 bytes of scratch if
/// the chip needs no code to set that up.
///
/// `body` starts with its first argument in `s[2:3]` and its second in `s[4:5]`, the workgroup's
/// number in `s6`, the work-item's in `v0`, and four times that in `v31`. Instructions may be
/// separated by `;`.
pub fn assemble_for(chip: &Chip, body: &str) -> Vec<u8> {
    let body = body.replace(';', "\n");
    let group = if chip.generation == Generation::Gfx12 { "ttmp9" } else { "s2" };
    let directives: String = [
        (chip.lanes() == 32, "wavefront_size32 1"),
        (chip.has_accumulators, "accum_offset 40"),
        (chip.has_architected_scratch(), "private_segment_fixed_size 64"),
        (chip.has_architected_scratch(), "enable_private_segment 1"),
        (true, if chip.has_accumulators { "next_free_vgpr 80" } else { "next_free_vgpr 40" }),
    ]
    .map(|(applies, text)| if applies { format!(".amdhsa_{text}\n") } else { String::new() })
    .concat();
    let text = format!(
        ".text\n.globl test\n.p2align 8\n.type test,@function\ntest:
        s_mov_b32 s6, {group}
        s_load_dwordx2 s[2:3], s[0:1], 0
        s_load_dwordx2 s[4:5], s[0:1], 8
        v_lshlrev_b32 v31, 2, v0
        s_waitcnt lgkmcnt(0)
        {body}
        s_endpgm
        .size test, . - test
        .rodata\n.p2align 6\n.amdhsa_kernel test
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_sgpr 96
        .amdhsa_group_segment_fixed_size 1024
        .amdhsa_float_denorm_mode_32 3
        {directives}
        .end_amdhsa_kernel"
    );
    COMGR.assemble(&text, chip.name).unwrap_or_else(|error| panic!("{body}\n{error}"))
}

pub fn lenient() -> Settings {
    Settings { timeout: Some(Duration::from_secs(60)), ..Settings::default() }
}

pub fn strict() -> Settings {
    Settings { strict: true, ..lenient() }
}

pub fn strict_on(name: &str) -> Settings {
    Settings { chip: chip(name), ..strict() }
}

/// Before ROCm 6.4, the compiler leaves out waits that gfx12 needs, and strict mode finds that.
pub fn compiler_suits(chip: &Chip) -> bool {
    chip.generation != Generation::Gfx12 || COMGR.version() >= (3, 0)
}

pub struct Machine {
    pub gpu: Gpu,
    pub object: CodeObject,
}

impl Machine {
    pub fn new(settings: Settings, code: &[u8]) -> Self {
        let gpu = Gpu::new(settings);
        Self { object: CodeObject::load(&gpu, 0, code, |_| None).unwrap(), gpu }
    }

    /// Copies `words` to new device memory.
    pub fn upload(&self, words: &[u32]) -> u64 {
        let address =
            self.gpu.memory().allocate(4 * words.len() as u64, Location::Device(0)).unwrap().start;
        self.gpu
            .memory()
            .write(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
            .unwrap();
        address
    }

    pub fn download(&self, address: u64, count: usize) -> Vec<u32> {
        let mut bytes = vec![0; 4 * count];
        self.gpu.memory().read(address, &mut bytes).unwrap();
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    pub fn launch(&self, name: &str, groups: u32, items: u16, arguments: &[u64]) -> Launch {
        let kernel = self
            .object
            .symbol(&format!("{name}.kd"))
            .and_then(|symbol| symbol.kernel.clone())
            .expect(name);
        let mut words = split(arguments);
        words.resize(128, 0);
        Launch::new(kernel, [groups * u32::from(items), 1, 1], [items, 1, 1], self.upload(&words))
    }

    pub fn run(
        &self,
        name: &str,
        groups: u32,
        items: u16,
        arguments: &[u64],
    ) -> Result<Statistics, Box<Fault>> {
        self.gpu.run(self.launch(name, groups, items, arguments))
    }
}

/// Runs one wave with a page of device memory in `s[2:3]` and one of host memory in `s[4:5]`.
/// Returns the first.
pub fn run(settings: Settings, body: &str) -> Result<Vec<u32>, Box<Fault>> {
    let machine = Machine::new(settings, &assemble_for(settings.chip, body));
    let (device, host) =
        (machine.upload(&[0; 1024]), machine.gpu.memory().allocate(4096, Location::Host).unwrap());
    let lanes = settings.chip.lanes();
    let outcome = machine.run("test", 1, lanes as u16, &[device, host.start]);
    outcome.map(|_| machine.download(device, lanes as usize))
}

/// The faulty and the corrected form of a kernel that marks its flaw as `<faulty / corrected>`.
pub fn variants(body: &str) -> [String; 2] {
    let (before, rest) = body.split_once('<').unwrap();
    let (choice, after) = rest.split_once('>').unwrap();
    let (faulty, corrected) = choice.split_once('/').unwrap();
    [faulty, corrected].map(|middle| format!("{before}{middle}{after}"))
}

/// Checks that the faulty one of the [`variants`] stops at its last instruction, and the other runs.
#[track_caller]
pub fn trips_on(chip: &str, body: &str, expected: impl Into<Cause>) {
    let ([faulty, corrected], expected) = (variants(body), expected.into());
    let fault = run(strict_on(chip), &faulty).expect_err(&faulty);
    // Addresses differ from run to run.
    let unplaced = |cause: &Cause| match cause {
        Cause::Unmapped(address) => Cause::Unmapped(address % 4096),
        Cause::Strict(Violation::AtomicOnHost(address)) => {
            Violation::AtomicOnHost(address % 4096).into()
        }
        other => other.clone(),
    };
    assert_eq!(unplaced(&fault.cause), expected);
    let last = faulty.rsplit([';', '\n']).next().unwrap().split_whitespace().next().unwrap();
    assert!(fault.instruction.starts_with(last), "{fault}");
    run(strict_on(chip), &corrected).unwrap();
    if matches!(expected, Cause::Strict(_)) {
        run(Settings { strict: false, ..strict_on(chip) }, &faulty).unwrap();
    }
}

/// Workgroup 0 reads a word, lets workgroup 1 change it, waits for that, and reads it again.
pub fn reread(chip: &str, load: &str, between: &str) -> u32 {
    let settings = strict_on(chip);
    let coherent = match settings.chip.generation {
        Generation::Gfx9 | Generation::Gfx90a | Generation::Gfx11 => "glc",
        Generation::Gfx942 => "sc1",
        Generation::Gfx10_1 | Generation::Gfx10_3 => "glc dlc",
        Generation::Gfx12 => "scope:SCOPE_DEV",
    };
    let vcc = if settings.chip.lanes() == 64 { "vcc" } else { "vcc_lo" };
    let wait = |label, offset| {
        format!(
            "{label}: global_load_dword v3, v0, s[2:3] offset:{offset} {coherent}; s_waitcnt 0; v_cmp_eq_u32 {vcc}, 0, v3; s_cbranch_vccnz {label}"
        )
    };
    let body = format!(
        "s_mov_b32 s8, 0; v_mov_b32 v1, 0; v_mov_b32 v2, 1; s_cmp_eq_u32 s6, 0; s_cbranch_scc0 writer
        {load}; s_waitcnt 0; global_store_dword v0, v2, s[2:3] offset:256; {}
        {between}; {load}; s_waitcnt 0; v_or_b32 v1, s8, v1; global_store_dword v0, v1, s[4:5]; s_endpgm
        writer: {}; global_store_dword v0, v2, s[2:3]; global_store_dword v0, v2, s[2:3] offset:512",
        wait("changed", 512),
        wait("read", 256)
    );
    let machine = Machine::new(settings, &assemble_for(settings.chip, &body));
    let (shared, result) = (machine.upload(&[0; 256]), machine.upload(&[9]));
    machine.run("test", 2, 1, &[shared, result]).unwrap();
    machine.download(result, 1)[0]
}

pub fn split(values: &[u64]) -> Vec<u32> {
    values.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]).collect()
}

pub fn join(words: &[u32]) -> Vec<u64> {
    words.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32).collect()
}

/// Triples of bits that make trouble as floats and integers of `bits` bits: edges, their
/// neighbours, numbers of moderate size, and noise.
pub fn operands(bits: u32, count: usize) -> Vec<u64> {
    let fraction = [10, 23, 52][bits.ilog2() as usize - 4];
    let (sign, unit) = (1u64 << (bits - 1), 1u64 << fraction);
    let (infinity, one) = (sign - unit, sign / 2 - unit);
    let edges = [
        0,
        1,
        3,
        unit / 2,
        unit,
        2 * unit,
        one - unit,
        one,
        one + unit / 2,
        one + unit,
        infinity - 2 * unit,
        infinity - unit,
        infinity,
        infinity + unit / 2,
        sign,
    ];
    let mut random = vgpu_core::Random(bits.into());
    let mut operand = || {
        let noise = random.bits();
        let magnitude = match random.below(8) {
            0 | 1 => edges[random.below(edges.len())],
            2 => edges[random.below(edges.len())].wrapping_sub(1),
            3 => noise >> random.below(64),
            4 => (one + random.below(14) as u64 * unit) | noise & (unit - unit / 16),
            5 | 6 => one - 5 * unit + noise % (12 * unit),
            _ => noise,
        };
        (magnitude ^ random.bits() & sign) & (u64::MAX >> (64 - bits))
    };
    (0..3 * count).map(|_| operand()).collect()
}
