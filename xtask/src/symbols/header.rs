//! Reads the function declarations of a C header, as far as the calling convention needs them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

#[derive(Clone, Default)]
pub struct Declaration {
    pub name: String,
    /// As the header spells it, without qualifiers and stars.
    pub type_name: String,
    pub stars: usize,
    /// Such as `i32` or `*u64`. A pointer to anything but an integer or a pointer is `*void`.
    pub kind: String,
}

pub struct Function {
    result: Declaration,
    pub parameters: Vec<Declaration>,
}

impl Function {
    /// `note` gives what follows each parameter's kind.
    pub fn describe(&self, note: impl Fn(&Declaration) -> String) -> String {
        let is_status = ["Status_t", "Result", "Result_t", "Return_t"];
        let is_status = is_status.iter().any(|end| self.result.type_name.ends_with(end));
        let parameters: Vec<_> =
            self.parameters.iter().map(|p| p.kind.clone() + &note(p)).collect();
        format!(
            "{}({})",
            if is_status { "status" } else { &self.result.kind },
            parameters.join(",")
        )
    }
}

const IGNORED: [&str; 8] = [
    "const",
    "volatile",
    "extern",
    "__restrict",
    "__restrict__",
    "__extension__",
    "signed",
    "static",
];

const BUILT_IN: [(&str, &str); 17] = [
    ("void", "void"),
    ("char", "char"),
    ("unsigned char", "u8"),
    ("_Bool", "u8"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("unsigned int", "u32"),
    ("long", "i64"),
    ("long int", "i64"),
    ("long long", "i64"),
    ("long long int", "i64"),
    ("unsigned long", "u64"),
    ("unsigned long int", "u64"),
    ("long unsigned int", "u64"),
    ("unsigned long long", "u64"),
    ("float", "f32"),
    ("double", "f64"),
];

/// The kind of each type name.
struct Types(BTreeMap<String, String>);

impl Types {
    fn declaration(&self, tokens: &[&str]) -> Declaration {
        let stars = tokens.iter().filter(|&&token| token == "*" || token == "[").count();
        let before_bounds = tokens.split(|&token| token == "[").next().unwrap_or(tokens);
        let mut words: Vec<_> =
            before_bounds.iter().copied().filter(|&token| token != "*").collect();
        let is_named = words.len() > 1 && !self.0.contains_key(&words.join(" "));
        let name = if is_named { words.pop().unwrap_or_default() } else { "" };
        let type_name = words.join(" ");
        let pointee = match self.0.get(&type_name) {
            _ if tokens.contains(&"(") => {
                return Declaration { kind: "*void".into(), ..Default::default() };
            }
            Some(kind) => kind.clone(),
            None if words.first() == Some(&"enum") => "i32".into(),
            None => type_name.replace(' ', "_"),
        };
        let is_kept =
            pointee.starts_with('*') || ["char", "i32", "u32", "i64", "u64"].contains(&&*pointee);
        let kind = "*".repeat(stars) + if stars == 0 || is_kept { &pointee } else { "void" };
        Declaration { name: name.into(), type_name, stars, kind }
    }

    fn define(&mut self, tokens: &[&str]) {
        if let Some(at) = tokens.windows(2).position(|pair| pair == ["(", "*"]) {
            self.0.insert(tokens[at + 2].into(), "*void".into());
            return;
        }
        let Declaration { name, kind, stars, .. } = self.declaration(tokens);
        let is_structure = stars == 0 && matches!(tokens, ["struct" | "union", ..]);
        self.0.insert(name.clone(), if is_structure { name } else { kind });
    }
}

/// Statements without qualifiers, attributes, or anything between braces.
fn statements(text: &str) -> Vec<Vec<&str>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut all, mut current, mut rest) = (Vec::new(), Vec::new(), text.trim_start());
    let (mut braces, mut in_attribute) = (0, None);
    while let Some(first) = rest.chars().next() {
        let length = if is_word(first) {
            rest.find(|c| !is_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let token = &rest[..length];
        rest = rest[length..].trim_start();
        match (token, in_attribute) {
            ("__attribute__", None) => in_attribute = Some(0),
            ("(", Some(depth)) => in_attribute = Some(depth + 1),
            (")", Some(depth)) => in_attribute = Some(depth - 1).filter(|&depth| depth > 0),
            (_, Some(_)) => {}
            ("{", _) => braces += 1,
            ("}", _) => {
                braces = 0.max(braces - 1);
                // Of what has braces, only a type's definition goes on after them.
                if braces == 0 && current.first() != Some(&"typedef") {
                    current.clear();
                }
            }
            _ if braces > 0 || IGNORED.contains(&token) => {}
            (";", _) => all.push(std::mem::take(&mut current)),
            _ => current.push(token),
        }
    }
    all
}

/// `language` is `c` or `c++`.
pub fn read(header: &Path, include: &Path, language: &str) -> Result<BTreeMap<String, Function>> {
    let mut preprocessor = Command::new("cc");
    preprocessor.args("-E -P -w -D__HIP_PLATFORM_AMD__ -DNVML_NO_UNVERSIONED_FUNC_DEFS".split(' '));
    let output = preprocessor
        .args(["-x", language, "-I"])
        .args(header.parent())
        .arg("-idirafter")
        .arg(include)
        .arg(header)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout).replace("extern \"C\" {", "");
    let text: String =
        text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();

    let mut types = Types(BUILT_IN.map(|(name, kind)| (name.into(), kind.into())).into());
    let mut functions = BTreeMap::new();
    for tokens in statements(&text) {
        if let ["typedef", rest @ ..] = &tokens[..] {
            types.define(rest);
        } else if let (Some(open), Some(&")")) =
            (tokens.iter().position(|&t| t == "("), tokens.last())
        {
            let (result, list) =
                (types.declaration(&tokens[..open]), &tokens[open + 1..tokens.len() - 1]);
            let parameters =
                list.split(|&token| token == ",").filter(|p| !matches!(p, [] | ["void"]));
            let parameters = parameters.map(|tokens| types.declaration(tokens)).collect();
            functions.insert(result.name.clone(), Function { result, parameters });
        }
    }
    Ok(functions)
}
