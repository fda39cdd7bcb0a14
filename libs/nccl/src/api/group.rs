//! Groups, whose operations all start when the outermost one ends.

use std::cell::RefCell;

use library_common::{Error, Result};
use library_types::nccl::ncclInvalidUsage;

use crate::backends::{portable, rocm};

#[derive(Default)]
pub struct Group {
    depth: usize,
    pub single: portable::Group,
    pub rccl: rocm::Group,
}

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
}

/// Adds to the thread's group. A call outside a group is a group of its own.
pub fn add<T>(action: impl FnOnce(&mut Group) -> Result<T>) -> Result<T> {
    start()?;
    let added = GROUP.with_borrow_mut(action);
    end().and(added)
}

pub fn start() -> Result {
    GROUP.with_borrow_mut(|group| group.depth += 1);
    Ok(())
}

pub fn end() -> Result {
    let depth = GROUP.with_borrow_mut(|group| {
        group.depth = group.depth.checked_sub(1)?;
        Some(group.depth)
    });
    if depth.ok_or(Error::Status(ncclInvalidUsage.0))? > 0 {
        return Ok(());
    }
    let group = GROUP.take();
    group.single.end().and(group.rccl.end())
}
