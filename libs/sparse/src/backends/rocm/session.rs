//! rocSPARSE's handle, and the three ways of calling through it.

use library_common::rocm::{Owned, ROCSPARSE, Session};
use library_common::{Error, Result, Stream};
use rocm_sys::rocsparse::*;

/// None if rocSPARSE is absent, or was built without the current GPU. It runs a kernel as it makes a
/// handle, so that shows which.
pub fn library() -> Option<&'static Rocsparse> {
    ROCSPARSE
        .get_if(|rocsparse| matches!(create_handle(rocsparse), Ok(_) | Err(Error::OutOfMemory)))
}

fn create_handle(rocsparse: &'static Rocsparse) -> Result<Owned<rocsparse_handle>> {
    let (create, destroy) =
        (Rocsparse::rocsparse_create_handle, Rocsparse::rocsparse_destroy_handle);
    // SAFETY: the two functions are a pair.
    Ok(unsafe { Owned::new(rocsparse, create, destroy) }?)
}

/// What one of our handles keeps for rocSPARSE.
#[derive(Clone, Default)]
pub struct State {
    session: Session<rocsparse_handle>,
    /// The pointer mode: whether scalars and results are in device memory.
    pub on_device: bool,
}

impl State {
    fn with_handle<T>(
        &self,
        action: impl FnOnce(&Rocsparse, rocsparse_handle) -> Result<T>,
    ) -> Result<T> {
        let rocsparse = ROCSPARSE.need()?;
        let mode = if self.on_device {
            rocsparse_pointer_mode_device
        } else {
            rocsparse_pointer_mode_host
        };
        let create = || create_handle(rocsparse);
        self.session.with(create, |handle| {
            // SAFETY: the handle is live.
            unsafe { rocsparse.rocsparse_set_pointer_mode(handle, mode) }?;
            action(rocsparse, handle)
        })
    }

    /// For a question that queues no work.
    pub fn ask<T>(
        &self,
        question: impl FnOnce(&Rocsparse, rocsparse_handle) -> Result<T>,
    ) -> Result<T> {
        ROCSPARSE.need()?;
        Stream::select_gpu()?;
        self.with_handle(question)
    }

    /// For a buffer's size.
    pub fn ask_size(
        &self,
        question: impl FnOnce(&Rocsparse, rocsparse_handle, &mut usize) -> Result,
    ) -> Result<usize> {
        let mut bytes = 0;
        self.ask(|rocsparse, handle| question(rocsparse, handle, &mut bytes))?;
        Ok(bytes)
    }

    pub fn enqueue(
        &self,
        stream: Stream,
        task: impl Fn(&Rocsparse, rocsparse_handle) -> Result + Send + Sync + 'static,
    ) -> Result {
        ROCSPARSE.need()?;
        let state = self.clone();
        stream.native(move |stream| {
            // SAFETY: the handle and the stream are live.
            state.with_handle(|rocsparse, handle| unsafe {
                rocsparse.rocsparse_set_stream(handle, stream)?;
                let result = task(rocsparse, handle);
                // A later question must not find a stream that has since been destroyed.
                let reset = rocsparse.rocsparse_set_stream(handle, std::ptr::null_mut());
                result.and(reset.map_err(Error::from))
            })
        })
    }

    /// For work that the host needs the result of.
    pub fn run_now(
        &self,
        stream: Stream,
        task: impl Fn(&Rocsparse, rocsparse_handle) -> Result + Send + Sync + 'static,
    ) -> Result {
        stream.allow_waiting()?;
        self.enqueue(stream, task)?;
        stream.synchronize()
    }
}
