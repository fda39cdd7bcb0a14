//! nvJitLink gets only the link-time IR, which it alone can read, and turns it into PTX. The result
//! is that and the other inputs' PTX, side by side; the driver links them when it loads them.
//!
//! Each hook's arguments are valid as nvJitLink.h says, and are passed on or used as it says.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::sync::Arc;

use jit::Image;
use parking_lot::Mutex;
use ptx::{Program, Source};

use crate::{Arguments, INVALID_INPUT, Original, Result, image, options, pointers, store};

const INPUT_LTO_IR: c_int = 3;
const LTO_IR_MAGIC: &[u8] = b"\xed\x43\x4e\x7f";
const PTX_COMPILE_ERROR: c_int = 4;

#[derive(Default)]
struct Link {
    capability: u32,
    /// The program asked for link-time optimisation.
    optimises: bool,
    has_ir: bool,
    sources: Vec<Source>,
    errors: String,
    image: Option<Vec<u8>>,
}

/// By nvJitLink's handle. A link that the program itself asked to give PTX is not here.
static LINKS: Mutex<BTreeMap<usize, Arc<Mutex<Link>>>> = Mutex::new(BTreeMap::new());

/// Runs `work` on the link that the first argument names, or else leaves the call to nvJitLink.
unsafe fn with_link(
    (linker, name): (&Original, &str),
    arguments: Arguments,
    work: impl FnOnce(&mut Link) -> Result,
) -> Result {
    let link = LINKS.lock().get(&arguments[0]).cloned();
    // SAFETY: see the top of the file.
    link.map_or_else(|| unsafe { linker.call(name, &arguments) }, |link| work(&mut link.lock()))
}

pub unsafe fn create(linker: &Original, [out, count, list, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe {
        let mut options = options(count, list)?;
        let has = |name: &CStr| options.iter().any(|option| **option == *name);
        let (optimises, gives_ptx) = (has(c"-lto"), has(c"-ptx"));
        let number = |text: &str| text.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
        let capability =
            options.iter().find_map(|it| number(it.to_str().ok()?.strip_prefix("-arch=")?));
        options.extend((optimises && !gives_ptx).then(|| c"-ptx".to_owned()));
        let list = pointers(&options);
        linker.call("nvJitLinkCreate", &[out, list.len(), list.as_ptr().addr()])?;
        if !gives_ptx {
            let capability = capability.unwrap_or(jit::DEFAULT_CAPABILITY);
            let link = Link { capability, optimises, ..Link::default() };
            LINKS.lock().insert((out as *const usize).read(), Arc::new(Mutex::new(link)));
        }
    }
    Ok(())
}

pub unsafe fn destroy(linker: &Original, arguments: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe {
        let handle = (arguments[0] as *const usize).as_ref().ok_or(INVALID_INPUT)?;
        LINKS.lock().remove(handle);
        linker.call("nvJitLinkDestroy", &arguments)
    }
}

impl Link {
    fn fail(&mut self, status: c_int, error: impl std::fmt::Display) -> Result {
        self.errors += &format!("error: {error}\n");
        Err(status)
    }

    /// `pass_on` gives the input to nvJitLink.
    fn add(
        &mut self,
        kind: usize,
        bytes: &[u8],
        name: &str,
        pass_on: impl FnOnce() -> Result,
    ) -> Result {
        if kind as c_int != INPUT_LTO_IR && !bytes.starts_with(LTO_IR_MAGIC) {
            let is_ir = |entry: &String| entry.starts_with("lto_");
            match Image::from_bytes(bytes)
                .and_then(|image| image.named(name).sources(self.capability))
            {
                Ok(sources) => {
                    self.sources.extend(sources);
                    return Ok(());
                }
                Err(jit::Error::NoPtx { holds, .. })
                    if self.optimises && holds.iter().any(is_ir) => {}
                Err(error) => return self.fail(INVALID_INPUT, format_args!("{name}: {error}")),
            }
        }
        pass_on().map(|()| self.has_ir = true)
    }
}

unsafe fn text(pointer: usize) -> String {
    // SAFETY: the caller passes null or a C string.
    let text = unsafe { (pointer as *const c_char).as_ref().map(|text| CStr::from_ptr(text)) };
    text.unwrap_or_default().to_string_lossy().into_owned()
}

pub unsafe fn add_data(linker: &Original, arguments: Arguments) -> Result {
    let ([_, kind, data, size, name], function) = (arguments, "nvJitLinkAddData");
    // SAFETY: see the top of the file.
    unsafe {
        with_link((linker, function), arguments, |link| {
            let bytes = std::ptr::slice_from_raw_parts(data as *const u8, size).as_ref();
            link.add(kind, bytes.ok_or(INVALID_INPUT)?, &text(name), || {
                linker.call(function, &arguments)
            })
        })
    }
}

pub unsafe fn add_file(linker: &Original, arguments: Arguments) -> Result {
    let ([_, kind, path, ..], function) = (arguments, "nvJitLinkAddFile");
    // SAFETY: see the top of the file.
    unsafe {
        let path = text(path);
        with_link((linker, function), arguments, |link| match std::fs::read(&path) {
            Ok(bytes) => link.add(kind, &bytes, &path, || linker.call(function, &arguments)),
            Err(error) => link.fail(INVALID_INPUT, format_args!("cannot read {path}: {error}")),
        })
    }
}

pub unsafe fn complete(linker: &Original, arguments: Arguments) -> Result {
    let function = "nvJitLinkComplete";
    // SAFETY: see the top of the file.
    unsafe {
        with_link((linker, function), arguments, |link| {
            let mut sources = std::mem::take(&mut link.sources);
            if link.has_ir {
                linker.call(function, &arguments)?;
                let text = linker.text("nvJitLinkGetLinkedPtx", arguments[0])?;
                sources.push(Source { name: "link-time IR".into(), text });
            }
            let linked = image(&sources);
            Program::new(sources)
                .map_or_else(|error| link.fail(PTX_COMPILE_ERROR, error), |_| Ok(()))?;
            link.image = Some(linked);
            Ok(())
        })
    }
}

pub unsafe fn cubin_size(linker: &Original, arguments: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe {
        with_link((linker, "nvJitLinkGetLinkedCubinSize"), arguments, |link| {
            store(arguments[1], &link.image.as_ref().ok_or(INVALID_INPUT)?.len().to_ne_bytes())
        })
    }
}

pub unsafe fn cubin(linker: &Original, arguments: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe {
        with_link((linker, "nvJitLinkGetLinkedCubin"), arguments, |link| {
            store(arguments[1], link.image.as_ref().ok_or(INVALID_INPUT)?)
        })
    }
}

/// Our errors, then nvJitLink's, and a NUL.
unsafe fn errors(linker: &Original, handle: usize) -> Result<String> {
    let ours = LINKS.lock().get(&handle).map(|link| link.lock().errors.clone());
    // SAFETY: see the top of the file.
    let theirs = unsafe { linker.text("nvJitLinkGetErrorLog", handle) }?;
    Ok(ours.unwrap_or_default() + &theirs + "\0")
}

pub unsafe fn error_log_size(linker: &Original, [handle, out, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe { store(out, &errors(linker, handle)?.len().to_ne_bytes()) }
}

pub unsafe fn error_log(linker: &Original, [handle, out, ..]: Arguments) -> Result {
    // SAFETY: see the top of the file.
    unsafe { store(out, errors(linker, handle)?.as_bytes()) }
}
