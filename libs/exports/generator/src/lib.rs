//! The build script of every folder in libs/exports.
//!
//! It reads the folder's generated list of [`symbols`] and the library's hand-written
//! [`bindings`], and writes a C function for each symbol. The function converts each argument with
//! `library_common::Argument`, so a Rust function that disagrees with NVIDIA's header does not compile.

pub mod bindings;
pub mod symbols;

use std::path::{Path, PathBuf};
use std::{env, fs};

use bindings::{Action, Bindings};
use host::catalog::{LIBRARIES, Library};
use symbols::Symbol;

fn read(path: &Path) -> String {
    println!("cargo::rerun-if-changed={}", path.display());
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn build() {
    let [folder, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"]
        .map(|name| PathBuf::from(env::var_os(name).expect("Cargo runs this")));
    let library = LIBRARIES.iter().find(|library| folder.ends_with(library.name));
    let library = library.expect("library_names has a row for each folder");
    let list = read(&folder.join("symbols.txt"));
    let symbols: Vec<_> = symbols::parse(&list).collect();
    let table = read(&folder.join(format!("../../{}.bindings", library.bindings)));

    let linux = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    let versioned = linux && library.versioned;
    let mut source = exports(library, &symbols, &Bindings::parse(&table), versioned);
    if linux {
        // The library stays mapped after dlclose, because graphs hold its callbacks.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{},-z,nodelete", library.soname());
    }
    if versioned {
        source += &attach_versions(library, &symbols, &out.join("versions.map"));
    }
    fs::write(out.join("exports.rs"), source).expect("OUT_DIR is writable");
}

/// rustc gives no version to what it exports. It does not see symbols made in assembly, so those
/// are left to a second version script, which LLD accepts.
fn attach_versions(library: &Library, symbols: &[Symbol], script: &Path) -> String {
    let names = || symbols.iter().map(|symbol| symbol.name);
    let globals: String = names().map(|name| format!("{name};\n")).collect();
    fs::write(script, format!("{} {{ global:\n{globals}}};\n", library.soname()))
        .expect("OUT_DIR is writable");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", script.display());
    let jump = |name| format!("\".globl {name}; .type {name}, @function; {name}: jmp {{}}\",\n");
    let jumps: String = names().map(jump).collect();
    let targets: String = names().map(|name| format!("sym {name},\n")).collect();
    format!("std::arch::global_asm!(\n{jumps}{targets});\n")
}

fn exports(library: &Library, symbols: &[Symbol], bindings: &Bindings, versioned: bool) -> String {
    let module = library.bindings.rsplit('/').next().unwrap_or_default();
    let (mut rows, mut functions) = (String::new(), String::new());
    for (index, symbol) in symbols.iter().enumerate() {
        let action = bindings.action(symbol);
        let twin = symbol.twin.filter(|_| matches!(action, Action::Forward(_)));
        let twin = twin.map_or("None".to_owned(), |twin| {
            format!("Some(Twin {{ name: {twin:?}, parameters: &{:?} }})", symbol.parameters)
        });
        let support = match &action {
            Action::Call { needs_backend: false, .. } | Action::Forward(Some(_)) => "Works".into(),
            Action::Call { .. } | Action::Forward(None) => "NeedsBackend".into(),
            Action::Refuse(reason) => format!("Refused(c{reason:?})"),
        };
        rows += &format!(
            "Symbol {{ name: {:?}, support: Support::{support}, twin: {twin} }},\n",
            symbol.name
        );
        functions += if versioned { "" } else { "#[unsafe(no_mangle)]\n" };
        functions += &function(symbol, index, &action);
    }
    format!(
        "use implementation::{module}::*;\nuse implementation::export::*;\n\
         static LIBRARY: Exports = Exports {{ api: &API, version: VERSION, symbols: &[\n{rows}] }};\n\
         const VERSION: Version = {:?};\n\
         #[unsafe(no_mangle)]\n\
         unsafe extern \"C\" fn zludaRefusal(symbol: *const c_char) -> *const c_char {{\n\
         LIBRARY.refusal(symbol)\n}}\n{functions}",
        library.version
    )
}

fn function(symbol: &Symbol, index: usize, action: &Action) -> String {
    let each = |text: &dyn Fn(usize, &str) -> String| {
        let parameters = symbol.parameters.iter().enumerate();
        parameters.map(|(at, kind)| text(at, kind)).collect::<Vec<_>>().join(", ")
    };
    let words = format!("&[{}]", each(&|at, _| format!("a{at} as u64")));
    let invoke = |call: &str| {
        let call = call.replace("NAME", &format!("{:?}", symbol.name));
        let arguments = each(&|at, _| format!("Argument::from_raw(a{at})?"));
        match call.strip_suffix(')') {
            _ if call.contains("WORDS") => call.replace("WORDS", &words),
            Some(open) => format!("{open}, {arguments})"),
            None => format!("{call}({arguments})"),
        }
    };
    let name = symbol.name;
    let body = match action {
        Action::Refuse(_) => {
            let result = if symbol.result == "status" { "status.into()" } else { "0" };
            return format!(
                "extern \"C\" fn {name}() -> i64 {{ let status = LIBRARY.refuse({index}); \
                 let _ = status; {result} }}\n"
            );
        }
        Action::Call { call, .. } => invoke(call),
        Action::Forward(fallback) => format!(
            "match LIBRARY.forward({index}, {words}) {{ Some(result) => result, None => {} }}",
            fallback.as_deref().map_or(format!("LIBRARY.no_backend({index})"), invoke)
        ),
    };
    let parameters = each(&|at, kind| format!("a{at}: {}", symbols::rust_type(kind)));
    let (result, body) = match symbol.result {
        "status" => ("i32".to_owned(), format!("LIBRARY.call({index}, &|| {body})")),
        kind => {
            (symbols::rust_type(kind), format!("LIBRARY.value({index}, || Ok({body}.into_raw()))"))
        }
    };
    format!("unsafe extern \"C\" fn {name}({parameters}) -> {result} {{ {body} }}\n")
}
