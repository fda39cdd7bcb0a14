//! Runs bindgen, and parts its output into types and function signatures.

use quote::ToTokens;
use syn::{FnArg, ForeignItem, Item, ReturnType};

use crate::Result;

pub struct Declarations {
    pub types: syn::File,
    pub functions: Vec<Function>,
}

pub struct Function {
    pub name: String,
    /// The text between the parentheses.
    pub parameters: String,
    pub returns: String,
}

/// Enumerations become plain constants, because callers may pass any value.
pub fn builder(header: &str) -> bindgen::Builder {
    bindgen::builder()
        .header_contents("all.h", header)
        .clang_arg("-w")
        .use_core()
        .generate_comments(false)
        .layout_tests(false)
        .prepend_enum_name(false)
        .derive_debug(false)
        .derive_default(true)
        .formatter(bindgen::Formatter::None)
}

impl Declarations {
    pub fn read(builder: bindgen::Builder) -> Result<Self> {
        let mut types = syn::parse_file(&builder.generate()?.to_string())?;
        let mut functions = Vec::new();
        types.items.retain(|item| {
            let Item::ForeignMod(block) = item else { return true };
            functions.extend(block.items.iter().filter_map(Function::new));
            false
        });
        functions.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { types, functions })
    }
}

impl Function {
    fn new(item: &ForeignItem) -> Option<Self> {
        let ForeignItem::Fn(function) = item else { return None };
        let returns = match &function.sig.output {
            ReturnType::Type(_, returns) => text(returns),
            ReturnType::Default => "()".to_owned(),
        };
        let parameters = function.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(input) => Some(format!("{}: {}", text(&input.pat), text(&input.ty))),
            FnArg::Receiver(_) => None,
        });
        Some(Self {
            name: function.sig.ident.to_string(),
            parameters: parameters.collect::<Vec<_>>().join(", "),
            returns,
        })
    }
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(":: core :: ffi :: ", "").replace("* ", "*")
}
