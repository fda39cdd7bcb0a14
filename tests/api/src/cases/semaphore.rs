//! External semaphores. The case plays Vulkan's part with the kernel's synchronisation objects.

use std::fs::File;
use std::os::fd::AsRawFd;

use super::graph::{add_digit, instantiate, new_graph};
use crate::fixtures::*;

cases!(external_semaphores);

struct Semaphore {
    node: File,
    handle: u32,
    imported: CUexternalSemaphore,
}

impl Semaphore {
    fn new(kind: CUexternalSemaphoreHandleType) -> Self {
        let node = File::options().read(true).write(true).open("/dev/dri/renderD128").unwrap();
        let mut semaphore = Self { node, handle: 0, imported: null_mut() };
        semaphore.handle = semaphore.request(0xc008_64bf, [0]).unwrap()[0] as u32;
        let mut description =
            CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_: kind, ..Default::default() };
        description.handle.fd = -1;
        cuImportExternalSemaphore(sink(), &description).is(INVALID_VALUE);
        let exported = semaphore.request(0xc010_64c1, [semaphore.handle.into(), 0]).unwrap();
        description.handle.fd = exported[1] as c_int;
        semaphore.imported = get(|out| cuImportExternalSemaphore(out, &description));
        semaphore
    }

    fn request<const N: usize>(&self, code: u64, mut words: [u64; N]) -> Option<[u64; N]> {
        // SAFETY: the code carries the structure's size, and the addresses in it are live.
        (unsafe { libc::ioctl(self.node.as_raw_fd(), code, words.as_mut_ptr()) } == 0)
            .then_some(words)
    }

    fn signal(&self, point: u64) {
        self.request(0xc018_64cd, [at(&self.handle) as u64, at(&point) as u64, 1]).unwrap();
    }

    fn has_reached(&self, point: u64) -> bool {
        self.request(0xc028_64ca, [at(&self.handle) as u64, at(&point) as u64, 0, 1, 0]).is_some()
    }
}

/// The parameters of a signal or a wait, which both start with the value.
fn value<T>(value: u64) -> *const T {
    let parameters = sink::<[u64; 32]>();
    poke(parameters as u64, value as u32);
    parameters.cast()
}

fn external_semaphores() {
    start();
    on_nvidia_stop_unless(false, "NVIDIA's semaphores are not the kernel's");
    let (digits, stream, other) = (Digits::new(), new_stream(), new_stream());
    let mut binary = Semaphore::new(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD);
    let mut timeline = Semaphore::new(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD);
    let is_held = || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        cuStreamQuery(stream).is(NOT_READY);
    };

    // A wait consumes a binary semaphore's signal, and does not hold up other streams.
    cuWaitExternalSemaphoresAsync(&timeline.imported, value(0), 1, stream);
    cuWaitExternalSemaphoresAsync(&binary.imported, value(0), 1, stream);
    digits.append(2, stream);
    cuSignalExternalSemaphoresAsync(&timeline.imported, value(5), 1, stream);
    is_held();
    same(timeline.has_reached(5), false);
    digits.append(1, other);
    cuSignalExternalSemaphoresAsync(&binary.imported, value(0), 1, other);
    same((digits.take(), timeline.has_reached(5), binary.has_reached(0)), (12, true, false));

    // One binary semaphore serves both ways, so a signal is consumed before the stream gets to it.
    let gate = Gate::new();
    binary.signal(0);
    gate.hold(stream);
    cuWaitExternalSemaphoresAsync(&binary.imported, value(0), 1, stream);
    cuSignalExternalSemaphoresAsync(&binary.imported, value(0), 1, stream);
    same(binary.has_reached(0), false);
    gate.open();
    cuStreamSynchronize(stream);
    same(binary.has_reached(0), true);

    let (graph, semaphores) = (new_graph(), &raw mut timeline.imported);
    let waiting = |point| CUDA_EXT_SEM_WAIT_NODE_PARAMS {
        extSemArray: semaphores,
        paramsArray: value(point),
        numExtSems: 1,
    };
    let signalling = |semaphores, point| CUDA_EXT_SEM_SIGNAL_NODE_PARAMS {
        extSemArray: semaphores,
        paramsArray: value(point),
        numExtSems: 1,
    };
    let wait = get(|out| cuGraphAddExternalSemaphoresWaitNode(out, graph, null(), 0, &waiting(1)));
    let (kernel, first) =
        (add_digit(graph, &[wait], digits, 3), signalling(&raw mut binary.imported, 0));
    let signal = get(|out| cuGraphAddExternalSemaphoresSignalNode(out, graph, &kernel, 1, &first));
    cuGraphExternalSemaphoresWaitNodeSetParams(wait, &waiting(6));
    cuGraphExternalSemaphoresSignalNodeSetParams(signal, &signalling(semaphores, 7));
    let read = get(|out| cuGraphExternalSemaphoresWaitNodeGetParams(wait, out)).paramsArray as u64;
    same(peek(read), 6);
    same(get(|out| cuGraphExternalSemaphoresSignalNodeGetParams(signal, out)).numExtSems, 1);
    cuGraphExternalSemaphoresSignalNodeGetParams(wait, sink()).is(INVALID_VALUE);
    let executable = instantiate(graph);
    for point in [6, 8] {
        cuGraphLaunch(executable, stream);
        is_held();
        timeline.signal(point);
        same((digits.take(), timeline.has_reached(point + 1)), (3, true));
        cuGraphExecExternalSemaphoresWaitNodeSetParams(executable, wait, &waiting(8));
        cuGraphExecExternalSemaphoresSignalNodeSetParams(
            executable,
            signal,
            &signalling(semaphores, 9),
        );
    }
    cuDestroyExternalSemaphore(binary.imported);
    cuDestroyExternalSemaphore(binary.imported).is(INVALID_VALUE);
}
