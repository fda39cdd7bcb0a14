// Runs one block on the host as the PTX manual describes it: each thread makes progress on its own,
// and a sync waits for all its members that have not ended. Threads are coroutines.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <vector>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;

constexpr u32 THREADS = 64, LANES = 32, FULL = 0xffffffff;

namespace model {

enum Kind { BARRIER, WARP, BALLOT, SHUFFLE, BUTTERFLY, MATCH, SUM, MATRIX };

struct Thread {
    ucontext_t context;
    std::vector<char> stack = std::vector<char>(256 << 10);
    bool has_ended, is_waiting;
    Kind kind;
    u64 members, given;
    // After a sync: who took part, and what each gave.
    u64 met, got[THREADS];
};

static Thread threads[THREADS];
static ucontext_t scheduler;
static u32 current;

inline void yield() { swapcontext(&threads[current].context, &scheduler); }

inline void release_if_complete(Kind kind, u64 members) {
    u64 met = 0;
    for (u32 id = 0; id < THREADS; id++) {
        const Thread &other = threads[id];
        if (!(members >> id & 1) || other.has_ended) continue;
        if (!other.is_waiting || other.kind != kind || other.members != members) return;
        met |= u64(1) << id;
    }
    for (u32 id = 0; id < THREADS; id++) {
        if (!(met >> id & 1)) continue;
        threads[id].is_waiting = false;
        threads[id].met = met;
        for (u32 from = 0; from < THREADS; from++) threads[id].got[from] = threads[from].given;
    }
}

inline const Thread &meet(Kind kind, u64 members, u64 given) {
    Thread &self = threads[current];
    self.is_waiting = true, self.kind = kind, self.members = members, self.given = given;
    for (release_if_complete(kind, members); self.is_waiting; release_if_complete(kind, members)) {
        yield();
        if (!self.is_waiting) break;
    }
    return self;
}

// What the lanes of one warp gave to a sync.
struct Lanes {
    u32 met;
    u64 got[LANES];
};

inline Lanes meet_in_warp(Kind kind, u32 mask, u64 given) {
    u32 first = current / LANES * LANES;
    const Thread &self = meet(kind, u64(mask) << first, given);
    Lanes lanes{u32(self.met >> first), {}};
    for (u32 lane = 0; lane < LANES; lane++) {
        if (lanes.met >> lane & 1) lanes.got[lane] = self.got[first + lane];
    }
    return lanes;
}

static void (*body)(u32 id);

inline void run_block(void (*each)(u32 id)) {
    body = each;
    for (Thread &thread : threads) {
        thread.has_ended = thread.is_waiting = false;
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
        thread.context.uc_link = &scheduler;
        makecontext(&thread.context, [] { body(current), threads[current].has_ended = true; }, 0);
    }
    for (bool is_running = true; is_running;) {
        is_running = false;
        for (current = 0; current < THREADS; current++) {
            if (threads[current].has_ended) continue;
            is_running = true;
            swapcontext(&scheduler, &threads[current].context);
        }
    }
}

}  // namespace model
