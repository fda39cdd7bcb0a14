//! Fatbins that NVIDIA's tools wrote.

use std::fs;

use fatbin::{Compression, Error, Fatbin, Kind};
use harness::{Build, Toolkit};

/// Made by `fatbinary --concat` of CUDA 13.5, from one empty kernel for three architectures.
const GROUP: &[u8] = include_bytes!("data/group.fatbin");

const MIXED: [&str; 4] = [
    "-gencode=arch=compute_90a,code=compute_90a",
    "-gencode=arch=compute_75,code=[compute_75,sm_75]",
    "-gencode=arch=compute_80,code=compute_80",
    "-gencode=arch=compute_89,code=compute_89",
];

fn build(toolkit: Toolkit, flags: &[&str], phase: &str) -> Vec<u8> {
    let build = Build::new(harness::source("jit/fatbin/tests/data/fill.cu"), toolkit);
    fs::read(build.with(flags).phase(phase)).unwrap()
}

/// The chosen entry's name, checked against the `.target` in its text.
fn chosen(fatbin: &Fatbin, capability: u32) -> String {
    let [entry] = fatbin.select_ptx(capability)[..] else { panic!("not one entry") };
    let text = String::from_utf8(entry.contents().unwrap()).unwrap();
    assert!(text.contains(&format!(".target sm_{}\n", entry.architecture)), "{text}");
    assert!(text.trim_end_matches(['\0', '\n']).ends_with('}'), "{text}");
    entry.to_string()
}

#[test]
fn every_compression_gives_the_same_ptx() {
    for toolkit in Toolkit::ALL {
        let modes =
            [("none", Compression::None), ("speed", Compression::Lz4), ("size", Compression::Zstd)];
        let texts = modes.map(|(mode, compression)| {
            let bytes = build(toolkit, &[MIXED[2], &format!("--compress-mode={mode}")], "fatbin");
            let fatbin = Fatbin::parse(&bytes).unwrap();
            assert_eq!(chosen(&fatbin, 86), "compute_80");
            assert_eq!(fatbin.entries[0].payload.compression(), compression);
            String::from_utf8(fatbin.entries[0].contents().unwrap()).unwrap().replace('\0', "")
        });
        assert!(texts.iter().all(|text| *text == texts[0] && text.contains(".entry fill(")));
    }
}

#[test]
fn the_highest_ptx_not_above_the_device_is_chosen() {
    let bytes = build(Toolkit::Cuda12, &MIXED, "fatbin");
    let fatbin = Fatbin::parse(&bytes).unwrap();
    for (capability, expected) in [(86, "80"), (89, "89"), (75, "75"), (61, "75"), (120, "90a")] {
        assert_eq!(chosen(&fatbin, capability), format!("compute_{expected}"));
    }
}

#[test]
fn a_group_is_read_as_its_members() {
    let fatbin = Fatbin::parse(GROUP).unwrap();
    assert_eq!(
        [75, 86, 90].map(|at| chosen(&fatbin, at)),
        ["compute_75", "compute_80", "compute_90a"]
    );
    assert!(fatbin.entries.iter().all(|entry| entry.name == "source.cu" && entry.is_relocatable()));
}

#[test]
fn cubins_name_their_architecture() {
    for (toolkit, number) in [(Toolkit::Cuda12, 80), (Toolkit::Cuda12, 120), (Toolkit::Cuda13, 80)]
    {
        let cubin = build(toolkit, &[&format!("-arch=sm_{number}")], "cubin");
        assert_eq!(fatbin::cubin_architecture(&cubin).unwrap().number, number);
        assert_eq!(fatbin::elf_size(&cubin[..fatbin::ELF_HEADER_SIZE]), Some(cubin.len()));
    }
}

#[test]
fn fatbins_are_found_in_host_files() {
    for (flags, relocatable) in [(&MIXED[1..2], false), (&[MIXED[1], "-rdc=true"], true)] {
        let object = build(Toolkit::Cuda13, flags, "c");
        assert_eq!(fatbin::cubin_architecture(&object), None);
        let [(_, Ok(fatbin))] = &fatbin::scan(&object).collect::<Vec<_>>()[..] else {
            panic!("not one fatbin")
        };
        assert!(fatbin.entries.iter().any(|entry| entry.kind == Kind::Cubin));
        assert_eq!(fatbin.select_ptx(86)[0].is_relocatable(), relocatable);
    }
}

#[test]
fn packed_modules_all_come_back() {
    let modules = [("a.ptx", &b"12345678"[..]), ("", b"second")];
    let bytes = fatbin::pack(50, modules);
    let fatbin = Fatbin::parse(&bytes).unwrap();
    let entries = fatbin.select_ptx(86);
    assert_eq!(entries.len(), modules.len());
    for (entry, (name, text)) in entries.iter().zip(modules) {
        assert_eq!(entry.name, name);
        assert!(entry.contents().unwrap().starts_with(&[text, b"\0"].concat()));
    }
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let read = |bytes: &[u8]| -> Result<(), Error> {
        Fatbin::parse(bytes)?.entries.iter().try_for_each(|entry| entry.contents().map(drop))
    };
    for whole in [GROUP, &build(Toolkit::Cuda12, &MIXED[2..], "fatbin")] {
        let mut refused = 0;
        for at in 0..whole.len() {
            assert!(read(&whole[..at]).is_err());
            for byte in [0, 1, 0x7f, 0xff] {
                let mut damaged = whole.to_vec();
                damaged[at] = byte;
                refused += usize::from(read(&damaged).is_err());
            }
        }
        assert!(refused > 100, "only {refused} were refused");
    }
}
