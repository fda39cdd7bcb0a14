// Preloaded, it spoils the first write to a file whose path holds $FAULT_PATH: half is written, and
// then comes the signal $FAULT_SIGNAL. Without one, every such write finds the disk full.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
    static int spared;
    char link[32], path[4096] = "";
    const char *wanted = getenv("FAULT_PATH"), *signal = getenv("FAULT_SIGNAL"), *after = getenv("FAULT_AFTER");
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    // $FAULT_AFTER such writes succeed first.
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, wanted) || (after && spared++ < atoi(after))) {
        return syscall(SYS_write, file, bytes, count);
    }
    syscall(SYS_write, file, bytes, count / 2);
    // LLVM's handlers swallow the first.
    while (signal) raise(atoi(signal));
    errno = ENOSPC;
    return -1;
}
