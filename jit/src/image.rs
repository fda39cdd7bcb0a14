//! The forms in which programs hand over code, and the PTX in each.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::slice;

use fatbin::{Architecture, Entry, Fatbin, Format, Payload};
use ptx::limits::MODULE_BYTES;

use crate::Error;
use crate::module::Unit;

/// What diagnostics call PTX text that came without a name.
pub const UNNAMED: &str = "ptx";

/// Code as a program supplied it, borrowed and still compressed.
#[derive(Clone)]
pub struct Image<'a> {
    /// Translation units, to be linked together.
    parts: Vec<Part<'a>>,
}

#[derive(Clone)]
enum Part<'a> {
    Ptx { name: String, text: &'a [u8] },
    Fatbin(Fatbin<'a>),
    Cubin(Architecture, &'a [u8]),
}

/// What nvcc's host code registers with the runtime.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
    /// In version 2 (`-rdc=true`), a null-terminated list of each object's fatbin. Only these have
    /// PTX: `fatbin` holds NVIDIA's link of them.
    objects: *const *const u8,
}

pub(crate) struct Selection {
    pub units: Vec<Unit>,
    /// Why some parts are left out, if any are.
    pub lacking: Option<Error>,
    /// The oldest architecture that the PTX is for.
    pub oldest: u32,
}

impl<'a> Image<'a> {
    /// Reads a wrapper, fatbin, ELF file or NUL-terminated PTX text, whose size only it knows.
    ///
    /// # Safety
    /// `image` must point to one of these, whole, for `'a`.
    pub unsafe fn from_raw(image: *const c_void) -> Result<Self, Error> {
        let image = image.cast::<u8>();
        // SAFETY: no magic number has a zero byte, so this reads no further than the shortest text.
        let magic: Vec<u8> =
            (0..4).map(|i| unsafe { *image.add(i) }).take_while(|&b| b != 0).collect();
        // SAFETY: the caller's promise, for the format that the magic number names.
        unsafe {
            match Format::of(&magic) {
                Format::Wrapper => Self::from_wrapper(image.cast::<Wrapper>().read_unaligned()),
                Format::Fatbin => Ok(Self { parts: vec![fatbin_at(image)?] }),
                Format::Elf => {
                    let size =
                        fatbin::elf_size(slice::from_raw_parts(image, fatbin::ELF_HEADER_SIZE));
                    let size = size.ok_or_else(|| invalid("its ELF header is damaged"))?;
                    Self::from_bytes(slice::from_raw_parts(image, size))
                }
                Format::Host => {
                    Err(invalid("an archive or Windows file must be passed with its size"))
                }
                Format::Text => Self::from_bytes(CStr::from_ptr(image.cast()).to_bytes()),
            }
        }
    }

    /// # Safety
    /// The wrapper's pointers must be valid for `'a`.
    unsafe fn from_wrapper(wrapper: Wrapper) -> Result<Self, Error> {
        let fatbins: Vec<*const u8> = match wrapper.version {
            2 if !wrapper.objects.is_null() => {
                // SAFETY: the list ends with a null pointer.
                (0..)
                    .map(|i| unsafe { *wrapper.objects.add(i) })
                    .take_while(|p| !p.is_null())
                    .collect()
            }
            1 | 2 => Vec::new(),
            version => {
                return Err(invalid(&format!("fatbin wrapper version {version} is not known")));
            }
        };
        let fatbins = if fatbins.is_empty() { &[wrapper.fatbin] } else { &fatbins[..] };
        // SAFETY: the caller's promise.
        let parts = fatbins.iter().map(|&fatbin| unsafe { fatbin_at(fatbin) });
        Ok(Self { parts: parts.collect::<Result<_, _>>()? })
    }

    /// Reads PTX text, a cubin, a fatbin, or all the fatbins of a host object or archive.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        let parts = match (Format::of(bytes), fatbin::cubin_architecture(bytes)) {
            (Format::Elf, Some(architecture)) => vec![Part::Cubin(architecture, bytes)],
            (Format::Elf | Format::Host, _) => return Self::from_fatbins_in(bytes),
            (Format::Fatbin, _) => vec![Part::Fatbin(Fatbin::parse(bytes)?)],
            (Format::Wrapper, _) => {
                return Err(invalid("a fatbin wrapper has a meaning only in memory"));
            }
            (Format::Text, _) => vec![Part::Ptx { name: UNNAMED.to_owned(), text: bytes }],
        };
        Ok(Self { parts })
    }

    /// All the fatbins in a file of any kind.
    pub fn from_fatbins_in(bytes: &'a [u8]) -> Result<Self, Error> {
        let parts = fatbin::scan(bytes).map(|(_, found)| found.map(Part::Fatbin));
        Ok(Self { parts: parts.collect::<Result<_, _>>()? })
    }

    /// Whether it holds no GPU code of any kind.
    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Fatbin(it) if it.entries.is_empty()))
    }

    /// The kernels in its machine code, if it is a fatbin that has some.
    pub fn machine_kernels(&self) -> Option<Vec<String>> {
        let [Part::Fatbin(fatbin)] = &self.parts[..] else { return None };
        let cubin = fatbin.entries.iter().rfind(|entry| entry.kind == fatbin::Kind::Cubin)?;
        fatbin::kernel_names(&cubin.contents().ok()?)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.parts[..], [Part::Ptx { .. }])
    }

    /// Names bare PTX text in diagnostics.
    pub fn named(mut self, new_name: &str) -> Self {
        if let [Part::Ptx { name, .. }] = &mut self.parts[..] {
            new_name.clone_into(name);
        }
        self
    }

    /// Splits a file into the modules that its program would load: each fatbin alone, except that
    /// those built with `-rdc=true` go together.
    pub fn modules(self) -> Vec<Self> {
        let relocatable = |part: &Part| match part {
            Part::Fatbin(fatbin) => fatbin.entries.iter().any(Entry::is_relocatable),
            Part::Ptx { .. } | Part::Cubin(..) => false,
        };
        let (linked, alone): (Vec<_>, Vec<_>) = self.parts.into_iter().partition(relocatable);
        let mut modules: Vec<_> =
            alone.into_iter().map(|part| Self { parts: vec![part] }).collect();
        if !linked.is_empty() || modules.is_empty() {
            modules.push(Self { parts: linked });
        }
        modules
    }

    /// The PTX that a device of this compute capability would run.
    pub fn sources(&self, capability: u32) -> Result<Vec<ptx::Source>, Error> {
        self.select(capability)?.units.iter().map(Unit::source).collect()
    }

    /// The loaded library or program that it is part of.
    fn file(&self) -> Option<PathBuf> {
        let Part::Fatbin(fatbin) = self.parts.first()? else { return None };
        host::paths::file_at(fatbin.entries.first()?.payload.stored().as_ptr().addr())
    }

    pub(crate) fn join(images: &[Self]) -> Self {
        Self { parts: images.iter().flat_map(|image| image.parts.clone()).collect() }
    }

    pub(crate) fn select(&self, capability: u32) -> Result<Selection, Error> {
        let (mut units, mut lacking, mut oldest) = (Vec::new(), Vec::new(), u32::MAX);
        let mut total = 0u64;
        let mut add = |name, payload: Payload| {
            total = total.saturating_add(payload.size());
            if total > MODULE_BYTES as u64 {
                return Err(invalid(&format!("its PTX is larger than {MODULE_BYTES} bytes")));
            }
            units.push(Unit::new(name, payload));
            Ok(())
        };
        for part in &self.parts {
            match part {
                Part::Ptx { name, text } => {
                    add(name.clone(), Payload::uncompressed(text))?;
                    oldest = 0;
                }
                Part::Cubin(architecture, bytes) => match fatbin::debug_ptx(bytes) {
                    Some(text) => {
                        add(UNNAMED.to_owned(), Payload::uncompressed(&text))?;
                        oldest = oldest.min(architecture.number);
                    }
                    None => lacking.push(format!("sm_{architecture}")),
                },
                Part::Fatbin(fatbin) => {
                    let chosen = fatbin.select_ptx(capability);
                    if chosen.is_empty() {
                        match fatbin.debug_ptx(capability) {
                            Some((architecture, text)) => {
                                add(UNNAMED.to_owned(), Payload::uncompressed(&text))?;
                                oldest = oldest.min(architecture.number);
                            }
                            None => lacking.extend(fatbin.entries.iter().map(ToString::to_string)),
                        }
                    }
                    for entry in chosen {
                        let name = match &*entry.name {
                            "" => format!("{entry}.ptx"),
                            name => name.to_owned(),
                        };
                        add(name, entry.payload.clone())?;
                        oldest = oldest.min(entry.architecture.number);
                    }
                }
            }
        }
        lacking.sort_by_key(|name| (name.len(), name.clone()));
        lacking.dedup();
        let error = |holds| Error::NoPtx { holds, file: self.file() };
        if units.is_empty() {
            return Err(error(lacking));
        }
        Ok(Selection { units, lacking: (!lacking.is_empty()).then(|| error(lacking)), oldest })
    }
}

/// An image of these modules, which are linked when it is loaded.
pub fn pack(sources: &[ptx::Source]) -> Vec<u8> {
    // Labelled with the oldest architecture, it suits whatever capability a later process reports.
    fatbin::pack(50, sources.iter().map(|source| (source.name.as_str(), source.text.as_bytes())))
}

/// # Safety
/// `start` must be null or point to a whole fatbin for `'a`.
unsafe fn fatbin_at<'a>(start: *const u8) -> Result<Part<'a>, Error> {
    if start.is_null() {
        return Err(invalid("its fatbin pointer is null"));
    }
    // SAFETY: the caller's promise; the header gives the size.
    let bytes = unsafe {
        slice::from_raw_parts(
            start,
            Fatbin::size(slice::from_raw_parts(start, fatbin::HEADER_SIZE))?,
        )
    };
    Ok(Part::Fatbin(Fatbin::parse(bytes)?))
}

fn invalid(reason: &str) -> Error {
    Error::InvalidImage(reason.to_owned())
}
