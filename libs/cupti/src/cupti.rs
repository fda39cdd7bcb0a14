//! What serves each of CUPTI's symbols. [`library_common::bindings!`] describes the notation.

pub use library_types::{cupti as types, cupti_signature as signature};
use types::*;

pub use crate::api::status;
use crate::api::{activity, callbacks, names};

library_common::bindings! {
    implemented {
        cuptiGetVersion => names::version;
        cuptiGetResultString | cuptiGetErrorMessage => status::text;
        cuptiGetCallbackName => names::function;
        cuptiGetContextId => names::context;
        cuptiGetDeviceId => names::device;
        cuptiGetStreamId => names::stream;
        cuptiGetStreamIdEx => names::stream_or_own;

        cuptiActivityEnable => activity::enable;
        cuptiActivityDisable => activity::disable;
        cuptiActivityEnableDriverApi => activity::filter(CUPTI_ACTIVITY_KIND_DRIVER);
        cuptiActivityEnableRuntimeApi => activity::filter(CUPTI_ACTIVITY_KIND_RUNTIME);
        cuptiActivityRegisterCallbacks => activity::register_buffers;
        cuptiActivityFlushAll => activity::flush;
        cuptiActivityGetNextRecord => activity::next_record;
        cuptiActivityGetNumDroppedRecords => activity::dropped;
        cuptiActivityPushExternalCorrelationId => activity::push_id;
        cuptiActivityPopExternalCorrelationId => activity::pop_id;
        cuptiActivityRegisterTimestampCallback => activity::register_clock;
        cuptiGetTimestamp => activity::timestamp;
        cuptiSetThreadIdType => activity::set_thread_ids;
        cuptiFinalize => activity::finalize;

        cuptiSubscribe => callbacks::subscribe;
        cuptiUnsubscribe => callbacks::unsubscribe;
        cuptiEnableCallback => callbacks::enable;
        cuptiEnableDomain => callbacks::enable_domain;
    }
    no_effect {
        cuptiActivitySetAttribute => activity::set_attribute;
    }
    refused {
        "cupti*Event*Group*" | "cupti*EventDomain*" | "cuptiEventGet*" | "cupti*Metric*"
            | "cupti*Profiler*" | "cupti*Sampling*" | "cupti*Replay*" | "cupti*Sass*"
            => c"it needs the counters of NVIDIA's hardware";
        // The bindings come from only some of the headers, so they cannot say what is undocumented.
        "*" => c"it is not implemented";
    }
}
