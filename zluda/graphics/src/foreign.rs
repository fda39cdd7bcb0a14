//! An [`Object`] behind one C function. A Direct3D resource is registered this way, because under
//! Wine it lives in the bridge and the driver is a Linux library.

use cuda_types::*;

use crate::{Object, Result, Shape, require};

#[repr(u32)]
#[derive(Clone, Copy)]
enum Action {
    Describe,
    Read,
    Write,
    Release,
}

#[repr(C)]
pub struct Request {
    action: Action,
    level: c_uint,
    bytes: *mut u8,
    size: usize,
    shape: Shape,
}

/// It is called only on threads that are calling the driver.
pub type Serve = unsafe extern "C" fn(object: usize, request: &mut Request) -> CUresult;

/// Serves the object whose box has this address, and frees it when it is released.
///
/// # Safety
/// The object must be live, and the request must come from a [`Foreign`].
pub unsafe extern "C" fn serve<T: Object>(object: usize, request: &mut Request) -> CUresult {
    let &mut Request { action, level, bytes, size, .. } = request;
    let object = object as *mut T;
    // SAFETY: the caller's promise.
    let result = unsafe {
        match action {
            Action::Describe => (*object).shape().map(|shape| request.shape = shape),
            Action::Read => (*object).read(level, std::slice::from_raw_parts_mut(bytes, size)),
            Action::Write => (*object).write(level, std::slice::from_raw_parts(bytes, size)),
            Action::Release => {
                drop(Box::from_raw(object));
                Ok(())
            }
        }
    };
    result.err().unwrap_or(CUDA_SUCCESS)
}

/// The driver's end.
pub struct Foreign(Serve, usize);

impl Foreign {
    /// # Safety
    /// The function must be a [`serve`] for the object, which this takes over.
    pub unsafe fn new(serve: Serve, object: usize) -> Self {
        Self(serve, object)
    }

    fn ask(&self, action: Action, level: c_uint, bytes: *mut [u8]) -> Result<Shape> {
        let (bytes, size) = (bytes.cast(), bytes.len());
        let mut request = Request { action, level, bytes, size, shape: Shape::default() };
        // SAFETY: `new`'s promise.
        let status = unsafe { self.0(self.1, &mut request) };
        require(status == CUDA_SUCCESS, status).map(|()| request.shape)
    }
}

impl Object for Foreign {
    fn shape(&self) -> Result<Shape> {
        self.ask(Action::Describe, 0, &mut [])
    }

    fn read(&self, level: c_uint, bytes: &mut [u8]) -> Result {
        self.ask(Action::Read, level, bytes).map(drop)
    }

    fn write(&self, level: c_uint, bytes: &[u8]) -> Result {
        self.ask(Action::Write, level, std::ptr::from_ref(bytes).cast_mut()).map(drop)
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        let _ = self.ask(Action::Release, 0, &mut []);
    }
}
