//! Choosing the declarations that the libraries use.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::Item;

use crate::Result;
use crate::declarations::Function;

pub type Names = BTreeSet<String>;

fn add_identifiers(tokens: TokenStream, names: &mut Names) {
    for token in tokens {
        match token {
            TokenTree::Ident(name) => drop(names.insert(name.to_string())),
            TokenTree::Group(group) => add_identifiers(group.stream(), names),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
    }
}

/// Every identifier in the hand-written Rust under a folder.
pub fn names_in_sources(folder: &Path) -> Result<Names> {
    let mut names = Names::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(path)?;
            if !source.starts_with(crate::NOTICE) {
                add_identifiers(source.parse()?, &mut names);
            }
        }
    }
    Ok(names)
}

/// The name that an item defines or, for an `impl`, extends.
pub fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => item.ident.to_token_stream(),
        Item::Struct(item) => item.ident.to_token_stream(),
        Item::Union(item) => item.ident.to_token_stream(),
        Item::Type(item) => item.ident.to_token_stream(),
        Item::Impl(item) => {
            let syn::Type::Path(path) = &*item.self_ty else { return None };
            path.path.segments.last()?.ident.to_token_stream()
        }
        // bindgen writes the typedef of an enumeration as `pub use self::tag as name`.
        Item::Use(item) => {
            let syn::UseTree::Path(path) = &item.tree else { return None };
            let syn::UseTree::Rename(rename) = &*path.tree else { return None };
            rename.rename.to_token_stream()
        }
        _ => return None,
    };
    Some(name.to_string())
}

/// The items that are named in `used` or by `functions`, and all that those need. An enumeration
/// comes with all its values. What `elsewhere` names is left to the module that has it.
pub fn select(
    items: &[Item],
    functions: &[&Function],
    used: &Names,
    elsewhere: &Names,
) -> Result<Vec<Item>> {
    let mut wanted = used.clone();
    for function in functions {
        let signature = format!("{} {}", function.parameters, function.returns);
        add_identifiers(signature.parse()?, &mut wanted);
    }
    let items = items.iter().filter_map(|item| Some((name_of(item)?, item)));
    let items: Vec<_> = items.filter(|(name, _)| !elsewhere.contains(name)).collect();
    let mut is_kept = vec![false; items.len()];
    loop {
        let known = wanted.len();
        for ((name, item), is_kept) in items.iter().zip(&mut is_kept) {
            let is_wanted_value = match item {
                Item::Const(value) if matches!(*value.expr, syn::Expr::Call(_)) => {
                    wanted.contains(&value.ty.to_token_stream().to_string())
                }
                _ => false,
            };
            if !*is_kept && (wanted.contains(name) || is_wanted_value) {
                *is_kept = true;
                add_identifiers(item.to_token_stream(), &mut wanted);
            }
        }
        if wanted.len() == known {
            let kept = items.into_iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
            return Ok(kept.map(|((_, item), _)| item.clone()).collect());
        }
    }
}

pub fn print(items: Vec<Item>) -> String {
    prettyplease::unparse(&syn::File { shebang: None, attrs: Vec::new(), items })
}
