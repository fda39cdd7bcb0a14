//! `symbols.txt`, which `cargo xtask symbols` makes from NVIDIA's library and headers.
//!
//! ```text
//! cublasSscal_v2 status(*void:cublasHandle_t,i32,*void:scalar4,*void,i32) rocblas_sscal
//! ```
//!
//! A line has the name, the result and the parameters. A symbol that no header declares has only
//! its name. The last word is the function's twin, if it has one: the ROCm function with the same
//! name and parameters. Those of its parameters that need translating say how, after a colon.

pub struct Symbol<'a> {
    pub name: &'a str,
    pub result: &'a str,
    pub parameters: Vec<&'a str>,
    pub is_declared: bool,
    pub twin: Option<&'a str>,
}

pub fn parse(list: &str) -> impl Iterator<Item = Symbol<'_>> {
    list.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut words = line.split_whitespace();
        let name = words.next()?;
        let signature = words.next().and_then(|word| word.strip_suffix(')')?.split_once('('));
        let (result, parameters) = signature.unwrap_or(("status", ""));
        let parameters = parameters.split_terminator(',').collect();
        Some(Symbol {
            name,
            result,
            parameters,
            is_declared: signature.is_some(),
            twin: words.next(),
        })
    })
}

/// A structure that is passed by value keeps its C name, and the bindings' module defines it.
pub fn rust_type(kind: &str) -> String {
    match kind.split(':').next().unwrap_or(kind) {
        "void" => "()".to_owned(),
        kind => kind.replace('*', "*mut ").replace("void", "c_void").replace("char", "c_char"),
    }
}
