// Preloaded, this makes the virtual GPU describe itself to HIP as other hardware. It cannot run their code.
//   OTHER_TARGET      a name of seven letters, for every GPU
//   OTHER_INTEGRATED  the GPUs that are part of the CPU, such as "0" or "01"
//   OTHER_WAVE64      the GPUs whose waves have 64 lanes
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NAME = 0, ISA_NAME = 1, WAVEFRONT_SIZE = 6, NODE = 0xa004, MEMORY_PROPERTIES = 0xa114 };

static int ask(const char *function, uint64_t object, int attribute, void *answer) {
    void *runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOLOAD | RTLD_LAZY);
    return ((int (*)(uint64_t, int, void *))dlsym(runtime, function))(object, attribute, answer);
}

static int lists(const char *variable, uint64_t agent) {
    uint32_t node;
    if (!getenv(variable) || ask("hsa_agent_get_info", agent, NODE, &node)) return 0;
    return strchr(getenv(variable), '0' + node - 1) != NULL;
}

static void change_target(char *name) {
    char *target = strstr(name, "gfx1100");
    if (target && getenv("OTHER_TARGET")) memcpy(target, getenv("OTHER_TARGET"), 7);
}

int hsa_agent_get_info(uint64_t agent, int attribute, void *answer) {
    int status = ask(__func__, agent, attribute, answer);
    if (status) return status;
    if (attribute == NAME) change_target(answer);
    if (attribute == WAVEFRONT_SIZE && lists("OTHER_WAVE64", agent)) *(uint32_t *)answer = 64;
    if (attribute == MEMORY_PROPERTIES && lists("OTHER_INTEGRATED", agent)) memset(answer, 0xff, 1);
    return 0;
}

int hsa_isa_get_info_alt(uint64_t isa, int attribute, void *answer) {
    int status = ask(__func__, isa, attribute, answer);
    if (!status && attribute == ISA_NAME) change_target(answer);
    return status;
}
