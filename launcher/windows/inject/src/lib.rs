//! Puts our DLLs into a Windows process before it starts, with Microsoft Detours.
//!
//! They go at the head of its import table, by full path. The loader prefers a DLL that is already
//! loaded, so every later import of one of those names gets ours. The process is also given the list,
//! which does not depend on its environment.

#![cfg(windows)]

use std::ffi::{CString, OsString, c_char, c_void};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null;

use detours_sys2 as detours;
use windows_sys::Win32::Globalization::{
    CP_ACP, CP_UTF8, GetACP, WC_NO_BEST_FIT_CHARS, WideCharToMultiByte,
};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;
use windows_sys::Win32::System::Threading::IsWow64Process;
use windows_sys::core::GUID;

// The crate builds these, and does not declare them.
unsafe extern "system" {
    fn DetourUpdateProcessWithDll(
        process: *mut c_void,
        dlls: *mut *const c_char,
        count: u32,
    ) -> i32;
    fn DetourFindPayloadEx(id: &GUID, size: &mut u32) -> *mut c_void;
}

/// Names the list in a process. A list of another format would get another name.
const PAYLOAD: GUID = GUID::from_u128(0x7c1e6a52_93d4_4b0f_a8e1_5f2d0b6c9e31);

const SEPARATOR: u16 = b'|' as u16;

#[derive(Clone, Default)]
pub struct Plan {
    pub dlls: Vec<PathBuf>,
    /// The driver that the tracer loads, which must not be redirected to the tracer.
    pub exempt: PathBuf,
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn wide(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}

fn in_code_page(path: &Path) -> Option<CString> {
    // SAFETY: takes no arguments.
    if unsafe { GetACP() } == CP_UTF8 {
        return CString::new(path.to_str()?).ok();
    }
    let (wide, mut lossy) = (wide(path), 0);
    let mut bytes = vec![0; 2 * wide.len()];
    // SAFETY: the text ends in a NUL, and the buffer has the length given.
    let length = unsafe {
        let (to, room) = (bytes.as_mut_ptr(), bytes.len() as i32);
        WideCharToMultiByte(
            CP_ACP,
            WC_NO_BEST_FIT_CHARS,
            wide.as_ptr(),
            -1,
            to,
            room,
            null(),
            &mut lossy,
        )
    };
    bytes.truncate(length as usize);
    CString::from_vec_with_nul(bytes).ok().filter(|_| lossy == 0)
}

/// An import's name is in the system's code page. A folder's short name serves where that fails.
fn import_name(dll: &Path) -> io::Result<CString> {
    let through_short_name = || {
        let (folder, mut short) = (wide(dll.parent()?), vec![0; 1 << 15]);
        // SAFETY: the name ends in a NUL, and the buffer has the length given.
        let length = unsafe { GetShortPathNameW(folder.as_ptr(), short.as_mut_ptr(), 1 << 15) };
        let short = OsString::from_wide(short.get(..length as usize).filter(|it| !it.is_empty())?);
        in_code_page(&Path::new(&short).join(dll.file_name()?))
    };
    in_code_page(dll).or_else(through_short_name).ok_or_else(|| {
        io::Error::other(format!("move {} to a folder whose path is plain ASCII", dll.display()))
    })
}

impl Plan {
    /// `process` must have been created suspended. A 32-bit one is left alone: our DLLs are 64-bit.
    pub fn inject(&self, process: BorrowedHandle) -> io::Result<()> {
        let (process, mut is_32_bit) = (process.as_raw_handle(), 0);
        let names = self.dlls.iter().map(|dll| import_name(dll)).collect::<io::Result<Vec<_>>>()?;
        let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let paths = [&self.exempt].into_iter().chain(&self.dlls);
        let list: Vec<_> =
            paths.flat_map(|it| it.as_os_str().encode_wide().chain([SEPARATOR])).collect();
        // SAFETY: the handle is live, and the lists have the lengths given.
        unsafe {
            check(IsWow64Process(process, &mut is_32_bit))?;
            if is_32_bit != 0 {
                return Ok(());
            }
            check(DetourUpdateProcessWithDll(process, names.as_mut_ptr(), names.len() as u32))?;
            let (id, size) = ((&PAYLOAD as *const GUID).cast(), size_of_val(&list[..]) as u32);
            check(detours::DetourCopyPayloadToProcess(process, id, list.as_ptr().cast(), size))
        }
    }

    /// What this process was given, if anything.
    pub fn injected() -> Option<Self> {
        let mut size = 0;
        // SAFETY: a payload of this name is a list that `inject` wrote, and lasts.
        let list = unsafe {
            let start: *mut c_void = DetourFindPayloadEx(&PAYLOAD, &mut size);
            (!start.is_null())
                .then(|| std::slice::from_raw_parts(start.cast::<u16>(), size as usize / 2))?
        };
        let mut paths =
            list.split(|&unit| unit == SEPARATOR).map(|it| PathBuf::from(OsString::from_wide(it)));
        let exempt = paths.next()?;
        Some(Self { exempt, dlls: paths.filter(|path| path.is_absolute()).collect() })
    }
}
