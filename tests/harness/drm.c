// Preloaded, this stands in for Linux's DRM synchronisation objects on a machine without /dev/dri.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct handle { uint32_t handle, flags; int32_t fd; uint32_t pad; };
struct array { uint32_t *handles; uint32_t count, pad; };
struct timeline_array { uint32_t *handles; uint64_t *points; uint32_t count, flags; };
struct transfer { uint32_t from, to; uint64_t points[2]; uint32_t flags, pad; };
struct timeline_wait { uint32_t *handles; uint64_t *points; int64_t deadline; uint32_t count, flags, first, pad; };

#define REQUEST(number, type) (3ul << 30 | sizeof(type) << 16 | 'd' << 8 | number)
#define WAIT_FOR_SUBMIT 2

static int node = -1;
static _Atomic uint32_t objects;
// One more than the last point signalled, or 0.
static _Atomic uint64_t states[1 << 16];

int open64(const char *path, int flags, mode_t mode) {
    int file = ((int (*)(const char *, int, mode_t))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
    if (file >= 0 || strcmp(path, "/dev/dri/renderD128") != 0) return file;
    return node = memfd_create("render node", 0);
}

static int invalid(void) {
    errno = EINVAL;
    return -1;
}

int ioctl(int file, unsigned long request, void *data) {
    if (node < 0 || (request >> 8 & 0xff) != 'd')
        return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(file, request, data);
    struct handle *one = data;
    struct timeline_array *points = data;
    struct timeline_wait *wait = data;
    switch (request) {
    case REQUEST(0xbf, uint32_t[2]): // Create.
        one->handle = ++objects;
        return 0;
    case REQUEST(0xc0, uint32_t[2]): // Destroy.
        return 0;
    case REQUEST(0xc1, struct handle): // Handle to descriptor.
        one->fd = memfd_create("semaphore", 0);
        return write(one->fd, &one->handle, 4) == 4 ? 0 : -1;
    case REQUEST(0xc2, struct handle): // Descriptor to handle.
        return pread(one->fd, &one->handle, 4, 0) == 4 ? 0 : invalid();
    case REQUEST(0xc4, struct array): // Reset.
        states[*points->handles] = 0;
        return 0;
    case REQUEST(0xca, struct timeline_wait):
        while (states[*wait->handles] <= *wait->points) {
            if (!(wait->flags & WAIT_FOR_SUBMIT) || wait->count != 1) return invalid();
            usleep(200);
        }
        return 0;
    case REQUEST(0xcc, struct transfer):
        return (states[((struct transfer *)data)->to] = states[((struct transfer *)data)->from]) ? 0 : invalid();
    case REQUEST(0xcd, struct timeline_array): // Signal.
        states[*points->handles] = *points->points + 1;
        return points->count == 1 ? 0 : invalid();
    }
    return invalid();
}
