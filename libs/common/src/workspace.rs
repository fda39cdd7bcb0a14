//! Memory that carries values from one kernel of a call to the next.
//!
//! A buffer is lent again only for the same stream, whose order keeps its users apart. A graph may run
//! on any stream and beside any other graph, so each capture has buffers of its own, which last as long
//! as its graphs do.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_base::loader::get;
use cuda_types::*;
use parking_lot::Mutex;

use crate::driver::context_id;
use crate::{Buffer, Error, Queue, Result, Stream, current};

/// The buffers that are not on loan, each with the ID of its stream.
pub(crate) type Shelf = Arc<Mutex<Vec<(u64, Buffer)>>>;

/// By the capture's ID.
static CAPTURES: Mutex<BTreeMap<u64, Shelf>> = Mutex::new(BTreeMap::new());

/// The buffers of graphs that are gone. Later captures take them, since a graph's destructor may not
/// call the driver to free them.
static RETIRED: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());

/// Memory for the kernels that are queued while this lives.
pub struct Lease {
    pub address: u64,
    loan: Option<(Shelf, (u64, Buffer))>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((shelf, buffer)) = self.loan.take() {
            shelf.lock().push(buffer);
        }
    }
}

fn take<T>(list: &Mutex<Vec<T>>, suits: impl Fn(&T) -> bool) -> Option<T> {
    let mut list = list.lock();
    list.iter().position(suits).map(|position| list.remove(position))
}

impl Queue {
    /// At least this many bytes, aligned for any access, or `None` if the device has no room. What the
    /// program offers serves one lease at a time.
    pub fn lease(&self, bytes: usize) -> Result<Option<Lease>> {
        let (address, offered) = self.offered;
        if address != 0 && address % 16 == 0 && offered >= bytes {
            return Ok(Some(Lease { address, loan: None }));
        }
        let (stream, captured) = (self.stream.id()?, shelf_of_capture(self.stream)?);
        let (shelf, context) = (captured.as_ref().unwrap_or(&self.shelf), context_id(current()?)?);
        let suits = |buffer: &Buffer| buffer.context == context && buffer.bytes >= bytes;
        let old = take(shelf, |(of, buffer)| *of == stream && suits(buffer)).map(|old| old.1);
        let old = old.or_else(|| captured.as_ref().and_then(|_| take(&RETIRED, suits)));
        let buffer = match old.map_or_else(|| Buffer::new(bytes.next_power_of_two()), Ok) {
            Err(Error::OutOfMemory) => return Ok(None),
            buffer => buffer?,
        };
        Ok(Some(Lease { address: buffer.address, loan: Some((shelf.clone(), (stream, buffer))) }))
    }
}

fn shelf_of_capture(stream: Stream) -> Result<Option<Shelf>> {
    unsafe extern "C" fn retire(id: *mut c_void) {
        let shelf = CAPTURES.lock().remove(&(id as u64)).unwrap_or_default();
        RETIRED.lock().extend(shelf.lock().drain(..).map(|(_, buffer)| buffer));
    }
    let (cuda, stream, mut id, mut graph) = (current()?, stream.driver(), 0, null_mut());
    // SAFETY: the results have room, and the last two are optional.
    let status = unsafe {
        get(|out| {
            cuda.cuStreamGetCaptureInfo_v2(stream, out, &mut id, &mut graph, null_mut(), null_mut())
        })
    }?;
    if status != CU_STREAM_CAPTURE_STATUS_ACTIVE {
        return Ok(None);
    }
    if !CAPTURES.lock().contains_key(&id) {
        let flags = CU_USER_OBJECT_NO_DESTRUCTOR_SYNC;
        // SAFETY: the result has room, and the destructor takes its argument as a number.
        unsafe {
            let object = get(|out| cuda.cuUserObjectCreate(out, id as _, Some(retire), 1, flags))?;
            cuda.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE)?;
        }
    }
    Ok(Some(CAPTURES.lock().entry(id).or_default().clone()))
}
