// Lanes that wait for other lanes of their warp. Each wait ends from sm_70 on.
#include "lanes.h"

__device__ void add_under_lock(unsigned *sum, unsigned x) {
    __threadfence();
    *(volatile unsigned *)sum += x;
    __threadfence();
}

__device__ unsigned total(unsigned *sum) {
    __syncthreads();
    return *(volatile unsigned *)sum;
}

// nvcc gives both loops one header.
BODY(lock_in_a_loop) {
    for (unsigned i = 0; i < zero + 3; i++) {
        while (atomicCAS(words, 0, 1));
        add_under_lock(words + 1, t);
        atomicExch(words, 0);
    }
    return total(words + 1);
}

BODY(semaphore_of_three) {
    while (atomicAdd(words, 1) >= 3) {
        atomicSub(words, 1);
        for (unsigned i = 0; i < t; i++) __nanosleep(1);
    }
    atomicAdd(words + 1, t);
    atomicSub(words, 1);
    return total(words + 1);
}

// Each thread looks at every flag in turn until the one before its own is set.
BODY(many_addresses) {
    volatile unsigned *flags = words;
    for (unsigned i = 0; t && !(i == t - 1 && flags[i]); i = (i + 1) % THREADS);
    return flags[t] = t ? flags[t - 1] * 3 + 1 : 5;
}

// The waiting lane is alone in its loop, and the lane that it waits for is past the branch.
BODY(writer_after_the_join) {
    volatile unsigned *flag = words + t / 32;
    unsigned seen = 0;
    if (t % 32 == 0) while (!(seen = *flag));
    if (t % 32 == 31) *flag = t;
    return seen;
}

BODY(poll_kept_in_memory) {
    if (t % 2) {
        __threadfence();
        atomicExch(words + t, t);
    } else {
        __shared__ unsigned seen[THREADS];
        do {
            seen[t] = atomicOr(words + t + 1, 0);
            __threadfence_block();
        } while (!seen[t ^ zero]);
    }
    return t;
}

__device__ __noinline__ bool try_lock(unsigned *lock) { return !atomicExch(lock, 1); }
__device__ __noinline__ void lock(unsigned *word) { while (!try_lock(word)); }
__device__ __noinline__ void unlock(unsigned *word) { atomicAnd(word, 0); }

BODY(lock_across_calls) {
    if (t % 3) lock(words), add_under_lock(words + 1, t), unlock(words);
    return total(words + 1);
}

__device__ __noinline__ unsigned descend(unsigned *words, unsigned depth, unsigned x) {
    unsigned kept[3] = {x, x * 3, depth};
    lock(words + 2 * depth);
    unsigned below = depth ? descend(words, depth - 1, x + 1) : 0;
    add_under_lock(words + 2 * depth + 1, x);
    unlock(words + 2 * depth);
    return below * 7 + kept[x % 3];
}

BODY(locks_in_recursion) {
    unsigned own = descend(words, t % 4, t);
    return own + total(words + 1) + total(words + 7);
}

// A persistent block takes jobs from a counter. LLVM would make two nested loops of it.
BODY(work_queue) {
    __shared__ unsigned job;
    for (unsigned sum = 0;;) {
        if (t == 0) job = atomicAdd(words, 1);
        __syncthreads();
        unsigned own = job;
        if (own >= zero + 4) return sum;
        sum = sum * 5 + own + t;
        __syncthreads();
        if (t == 0) words[1 + own] = 1;
    }
}

int main() {
    SHOW(lock_in_a_loop), SHOW(semaphore_of_three), SHOW(many_addresses), SHOW(writer_after_the_join);
    SHOW(poll_kept_in_memory), SHOW(lock_across_calls), SHOW(locks_in_recursion), SHOW(work_queue);
    SHOW(work_queue, dim3(8, 8));
}
