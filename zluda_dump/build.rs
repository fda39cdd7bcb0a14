//! Describes CUDA's types as data, so that one small decoder can print every argument.

use std::collections::BTreeMap;
use std::{env, fs};

use quote::{ToTokens, quote};
use syn::{Item, UseTree};

const TYPES: &str = "../cuda_types/src/generated.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={TYPES}");
    // It stands in for the driver, stays for its exit handler, and hands out its own functions.
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete,-Bsymbolic");
    }

    let items = syn::parse_file(&fs::read_to_string(TYPES)?)?.items;
    let mut constants: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for item in &items {
        if let Item::Const(constant) = item {
            let (name, text) = (&constant.ident, constant.ident.to_string());
            constants
                .entry(constant.ty.to_token_stream().to_string())
                .or_default()
                .push(quote!((#name as i64, #text)));
        }
    }
    let rows = items.iter().filter_map(|item| {
        let (name, shape) = match item {
            Item::Type(alias) => match (constants.get(&alias.ident.to_string()), alias.ty.to_token_stream().to_string()) {
                (Some(values), _) => (&alias.ident, quote!(Shape::Enum(&[#(#values),*]))),
                (None, target) => (&alias.ident, quote!(Shape::Alias(#target))),
            },
            Item::Use(import) => {
                let UseTree::Path(path) = &import.tree else { return None };
                let UseTree::Rename(rename) = &*path.tree else { return None };
                let target = rename.ident.to_string();
                (&rename.rename, quote!(Shape::Alias(#target)))
            }
            Item::Struct(structure) => {
                let name = &structure.ident;
                let fields = structure.fields.iter().filter_map(|field| {
                    let (member, text) = (field.ident.as_ref()?, field.ident.as_ref()?.to_string());
                    let (ty, spelling) = (&field.ty, field.ty.to_token_stream().to_string());
                    let shown = !["reserved", "_", "pad"].iter().any(|prefix| text.starts_with(prefix)) || text.starts_with("__bindgen");
                    shown.then(|| quote!(Member { name: #text, ty: #spelling, offset: offset_of!(#name, #member), size: size_of::<#ty>() }))
                });
                (name, quote!(Shape::Struct(&[#(#fields),*])))
            }
            Item::Union(union) => (&union.ident, quote!(Shape::Union)),
            _ => return None,
        };
        let text = name.to_string();
        Some(quote!((#text, size_of::<#name>(), #shape)))
    });
    Ok(fs::write(format!("{}/shapes.rs", env::var("OUT_DIR")?), quote!(&[#(#rows),*]).to_string())?)
}
