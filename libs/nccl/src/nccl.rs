//! What serves each of NCCL's symbols. [`library_common::bindings!`] describes the notation.
//!
//! The forms that begin with p are for profilers, and do the same.

pub use library_types::{nccl as types, nccl_signature as signature};
use types::*;

pub use crate::api::status;
use crate::api::{collective, communicator, group};
use crate::problem::Kind;

library_common::bindings! {
    implemented {
        ncclGetVersion | pncclGetVersion => communicator::version;
        ncclMemAlloc | pncclMemAlloc => communicator::allocate;
        ncclMemFree | pncclMemFree => communicator::free;
        ncclGetUniqueId | pncclGetUniqueId => communicator::unique_id;
        ncclCommInitRank | pncclCommInitRank => communicator::join;
        ncclCommInitRankConfig | pncclCommInitRankConfig => communicator::join_with;
        ncclCommInitRankScalable | pncclCommInitRankScalable => communicator::join_scalably;
        ncclCommInitAll | pncclCommInitAll => communicator::for_devices;
        ncclCommSplit | pncclCommSplit => communicator::split;
        ncclCommCount | pncclCommCount => communicator::count;
        ncclCommUserRank | pncclCommUserRank => communicator::rank;
        ncclCommCuDevice | pncclCommCuDevice => communicator::device;
        ncclCommGetAsyncError | pncclCommGetAsyncError => communicator::error;
        ncclCommFinalize | pncclCommFinalize => communicator::finalize;
        ncclCommDestroy | pncclCommDestroy => communicator::close(false);
        ncclCommAbort | pncclCommAbort => communicator::close(true);
        ncclGroupStart | pncclGroupStart => group::start;
        ncclGroupEnd | pncclGroupEnd => group::end;
        ncclSend | pncclSend => collective::in_place(Kind::Send);
        ncclRecv | pncclRecv => collective::in_place(Kind::Receive);
        ncclBcast | pncclBcast => collective::in_place(Kind::Broadcast);
        ncclReduce | pncclReduce => collective::reduce;
        ncclAllGather | pncclAllGather => collective::run(Kind::AllGather);
        ncclAlltoAll | pncclAlltoAll => collective::run(Kind::AllToAll);
        ncclAllReduce | pncclAllReduce => collective::run_with(Kind::AllReduce);
        ncclReduceScatter | pncclReduceScatter => collective::run_with(Kind::ReduceScatter);
        ncclBroadcast | pncclBroadcast => collective::run_with(Kind::Broadcast);
        ncclGather | pncclGather => collective::run_with(Kind::Gather);
        ncclScatter | pncclScatter => collective::run_with(Kind::Scatter);
    }

    without_status {
        ncclGetErrorString | pncclGetErrorString => status::text;
        ncclGetLastError | pncclGetLastError => status::last;
    }

    no_effect {
        ncclCommRegister | pncclCommRegister => communicator::register;
        ncclCommDeregister | pncclCommDeregister => communicator::deregister;
    }
}
