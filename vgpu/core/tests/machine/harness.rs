//! Builds kernels with comgr and hiprtc, and runs them on a GPU of their own.

use std::sync::LazyLock;
use std::time::Duration;
use vgpu_core::memory::Location;
use vgpu_core::{CodeObject, Fault, Gpu, Launch, Settings, Statistics};

pub const TARGET: &str = "gfx1100";

static ROCM: LazyLock<host::rocm::Rocm> = LazyLock::new(|| host::rocm::Rocm::find().unwrap());
pub static COMGR: LazyLock<comgr::Comgr> =
    LazyLock::new(|| comgr::Comgr::load(&ROCM.comgr).unwrap());

pub fn compile(source: &str, options: &[&str]) -> Vec<u8> {
    let hiprtc = comgr::Hiprtc::load(ROCM.hiprtc.as_ref().expect("ROCm has no hiprtc")).unwrap();
    hiprtc.compile(source, TARGET, options).unwrap_or_else(|error| panic!("{error}"))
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

/// A kernel named `test`, with 40 vector registers, 1 KiB of LDS and 64 bytes of scratch.
///
/// `body` starts with its first argument in `s[2:3]` and its second in `s[4:5]`, the workgroup's
/// number in `s6`, the work-item's in `v0`, and four times that in `v31`. Instructions may be
/// separated by `;`.
pub fn assemble(body: &str) -> Vec<u8> {
    let body = body.replace(';', "\n");
    let text = format!(
        ".text\n.globl test\n.p2align 8\n.type test,@function\ntest:
        s_mov_b32 s6, s2
        s_load_b64 s[2:3], s[0:1], 0
        s_load_b64 s[4:5], s[0:1], 8
        v_lshlrev_b32 v31, 2, v0
        s_waitcnt lgkmcnt(0)
        {body}
        s_endpgm
        .size test, . - test
        .rodata\n.p2align 6\n.amdhsa_kernel test
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_wavefront_size32 1
        .amdhsa_next_free_vgpr 40
        .amdhsa_next_free_sgpr 100
        .amdhsa_group_segment_fixed_size 1024
        .amdhsa_private_segment_fixed_size 64
        .amdhsa_enable_private_segment 1
        .amdhsa_float_denorm_mode_32 3
        .end_amdhsa_kernel"
    );
    COMGR.assemble(&text, TARGET).unwrap_or_else(|error| panic!("{body}\n{error}"))
}

pub fn lenient() -> Settings {
    Settings { timeout: Some(Duration::from_secs(60)), ..Settings::default() }
}

pub fn strict() -> Settings {
    Settings { strict: true, ..lenient() }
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
