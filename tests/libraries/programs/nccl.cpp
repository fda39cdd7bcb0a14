// NCCL with one rank. Its header comes only with 300 MB of library, so the calls are declared here.

#include "check.h"

struct Id { char bytes[128]; };
using Communicator = void *;
enum { FLOAT = 7, DOUBLE = 8, SUM = 0, AVERAGE = 4, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };

// Each function has a second name, for profilers to call.
static bool profiled;
#define DECLARE(result, name, ...) \
  extern "C" result nccl##name(__VA_ARGS__); \
  extern "C" result pnccl##name(__VA_ARGS__);
#define NCCL(name) (profiled ? pnccl##name : nccl##name)

DECLARE(int, GetVersion, int *)
DECLARE(const char *, GetErrorString, int)
DECLARE(const char *, GetLastError, Communicator)
DECLARE(int, GetUniqueId, Id *)
DECLARE(int, GroupStart)
DECLARE(int, GroupEnd)
DECLARE(int, MemAlloc, void **, size_t)
DECLARE(int, MemFree, void *)
DECLARE(int, CommInitRank, Communicator *, int ranks, Id, int rank)
DECLARE(int, CommInitRankConfig, Communicator *, int ranks, Id, int rank, void *)
DECLARE(int, CommInitRankScalable, Communicator *, int ranks, int rank, int count, Id *, void *)
DECLARE(int, CommInitAll, Communicator *, int count, const int *devices)
DECLARE(int, CommSplit, Communicator, int colour, int key, Communicator *, void *)
DECLARE(int, CommFinalize, Communicator)
DECLARE(int, CommDestroy, Communicator)
DECLARE(int, CommAbort, Communicator)
DECLARE(int, CommCount, Communicator, int *)
DECLARE(int, CommUserRank, Communicator, int *)
DECLARE(int, CommCuDevice, Communicator, int *)
DECLARE(int, CommGetAsyncError, Communicator, int *)
DECLARE(int, CommRegister, Communicator, void *, size_t, void **)
DECLARE(int, CommDeregister, Communicator, void *)
DECLARE(int, AllReduce, void *from, void *to, size_t, int type, int operation, Communicator, cudaStream_t)
DECLARE(int, ReduceScatter, void *from, void *to, size_t, int type, int operation, Communicator, cudaStream_t)
DECLARE(int, Reduce, void *from, void *to, size_t, int type, int operation, int root, Communicator, cudaStream_t)
DECLARE(int, Broadcast, void *from, void *to, size_t, int type, int root, Communicator, cudaStream_t)
DECLARE(int, Gather, void *from, void *to, size_t, int type, int root, Communicator, cudaStream_t)
DECLARE(int, Scatter, void *from, void *to, size_t, int type, int root, Communicator, cudaStream_t)
DECLARE(int, AllGather, void *from, void *to, size_t, int type, Communicator, cudaStream_t)
DECLARE(int, AlltoAll, void *from, void *to, size_t, int type, Communicator, cudaStream_t)
DECLARE(int, Bcast, void *, size_t, int type, int root, Communicator, cudaStream_t)
DECLARE(int, Send, void *, size_t, int type, int peer, Communicator, cudaStream_t)
DECLARE(int, Recv, void *, size_t, int type, int peer, Communicator, cudaStream_t)

// With one rank, every operation is a copy.
static void operations(Communicator ranks) {
  cudaStream_t stream = new_stream();
  Array source(F64, 100), copy(F64, 100);
  auto expect_copied = [&](int from, int to) {
    std::copy(&source[from], &source[to], &copy[from]);
    EXPECT(copy.matches(0));
  };
  OK(NCCL(AllReduce)(source, copy, 5, DOUBLE, AVERAGE, ranks, stream)), expect_copied(0, 5);
  OK(NCCL(ReduceScatter)(source, copy, 10, DOUBLE, SUM, ranks, stream)), expect_copied(0, 10);
  OK(NCCL(Reduce)(source, copy, 15, DOUBLE, SUM, 0, ranks, stream)), expect_copied(0, 15);
  OK(NCCL(Broadcast)(source, copy, 40, FLOAT, 0, ranks, stream)), expect_copied(0, 20);
  OK(NCCL(Gather)(source, copy, 25, DOUBLE, 0, ranks, stream)), expect_copied(0, 25);
  OK(NCCL(Scatter)(source, copy, 30, DOUBLE, 0, ranks, stream)), expect_copied(0, 30);
  OK(NCCL(AlltoAll)(source, copy, 35, DOUBLE, ranks, stream)), expect_copied(0, 35);
  OK(NCCL(Bcast)(copy, 100, DOUBLE, 0, ranks, stream)), expect_copied(0, 35);
  OK(cudaGraphLaunch(capture(stream, copy, [&] { OK(NCCL(AllGather)(source, copy, 40, DOUBLE, ranks, stream)); }), stream));
  expect_copied(0, 40);
  OK(NCCL(GroupStart)());
  OK(NCCL(Recv)(copy.at(50), 5, DOUBLE, 0, ranks, stream));
  OK(NCCL(Send)(source.at(50), 5, DOUBLE, 0, ranks, stream));
  OK(NCCL(GroupEnd)());
  expect_copied(50, 55);
  RETURNS(INVALID_ARGUMENT, NCCL(Broadcast)(source, copy, 1, FLOAT, 1, ranks, stream));
  RETURNS(INVALID_USAGE, NCCL(GroupEnd)());
}

static void communicators() {
  Id ids[3];
  Communicator all[5];
  int version = 0;
  OK(NCCL(GetVersion)(&version));
  for (Id &id : ids) OK(NCCL(GetUniqueId)(&id));
  EXPECT(version / 10000 == 2 && memcmp(&ids[0], &ids[1], sizeof(Id)));
  RETURNS(INVALID_ARGUMENT, NCCL(CommInitRank)(&all[0], 1, ids[0], 1));
  EXPECT(strstr(NCCL(GetErrorString)(INVALID_ARGUMENT), "invalid argument") && *NCCL(GetLastError)(nullptr));
  OK(NCCL(CommInitRank)(&all[0], 1, ids[0], 0));
  OK(NCCL(CommInitRankConfig)(&all[1], 1, ids[1], 0, nullptr));
  OK(NCCL(CommInitRankScalable)(&all[2], 1, 0, 1, &ids[2], nullptr));
  OK(NCCL(CommInitAll)(&all[3], 1, nullptr));
  OK(NCCL(CommSplit)(all[0], 0, 0, &all[4], nullptr));
  for (Communicator ranks : all) {
    int count = 0, rank = 1, device = 1, error = 1;
    OK(NCCL(CommCount)(ranks, &count) | NCCL(CommUserRank)(ranks, &rank) | NCCL(CommCuDevice)(ranks, &device));
    OK(NCCL(CommGetAsyncError)(ranks, &error));
    EXPECT(count == 1 && rank == 0 && device == 0 && error == 0);
  }
  operations(all[4]);

  Array numbers(F64, 10);
  void *memory = nullptr, *registration;
  OK(NCCL(MemAlloc)(&memory, 80)), OK(NCCL(CommRegister)(all[0], memory, 80, &registration));
  OK(NCCL(AllGather)(numbers, memory, 10, DOUBLE, all[0], nullptr)), OK(cudaMemset(numbers, 0, 80));
  OK(NCCL(AllGather)(memory, numbers, 10, DOUBLE, all[0], nullptr));
  EXPECT(numbers.matches(0));
  OK(NCCL(CommDeregister)(all[0], registration)), OK(NCCL(MemFree)(memory));
  OK(NCCL(CommAbort)(all[4]));
  for (int i = 0; i < 4; i++) OK(NCCL(CommFinalize)(all[i])), OK(NCCL(CommDestroy)(all[i]));
}

static void one_rank() {
  for (bool value : {false, true}) profiled = value, about("profiled %d", value), communicators();
}

int main(int count, char **arguments) { return run(count, arguments, {PART(one_rank)}); }
