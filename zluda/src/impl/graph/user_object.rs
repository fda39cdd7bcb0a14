//! The program's own resources, counted so that graphs can keep them alive.

use super::Graph;
use crate::r#impl::context;
use crate::r#impl::stream::callback::HostCall;
use crate::prelude::*;

pub struct UserObject {
    handle: Handle,
    destructor: HostCall,
    references: Mutex<u64>,
}
object!(UserObject, InvalidValue, CUuserObject);

fn check_count(count: c_uint) -> Result<u64> {
    ensure((1..=c_int::MAX as c_uint).contains(&count)).map(|()| count.into())
}

impl UserObject {
    fn release(&self, count: u64) -> Result {
        let mut references = self.references.lock();
        *references = references.checked_sub(count).ok_or(Error::InvalidValue)?;
        let last = *references == 0;
        drop(references);
        if last {
            self.unregister()?;
            context::as_host_function(|| self.destructor.invoke());
        }
        Ok(())
    }
}

/// References that a graph, an executable graph or a launch owns.
pub struct Hold {
    object: Arc<UserObject>,
    count: u64,
}

impl Clone for Hold {
    fn clone(&self) -> Self {
        *self.object.references.lock() += self.count;
        Self { object: self.object.clone(), count: self.count }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // This fails only if the program has released references that were not its own.
        let _ = self.object.release(self.count);
    }
}

pub unsafe fn create(
    out: Out<CUuserObject>,
    data: *mut c_void,
    destructor: CUhostFn,
    count: c_uint,
    flags: c_uint,
) -> Result {
    ensure(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)?;
    // SAFETY: the program gave us this function to call with this argument.
    let destructor = unsafe { HostCall::new(destructor, data) }?;
    let references = Mutex::new(check_count(count)?);
    out.set(
        UserObject::table().insert(|handle| UserObject { handle, destructor, references })?.raw(),
    )
}

pub fn retain(object: Arc<UserObject>, count: c_uint) -> Result {
    *object.references.lock() += check_count(count)?;
    Ok(())
}

pub fn release(object: Arc<UserObject>, count: c_uint) -> Result {
    object.release(check_count(count)?)
}

pub fn retain_in_graph(
    graph: Arc<Graph>,
    object: Arc<UserObject>,
    count: c_uint,
    flags: c_uint,
) -> Result {
    ensure(flags <= CU_GRAPH_USER_OBJECT_MOVE)?;
    let count = check_count(count)?;
    if flags != CU_GRAPH_USER_OBJECT_MOVE {
        *object.references.lock() += count;
    }
    let holds = &mut graph.contents.lock().holds;
    holds.entry(object.handle).or_insert_with(|| Hold { object, count: 0 }).count += count;
    Ok(())
}

pub fn release_in_graph(graph: Arc<Graph>, object: Arc<UserObject>, count: c_uint) -> Result {
    let count = check_count(count)?;
    let mut contents = graph.contents.lock();
    let hold = contents.holds.get_mut(&object.handle).filter(|hold| hold.count >= count);
    let hold = hold.ok_or(Error::InvalidValue)?;
    hold.count -= count;
    if hold.count == 0 {
        contents.holds.remove(&object.handle);
    }
    drop(contents);
    object.release(count)
}
