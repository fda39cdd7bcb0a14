//! Tests that each area uses only the areas of lower layers, as `mod.rs` declares them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The modules outside `impl` that lie beneath it.
const BENEATH: [&str; 6] = ["abi", "error", "hip", "os", "prelude", "sync"];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// Each area's layer, counted from the bottom.
fn layers() -> BTreeMap<&'static str, usize> {
    let paragraphs = include_str!("mod.rs").split("\n\n").zip(0..);
    let areas = |(paragraph, layer): (&'static str, usize)| {
        let names = paragraph.lines().filter_map(|line| line.strip_prefix("pub mod "));
        names.map(move |name| (name.trim_end_matches(';'), layer))
    };
    paragraphs.flat_map(areas).collect()
}

/// The files of a module, each with its depth below the module and its code. Comments and unit
/// tests are left out.
fn files(module: &Path) -> Vec<(PathBuf, usize, String)> {
    let paths: Vec<_> = match std::fs::read_dir(module) {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![module.with_extension("rs")],
    };
    let nested = paths.iter().filter(|path| path.is_dir()).flat_map(|folder| files(folder));
    let nested: Vec<_> = nested.map(|(path, depth, code)| (path, depth + 1, code)).collect();
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|&line| line != "mod tests {");
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        let depth = usize::from(module.is_dir() && !path.ends_with("mod.rs"));
        (path, depth, code.join("\n"))
    };
    let is_source = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rs");
    paths.into_iter().filter(is_source).map(read).chain(nested).collect()
}

/// The name that follows each `prefix`. It is empty before a brace or a star.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_name = |c: char| !c.is_alphanumeric() && !"_#".contains(c);
    code.split(prefix).skip(1).map(move |rest| rest.split(ends_name).next().unwrap())
}

/// What is wrong with one file of an area. `whole_area` is the code of all its files.
fn faults(area: &str, depth: usize, code: &str, whole_area: &str) -> Vec<String> {
    let (layers, mut faults) = (layers(), Vec::new());
    if code.contains(&"super::".repeat(depth + 1)) {
        faults.push("leaves its area through `super`; write `crate::r#impl::AREA`".to_owned());
    }
    for name in names_after(code, "crate::") {
        if name != "r#impl" && !BENEATH.contains(&name) {
            faults.push(format!("uses `crate::{name}`, which is not beneath it"));
        }
    }
    for name in names_after(code, "crate::r#impl::").filter(|&name| name != area) {
        match layers.get(name) {
            Some(layer) if *layer < layers[area] => {}
            Some(_) => faults.push(format!("uses `{name}`, which is not in a lower layer")),
            None => faults.push("must name one area in each `use`".to_owned()),
        }
    }
    // A lower area could call such a method without importing anything.
    let inherent =
        code.lines().filter(|line| !line.contains(" for ")).collect::<Vec<_>>().join("\n");
    for name in names_after(&inherent, "\nimpl ") {
        let defines = |keyword| names_after(whole_area, keyword).any(|defined| defined == name);
        if !defines("struct ") && !defines("enum ") {
            faults.push(format!("adds methods to `{name}`, which is another area's"));
        }
    }
    faults
}

#[test]
fn areas_use_only_lower_layers() {
    let mut report = String::new();
    for area in layers().into_keys() {
        let files = files(&source("impl").join(area));
        let whole_area: String = files.iter().map(|(_, _, code)| code.as_str()).collect();
        for (path, depth, code) in &files {
            for fault in faults(area, *depth, code, &whole_area) {
                report += &format!("{} {fault}\n", path.display());
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn nothing_beneath_the_areas_uses_them() {
    let prelude = include_str!("../lib.rs").split_once("mod prelude {").unwrap().1;
    let others = BENEATH.into_iter().filter(|&name| name != "prelude");
    let others = others.flat_map(|name| files(&source(name))).map(|(path, _, code)| (path, code));
    for (path, code) in others.chain([(source("lib.rs"), prelude.to_owned())]) {
        for above in ["r#impl", "bindings", "exports"] {
            assert!(!code.contains(above), "{} uses `{above}`", path.display());
        }
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    assert!(
        faults("stream", 1, "use super::Stream; use crate::r#impl::context::stack;", "").is_empty()
    );
    for code in [
        "use crate::r#impl::graph::Graph;",
        "use crate::r#impl::{context, graph};",
        "use super::super::graph;",
        "crate::exports::boundary()",
        "\nimpl Context {",
    ] {
        assert_eq!(faults("stream", 1, code, "struct Stream;").len(), 1, "{code}");
    }
}
