// NCCL. Its header comes only with 300 MB of library, so the calls are declared here.

#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <memory>

#include "check.h"

struct Id { char bytes[128]; };
using Communicator = void *;
enum { INT = 2, HALF = 6, FLOAT = 7, DOUBLE = 8, BFLOAT = 9 };
enum { SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE };
enum { INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };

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

// One of two ranks. Each knows what the other sends.
struct Rank {
  int number;
  Communicator ranks;
  cudaStream_t stream;
};

static double sent(int rank, int index) { return (index * (3 + 2 * rank) + rank) % 11 - 5; }

// Runs one operation on each of this process's ranks, as a group. Each has 2 * count elements to send
// and as many to receive. `result` gives NaN for those that must be left alone.
static void exchange(const char *name, std::vector<Rank> &ours, const Type &type, int count,
                     std::function<int(Rank &, Array &from, Array &to)> operation,
                     std::function<double(int rank, int index)> result, bool captures = false) {
  about("%s of %d %s", name, count, type.name);
  std::vector<std::unique_ptr<Array>> from, to;
  for (Rank &rank : ours) {
    Numbers values;
    for (int i = 0; i < 2 * count; i++) values.push_back(sent(rank.number, i));
    OK(cudaSetDevice(rank.number));
    from.emplace_back(new Array(type, values)), to.emplace_back(new Array(type, 2 * count));
  }
  auto queue = [&] {
    OK(ncclGroupStart());
    for (size_t i = 0; i < ours.size(); i++) OK(operation(ours[i], *from[i], *to[i]));
    OK(ncclGroupEnd());
  };
  if (captures) OK(cudaGraphLaunch(capture(ours[0].stream, *to[0], queue), ours[0].stream));
  else queue();
  for (size_t i = 0; i < ours.size(); i++) {
    OK(cudaSetDevice(ours[i].number)), OK(cudaStreamSynchronize(ours[i].stream));
    for (int index = 0; index < 2 * count; index++)
      if (double value = result(ours[i].number, index); !std::isnan(value)) (*to[i])[index] = value;
    EXPECT(to[i]->matches(0));
  }
}

#define CALL(name, ...) [&](Rank &it, Array &from, Array &to) { return nccl##name(__VA_ARGS__, it.ranks, it.stream); }
#define GIVES(...) [&](int rank, int i) -> double { return __VA_ARGS__; }

static void collectives(std::vector<Rank> ours) {
  const int n = 100;
  auto sum = [](int i) { return sent(0, i) + sent(1, i); };
  for (Rank &rank : ours) {
    int count = 0, number = -1, device = -1, error = 1;
    OK(ncclCommCount(rank.ranks, &count) | ncclCommUserRank(rank.ranks, &number) | ncclCommCuDevice(rank.ranks, &device));
    OK(ncclCommGetAsyncError(rank.ranks, &error));
    EXPECT(count == 2 && number == rank.number && device == rank.number && error == 0);
  }
  for (auto [type, code] : {std::pair{F32, FLOAT}, {F16, HALF}, {BF16, BFLOAT}, {F64, DOUBLE}, {I32, INT}})
    exchange("sum", ours, type, n, CALL(AllReduce, from, to, 2 * n, code, SUM), GIVES(sum(i)));
  // RCCL has another protocol for large messages.
  exchange("sum", ours, F32, 300000, CALL(AllReduce, from, to, 600000, FLOAT, SUM), GIVES(sum(i)));
  exchange("product", ours, F32, n, CALL(AllReduce, from, to, 2 * n, FLOAT, PRODUCT), GIVES(sent(0, i) * sent(1, i)));
  exchange("maximum", ours, F32, n, CALL(AllReduce, from, to, 2 * n, FLOAT, MAXIMUM), GIVES(fmax(sent(0, i), sent(1, i))));
  exchange("minimum", ours, I32, n, CALL(AllReduce, from, to, 2 * n, INT, MINIMUM), GIVES(fmin(sent(0, i), sent(1, i))));
  exchange("average", ours, F32, n, CALL(AllReduce, from, to, 2 * n, FLOAT, AVERAGE), GIVES(sum(i) / 2));
  exchange("reduce", ours, F32, n, CALL(Reduce, from, to, 2 * n, FLOAT, SUM, 1), GIVES(rank == 1 ? sum(i) : NAN));
  exchange("reduce-scatter", ours, F32, n, CALL(ReduceScatter, from, to, n, FLOAT, SUM), GIVES(i < n ? sum(rank * n + i) : NAN));
  exchange("broadcast", ours, F32, n, CALL(Broadcast, from, to, 2 * n, FLOAT, 1), GIVES(sent(1, i)));
  exchange("all-gather", ours, F32, n, CALL(AllGather, from, to, n, FLOAT), GIVES(sent(i / n, i % n)));
  exchange("all-to-all", ours, F32, n, CALL(AlltoAll, from, to, n, FLOAT), GIVES(sent(i / n, rank * n + i % n)));
  exchange("gather", ours, F32, n, CALL(Gather, from, to, n, FLOAT, 0), GIVES(rank == 0 ? sent(i / n, i % n) : NAN));
  exchange("scatter", ours, F32, n, CALL(Scatter, from, to, n, FLOAT, 1), GIVES(i < n ? sent(1, rank * n + i) : NAN));
  auto swap = [&](Rank &it, Array &from, Array &to) {
    return ncclSend(from, 2 * n, FLOAT, 1 - it.number, it.ranks, it.stream) | ncclRecv(to, 2 * n, FLOAT, 1 - it.number, it.ranks, it.stream);
  };
  exchange("send and receive", ours, F32, n, swap, GIVES(sent(1 - rank, i)));
  if (ours.size() == 1) exchange("captured sum", ours, F32, n, CALL(AllReduce, from, to, 2 * n, FLOAT, SUM), GIVES(sum(i)), true);

  // The new communicator numbers the ranks backwards.
  std::vector<Rank> split = ours;
  OK(ncclGroupStart());
  for (size_t i = 0; i < ours.size(); i++) OK(ncclCommSplit(ours[i].ranks, 0, -ours[i].number, &split[i].ranks, nullptr));
  OK(ncclGroupEnd());
  exchange("split", split, F32, n, CALL(Broadcast, from, to, 2 * n, FLOAT, 1), GIVES(sent(0, i)));
  // Neither may abort while the other is still receiving.
  exchange("sum", ours, F32, n, CALL(AllReduce, from, to, 2 * n, FLOAT, SUM), GIVES(sum(i)));
  for (Rank &rank : split) OK(ncclCommAbort(rank.ranks));
  for (Rank &rank : ours) OK(ncclCommDestroy(rank.ranks));
}

static Rank on_device(int number, Communicator ranks) {
  OK(cudaSetDevice(number));
  return {number, ranks, new_stream()};
}

static void two_devices() {
  Communicator all[2];
  if (OK(ncclCommInitAll(all, 2, nullptr))) collectives({on_device(0, all[0]), on_device(1, all[1])});
}

// It must be the process's first use of CUDA.
static void two_processes() {
  Id id;
  int channel[2], status = -1;
  OK(pipe(channel));
  int number = fork() == 0;
  if (number == 0) OK(ncclGetUniqueId(&id));
  EXPECT((number == 0 ? write(channel[1], &id, sizeof id) : read(channel[0], &id, sizeof id)) == sizeof id);
  Rank rank = on_device(number, nullptr);
  if (OK(ncclCommInitRank(&rank.ranks, 2, id, number))) collectives({rank});
  if (number == 1) exit(failures != 0);
  EXPECT(wait(&status) > 0 && status == 0);
}

// As between GPUs that cannot reach each other's memory.
static void shared_memory() { setenv("NCCL_P2P_DISABLE", "1", 1), two_processes(); }

// As between machines.
static void sockets() { setenv("NCCL_SHM_DISABLE", "1", 1), shared_memory(); }

int main(int count, char **arguments) {
  if (count == 1) return run(count, arguments, {PART(one_rank)});
  return run(count, arguments, {PART(one_rank), PART(two_devices), PART(two_processes), PART(shared_memory), PART(sockets)});
}
