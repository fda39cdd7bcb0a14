// NCCL with one rank. Its header comes only with 300 MB of library, so the few calls are declared here.

#include "check.h"

struct Id { char bytes[128]; };
using Communicator = void *;
enum { FLOAT = 7, DOUBLE = 8, SUM = 0, AVERAGE = 4, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };

extern "C" {
int ncclGetVersion(int *), ncclGetUniqueId(Id *), ncclGroupStart(), ncclGroupEnd();
int ncclCommInitRank(Communicator *, int ranks, Id, int rank), ncclCommInitAll(Communicator *, int count, const int *devices);
int ncclCommSplit(Communicator, int colour, int key, Communicator *, void *), ncclCommDestroy(Communicator);
int ncclCommCount(Communicator, int *), ncclCommUserRank(Communicator, int *), ncclCommCuDevice(Communicator, int *);
int ncclAllReduce(void *from, void *to, size_t, int type, int operation, Communicator, cudaStream_t);
int ncclBroadcast(void *from, void *to, size_t, int type, int root, Communicator, cudaStream_t);
int ncclAllGather(void *from, void *to, size_t, int type, Communicator, cudaStream_t);
int ncclSend(void *, size_t, int type, int peer, Communicator, cudaStream_t);
int ncclRecv(void *, size_t, int type, int peer, Communicator, cudaStream_t);
}

static void one_rank() {
  Id id;
  Communicator first, second, third;
  int version = 0, count = 0, rank = 1, device = 1;
  OK(ncclGetVersion(&version));
  OK(ncclGetUniqueId(&id));
  RETURNS(INVALID_ARGUMENT, ncclCommInitRank(&first, 1, id, 1));
  OK(ncclCommInitRank(&first, 1, id, 0));
  OK(ncclCommInitAll(&second, 1, nullptr));
  OK(ncclCommSplit(first, 0, 0, &third, nullptr));
  OK(ncclCommCount(third, &count) | ncclCommUserRank(third, &rank) | ncclCommCuDevice(second, &device));
  EXPECT(version / 10000 == 2 && count == 1 && rank == 0 && device == 0);

  cudaStream_t stream = new_stream();
  Array source(F64, 100), copy(F64, 100);
  auto expect_copied = [&](int from, int to) {
    std::copy(&source[from], &source[to], &copy[from]);
    EXPECT(copy.matches(0));
  };
  OK(ncclAllReduce(source, copy, 10, DOUBLE, AVERAGE, first, stream));
  expect_copied(0, 10);
  OK(ncclBroadcast(source, copy, 40, FLOAT, 0, second, stream));
  expect_copied(0, 20);
  OK(cudaGraphLaunch(capture(stream, copy, [&] { OK(ncclAllGather(source, copy, 30, DOUBLE, third, stream)); }), stream));
  expect_copied(0, 30);
  OK(ncclGroupStart());
  OK(ncclRecv(copy.at(50), 5, DOUBLE, 0, first, stream));
  OK(ncclSend(source.at(50), 5, DOUBLE, 0, first, stream));
  OK(ncclGroupEnd());
  expect_copied(50, 55);
  RETURNS(INVALID_ARGUMENT, ncclBroadcast(source, copy, 1, FLOAT, 1, second, stream));
  RETURNS(INVALID_USAGE, ncclGroupEnd());
}

int main(int count, char **arguments) { return run(count, arguments, {{"one_rank", one_rank}}); }
