//! Finds the window system that has a context current on this thread. It loads nothing, since a
//! program with a context has the library already.

use std::ffi::{CStr, c_char};

#[cfg(unix)]
use libloading::os::unix::{Library, RTLD_LAZY};
#[cfg(windows)]
use libloading::os::windows::Library;

pub struct System {
    libraries: &'static [&'static str],
    context: &'static CStr,
    pub display: &'static CStr,
    look_up: &'static CStr,
    /// Mesa's function that exports an object: its name as an extension, and as a symbol of that library.
    pub export: Option<(&'static CStr, &'static CStr, &'static str)>,
}

#[cfg(unix)]
const SYSTEMS: &[System] = &[
    System {
        libraries: &["libGLX.so.0", "libGL.so.1"],
        context: c"glXGetCurrentContext",
        display: c"glXGetCurrentDisplay",
        look_up: c"glXGetProcAddressARB",
        export: Some((
            c"glXGLInteropExportObjectMESA",
            c"MesaGLInteropGLXExportObject",
            "libGLX_mesa.so.0",
        )),
    },
    System {
        libraries: &["libEGL.so.1"],
        context: c"eglGetCurrentContext",
        display: c"eglGetCurrentDisplay",
        look_up: c"eglGetProcAddress",
        export: Some((
            c"eglGLInteropExportObjectMESA",
            c"MesaGLInteropEGLExportObject",
            "libEGL_mesa.so.0",
        )),
    },
];

#[cfg(windows)]
const SYSTEMS: &[System] = &[System {
    libraries: &["opengl32.dll"],
    context: c"wglGetCurrentContext",
    display: c"wglGetCurrentDC",
    look_up: c"wglGetProcAddress",
    export: None,
}];

pub fn loaded(name: &str) -> Option<Library> {
    #[cfg(unix)]
    const RTLD_NOLOAD: i32 = 4;
    // SAFETY: no initialiser runs.
    #[cfg(unix)]
    return unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_NOLOAD) }.ok();
    #[cfg(windows)]
    Library::open_already_loaded(name).ok()
}

pub fn symbol(library: &Library, name: &CStr) -> Option<usize> {
    // SAFETY: only the address is taken.
    unsafe { library.get::<usize>(name.to_bytes_with_nul()) }.ok().map(|it| *it)
}

pub struct Current {
    pub system: &'static System,
    library: Library,
    look_up: usize,
}

impl Current {
    pub fn find() -> Option<Self> {
        SYSTEMS.iter().find_map(|system| {
            let library = system.libraries.iter().find_map(|name| loaded(name))?;
            // A tool that traces the program's calls has put its own function first.
            let first = Library::this();
            #[cfg(windows)]
            let first = first.ok()?;
            let look_up =
                [&first, &library].into_iter().find_map(|it| symbol(it, system.look_up))?;
            Some(Self { system, library, look_up }).filter(|it| it.context() != 0)
        })
    }

    pub fn context(&self) -> usize {
        self.handle(self.system.context)
    }

    /// What one of the system's `GetCurrent` functions returns.
    pub fn handle(&self, function: &CStr) -> usize {
        // SAFETY: they all have this signature.
        let call =
            |it| unsafe { std::mem::transmute::<usize, extern "system" fn() -> usize>(it)() };
        symbol(&self.library, function).map_or(0, call)
    }

    /// Linux has an address for any name, so the context's version must say whether it may be called.
    pub fn function(&self, name: &CStr) -> Option<usize> {
        type LookUp = unsafe extern "system" fn(*const c_char) -> usize;
        // SAFETY: that is its signature.
        match unsafe { std::mem::transmute::<usize, LookUp>(self.look_up)(name.as_ptr()) } {
            // Windows gives these for the functions of OpenGL 1.1, which the library exports.
            0..=3 | usize::MAX => symbol(&self.library, name),
            address => Some(address),
        }
    }
}
