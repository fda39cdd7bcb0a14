//! Tests that a launch allocates nothing, and shares no lock with launches of other kernels.

use std::ptr::null_mut;

use harness::cost::{Counting, HEAP};

use super::*;
use crate::sync::TAKEN;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Makes a stream and a kernel, and returns the locks that a warm launch takes.
fn locks_of_a_launch(by_kernel_handle: bool) -> Vec<usize> {
    let ptx = c".version 7.0 .target sm_80 .address_size 64 .entry k(.param .u32 p) { ret; }";
    let (mut stream, mut library, mut kernel, mut function, none): (CUstream, _, CUkernel, _, _) =
        (null_mut(), null_mut(), null_mut(), null_mut(), null_mut());
    let mut parameters = [(&raw mut stream).cast::<c_void>()];
    // SAFETY: the results have room, and the parameter is readable.
    unsafe {
        cuStreamCreate(&mut stream, 0);
        cuLibraryLoadData(
            &mut library,
            ptx.as_ptr().cast(),
            null_mut(),
            none,
            0,
            null_mut(),
            none,
            0,
        );
        cuLibraryGetKernel(&mut kernel, library, c"k".as_ptr());
        cuKernelGetFunction(&mut function, kernel);
        let handle = if by_kernel_handle { kernel.cast() } else { function };
        let mut launch =
            || cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, 0, stream, parameters.as_mut_ptr(), none);
        assert_eq!(launch(), CUDA_SUCCESS);
        TAKEN.set(Some(Vec::with_capacity(100)));
        let before = HEAP.get().allocations;
        assert_eq!((launch(), HEAP.get().allocations), (CUDA_SUCCESS, before));
        let locks = TAKEN.take().unwrap();
        cuStreamSynchronize(stream);
        locks
    }
}

#[test]
fn a_launch_allocates_nothing_and_takes_only_its_own_locks() {
    // SAFETY: the result has room.
    assert_eq!(unsafe { cuInit(0) + cuCtxCreate_v2(&mut null_mut(), 0, 0) }, CUDA_SUCCESS);
    for by_kernel_handle in [false, true] {
        let [first, second] = [by_kernel_handle; 2].map(locks_of_a_launch);
        assert_eq!(first.len(), usize::from(by_kernel_handle));
        assert!(first.iter().all(|lock| !second.contains(lock)));
    }
}
