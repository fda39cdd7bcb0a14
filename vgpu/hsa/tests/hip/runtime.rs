//! HIP's own work: copies and fills, which are partly its own kernels, and launches.

use crate::harness::*;

use hip_runtime_sys::*;
use std::ptr::null_mut;

#[test]
fn copies_of_any_size_and_alignment() {
    let source: Vec<u8> = random_words(1 << 19, 1).into_iter().flat_map(u32::to_le_bytes).collect();
    let (from, to) = (Buffer::from(&source), Buffer::<u8>::new(source.len()));
    for (size, from_offset, to_offset) in
        [(1, 0, 0), (7, 1, 2), (4096, 0, 0), (10_001, 3, 16), (100_000, 4, 8), (1 << 20, 16, 32)]
    {
        hip!(hipMemset(to.pointer, 0x5a, source.len()));
        hip!(hipMemcpy(
            to.pointer.byte_add(to_offset),
            from.pointer.byte_add(from_offset),
            size,
            hipMemcpyDeviceToDevice
        ));
        let mut expected = vec![0x5a; source.len()];
        expected[to_offset..][..size].copy_from_slice(&source[from_offset..][..size]);
        assert!(to.read() == expected, "{size} bytes from {from_offset} to {to_offset}");
    }
}

#[test]
fn rectangles_are_filled_and_copied() {
    const PITCH: usize = 256;
    let (width, height) = (93, 17);
    let source: Vec<u8> = (0..width * height).map(|index| (index % 251) as u8).collect();
    let (first, second) = (Buffer::from(&[0u8; PITCH * 20]), Buffer::from(&[0u8; PITCH * 20]));
    hip!(hipMemcpy2D(
        first.pointer,
        PITCH,
        source.as_ptr().cast(),
        width,
        width,
        height,
        hipMemcpyHostToDevice
    ));
    hip!(hipMemset2D(second.pointer, PITCH, 7, 200, 19));
    hip!(hipMemcpy2D(
        second.pointer.byte_add(5),
        PITCH,
        first.pointer,
        PITCH,
        width,
        height,
        hipMemcpyDeviceToDevice
    ));
    for (index, byte) in second.read().into_iter().enumerate() {
        let expected = match (index % PITCH, index / PITCH) {
            (x @ 5.., y) if x < 5 + width && y < height => source[y * width + x - 5],
            (..200, ..19) => 7,
            _ => 0,
        };
        assert_eq!(byte, expected, "at {index}");
    }
}

#[test]
fn every_thread_of_a_grid_gets_its_coordinates() {
    let module = Module::new(
        r#"extern "C" __global__ void place(unsigned *out) {
            unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
            unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
            out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = x | y << 8 | z << 16;
        }"#,
    );
    let (out, stream) = (Buffer::<u32>::new(21 * 20 * 6), Stream::new());
    module.start("place", [3, 4, 2], [7, 5, 3], stream.0, &[out.address()]);
    stream.finish();
    let expected: Vec<u32> = (0..21 * 20 * 6)
        .map(|index| (index % 21) | (index / 21 % 20) << 8 | (index / 420) << 16)
        .collect();
    assert_eq!(out.read(), expected);
}

#[test]
fn a_tiled_product_is_timed_by_events() {
    const SIZE: usize = 64;
    let module = Module::new(
        r#"extern "C" __global__ void multiply(const float *a, const float *b, float *c, int n) {
            __shared__ float left[16][16], right[16][16];
            int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
            float sum = 0;
            for (int tile = 0; tile < n; tile += 16) {
                left[threadIdx.y][threadIdx.x] = a[row * n + tile + threadIdx.x];
                right[threadIdx.y][threadIdx.x] = b[(tile + threadIdx.y) * n + column];
                __syncthreads();
                for (int k = 0; k < 16; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
                __syncthreads();
            }
            c[row * n + column] = sum;
        }"#,
    );
    let [a, b] = [2, 3].map(|seed| {
        random_words(SIZE * SIZE, seed).iter().map(|word| (word % 64) as f32).collect::<Vec<_>>()
    });
    let (left, right, out, stream) =
        (Buffer::from(&a), Buffer::from(&b), Buffer::<f32>::new(SIZE * SIZE), Stream::new());
    let (mut events, mut milliseconds) = ([null_mut(); 2], 0.0);
    events.iter_mut().for_each(|event| hip!(hipEventCreate(event)));
    let started = std::time::Instant::now();
    hip!(hipEventRecord(events[0], stream.0));
    module.start(
        "multiply",
        [4, 4, 1],
        [16, 16, 1],
        stream.0,
        &[left.address(), right.address(), out.address(), SIZE as u64],
    );
    hip!(hipEventRecord(events[1], stream.0));
    stream.finish();
    hip!(hipEventElapsedTime(&mut milliseconds, events[0], events[1]));
    assert!(
        milliseconds > 0.0 && milliseconds <= started.elapsed().as_secs_f32() * 1e3,
        "{milliseconds} ms"
    );
    let element = |index: usize| {
        (0..SIZE).map(|k| a[index / SIZE * SIZE + k] * b[k * SIZE + index % SIZE]).sum()
    };
    assert_eq!(out.read(), (0..SIZE * SIZE).map(element).collect::<Vec<f32>>());
}

#[test]
fn module_variables_are_initialised_and_relocated() {
    let module = Module::new(
        r#"__device__ int numbers[3] = {5, 6, 7};
        __device__ int *pointer = &numbers[1];
        extern "C" __global__ void fetch(int *out) { out[threadIdx.x] = pointer[threadIdx.x]; }"#,
    );
    let out = Buffer::<i32>::new(2);
    module.run("fetch", 1, 2, &[out.address()]);
    assert_eq!(out.read(), [6, 7]);
}
