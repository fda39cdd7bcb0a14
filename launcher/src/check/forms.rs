//! The *forms* that each kernel of some PTX uses: opcodes with their modifiers, directives, special
//! registers and functions that are defined elsewhere.
//!
//! Nearly every refusal is of a form, and an environment has gigabytes of PTX but few forms. Finding
//! them takes one look at each line, which is many times quicker than translating it.

use std::hash::BuildHasher;

use ptx::Source;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// Hashes of the forms' text.
pub type Forms = FxHashSet<u64>;

#[derive(Default)]
struct Function<'a> {
    is_kernel: bool,
    forms: Forms,
    /// Each name in a call, one of which is the callee.
    calls: Vec<Vec<&'a [u8]>>,
}

struct Functions<'a>(FxHashMap<&'a [u8], Function<'a>>);

/// The forms of each kernel and of all that it may call. A kernel is not found in PTX that is laid
/// out otherwise than by a compiler.
pub fn by_kernel(sources: &[Source]) -> FxHashMap<Vec<u8>, Forms> {
    let functions = Functions::of(sources);
    let kernels = functions.0.iter().filter(|(_, function)| function.is_kernel);
    kernels.map(|(name, _)| (name.to_vec(), functions.reach(name))).collect()
}

fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let separates = |byte: &u8| matches!(byte, 0..=b' ' | b'{' | b'}' | b'(' | b')' | b',' | b';');
    text.split(separates).filter(|word| !word.is_empty())
}

fn form(word: &[u8]) -> u64 {
    FxBuildHasher.hash_one(word)
}

/// nvcc's own registers have at most two letters before their number.
fn is_special_register(word: &[u8]) -> bool {
    matches!(word, [b'%', _, _, third, ..] if !third.is_ascii_digit())
}

impl<'a> Functions<'a> {
    fn of(sources: &'a [Source]) -> Self {
        let mut functions = FxHashMap::<_, Function>::default();
        for text in sources.iter().map(|source| source.text.as_bytes()) {
            let (mut function, mut is_in_call) = (functions.entry(&[][..]).or_default(), false);
            let mut start = 0;
            for end in memchr::memchr2_iter(b';', b'\n', text) {
                let piece = &text[std::mem::replace(&mut start, end + 1)..end];
                let mut rest = words(piece);
                let is_prefix = |word: &&[u8]| word[0] == b'@' || word.ends_with(b":");
                match rest.find(|word| !is_prefix(word)) {
                    None | Some([b'/', ..]) => {}
                    Some(_) if is_in_call => {
                        function.calls.last_mut().expect("a call has begun").extend(words(piece));
                    }
                    Some(first @ (b".visible" | b".weak" | b".extern" | b".entry" | b".func"))
                        if words(piece).any(|word| matches!(word, b".entry" | b".func")) =>
                    {
                        let name = rest.next_back().unwrap_or_default();
                        function = functions.entry(name).or_default();
                        function.is_kernel = words(piece).any(|word| word == b".entry");
                        function.forms.extend((first == b".extern").then(|| form(name)));
                    }
                    Some(first @ [b'.' | b'a'..=b'z', ..]) => {
                        function.forms.insert(form(first));
                        if first.starts_with(b"call") {
                            function.calls.push(rest.collect());
                            is_in_call = true;
                        } else if first.starts_with(b"mov.") || first.starts_with(b"cvt.") {
                            let special = rest.next_back().filter(|it| is_special_register(it));
                            function.forms.extend(special.map(form));
                        }
                    }
                    Some(_) => {}
                }
                is_in_call &= text[end] != b';';
            }
        }
        Self(functions)
    }

    fn reach(&self, start: &'a [u8]) -> Forms {
        let (mut forms, mut seen) = (Forms::default(), FxHashSet::default());
        let (mut waiting, mut has_pointer) = (vec![start], false);
        while let Some(name) = waiting.pop() {
            let function = &self.0[name];
            forms.extend(&function.forms);
            for call in &function.calls {
                if let Some(&callee) = call.iter().find(|word| self.0.contains_key(*word)) {
                    waiting.extend(seen.insert(callee).then_some(callee));
                } else if !std::mem::replace(&mut has_pointer, true) {
                    // A call through a pointer may reach any function.
                    let all = self.0.iter().filter(|(_, it)| !it.is_kernel).map(|(name, _)| *name);
                    waiting.extend(all.filter(|name| seen.insert(name)));
                }
            }
        }
        forms
    }
}
