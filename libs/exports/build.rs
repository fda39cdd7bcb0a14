//! Gives each library NVIDIA's soname and symbol versions.

use std::path::PathBuf;
use std::{env, fs};

use host::catalog::LIBRARIES;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(versioned)");
    println!("cargo::rerun-if-changed=symbols.rs");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "linux") {
        return;
    }
    let [folder, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"]
        .map(|name| PathBuf::from(env::var_os(name).expect("Cargo runs this")));
    let library = LIBRARIES.iter().find(|library| folder.ends_with(library.name));
    let library = library.expect("the catalog has a row for each folder");
    // The library stays mapped after dlclose, because graphs hold its callbacks.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{},-z,nodelete", library.soname());
    if library.versioned {
        let list = fs::read_to_string("symbols.rs").expect("each folder has a list");
        let names = list.lines().filter_map(|line| line.strip_suffix(',')?.split(':').next());
        let globals: String = names.map(|name| format!("{name};\n")).collect();
        let script = out.join("versions.map");
        fs::write(&script, format!("{} {{ global:\n{globals}}};\n", library.soname()))
            .expect("OUT_DIR is writable");
        println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", script.display());
        println!("cargo::rustc-cfg=versioned");
    }
}
