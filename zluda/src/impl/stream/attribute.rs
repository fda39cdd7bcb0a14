//! The attributes of streams, launches and kernel nodes, which share their IDs and one union.

use super::Stream;
use crate::prelude::*;

/// The first integers of a value, where every attribute but one keeps what we check.
pub fn words(value: &CUlaunchAttributeValue) -> [c_uint; 3] {
    // SAFETY: the union holds only plain data.
    let cluster = unsafe { value.clusterDim };
    [cluster.x, cluster.y, cluster.z]
}

pub fn from_word(word: c_uint) -> CUlaunchAttributeValue {
    let mut value = CUlaunchAttributeValue::default();
    value.sharedMemCarveout = word;
    value
}

/// Checks an attribute that changes no result, only how NVIDIA's GPUs schedule or cache.
pub fn check_hint(id: CUlaunchAttributeID, value: &CUlaunchAttributeValue) -> Result {
    let [word, ..] = words(value);
    match id {
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
            // SAFETY: the union holds only plain data.
            let window = unsafe { value.accessPolicyWindow };
            ensure((0.0..=1.0).contains(&window.hitRatio))?;
            ensure(window.hitProp <= CU_ACCESS_PROPERTY_PERSISTING)?;
            ensure(window.missProp < CU_ACCESS_PROPERTY_PERSISTING)
        }
        CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
            ensure((CU_SYNC_POLICY_AUTO..=CU_SYNC_POLICY_BLOCKING_SYNC).contains(&word))
        }
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => ensure(word <= CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE),
        CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
            ensure((-1..=100).contains(&(word as c_int)))
        }
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
        | CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE => ensure(word <= 2),
        CU_LAUNCH_ATTRIBUTE_PRIORITY
        | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
        | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION
        | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => Ok(()),
        _ => Err(Error::InvalidValue),
    }
}

/// Hints, kept to be read back.
#[derive(Clone, Default)]
pub struct Attributes(Vec<(CUlaunchAttributeID, AssertSend<CUlaunchAttributeValue>)>);

impl Attributes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: CUlaunchAttributeID) -> Option<CUlaunchAttributeValue> {
        self.0.iter().find(|(kept, _)| *kept == id).map(|(_, value)| **value)
    }

    pub fn set(&mut self, id: CUlaunchAttributeID, value: &CUlaunchAttributeValue) {
        self.0.retain(|(kept, _)| *kept != id);
        self.0.push((id, assert_send(*value)));
    }
}

fn check_stream_attribute(id: CUlaunchAttributeID) -> Result {
    ensure(matches!(
        id,
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
            | CU_LAUNCH_ATTRIBUTE_PRIORITY
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING
    ))
}

pub fn get(stream: Arc<Stream>, id: CUstreamAttrID, out: Out<CUstreamAttrValue>) -> Result {
    check_stream_attribute(id)?;
    let unset = from_word(match id {
        CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => c_uint::MAX,
        CU_LAUNCH_ATTRIBUTE_PRIORITY => stream.priority as c_uint,
        _ => 0,
    });
    out.set(stream.attributes.lock().get(id).unwrap_or(unset))
}

pub fn set(stream: Arc<Stream>, id: CUstreamAttrID, value: &CUstreamAttrValue) -> Result {
    check_stream_attribute(id)?;
    check_hint(id, value)?;
    stream.attributes.lock().set(id, value);
    Ok(())
}

pub fn copy(to: Arc<Stream>, from: Arc<Stream>) -> Result {
    ensure(to.context.shares_with(&from.context))?;
    let attributes = from.attributes.lock().clone();
    *to.attributes.lock() = attributes;
    Ok(())
}
