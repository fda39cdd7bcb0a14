//! The one subscriber, who may hear of contexts as they begin and end.

use library_common::{Error, Out, Result, ensure, require, unsupported};
use library_types::cupti::*;

use super::status::error;
use crate::observer::{self, SUBSCRIBER, Subscriber};

/// There is never more than one, so any number that is not null will do.
const HANDLE: u64 = 1;

pub unsafe fn subscribe(
    out: Out<CUpti_SubscriberHandle>,
    callback: CUpti_CallbackFunc,
    data: u64,
) -> Result {
    observer::update(|_| Ok(()))?;
    let mut subscriber = SUBSCRIBER.lock();
    require(subscriber.is_none(), error(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED))?;
    *subscriber = Some(Subscriber { callback, data, events: Vec::new() });
    out.set(HANDLE as _)
}

pub fn unsubscribe(handle: u64) -> Result {
    ensure(handle == HANDLE && SUBSCRIBER.lock().take().is_some())
}

fn change(handle: u64, change: impl FnOnce(&mut Vec<u32>) -> Result) -> Result {
    let mut subscriber = SUBSCRIBER.lock();
    change(&mut subscriber.as_mut().filter(|_| handle == HANDLE).ok_or(Error::InvalidValue)?.events)
}

fn refuse(domain: CUpti_CallbackDomain) -> Result {
    ensure((1..CUPTI_CB_DOMAIN_SIZE.0).contains(&domain.0))?;
    unsupported("callbacks other than for the start and end of a context")
}

pub fn enable(is_on: u32, handle: u64, domain: CUpti_CallbackDomain, event: u32) -> Result {
    let known = [CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING];
    let is_known = domain == CUPTI_CB_DOMAIN_RESOURCE && known.iter().any(|it| it.0 == event);
    change(handle, |events| match (is_known, is_on != 0) {
        (false, true) => refuse(domain),
        (false, false) => Ok(()),
        (true, is_on) => {
            events.retain(|&other| other != event);
            events.extend(is_on.then_some(event));
            Ok(())
        }
    })
}

/// We have no domain whole, so one can only be turned off.
pub fn enable_domain(is_on: u32, handle: u64, domain: CUpti_CallbackDomain) -> Result {
    change(handle, |events| {
        events.retain(|_| is_on != 0 || domain != CUPTI_CB_DOMAIN_RESOURCE);
        if is_on == 0 { Ok(()) } else { refuse(domain) }
    })
}
