// demanding_host HABIT: compiles and launches a kernel in a process that has this habit, and prints
// the kernel's results, then anything that was disturbed.
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <cuda.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

// A constant and a sum that depend on the rounding mode, and a denormal sum.
static std::string PTX = R"(.version 8.0 .target sm_80 .address_size 64
.entry k(.param .u64 p) {
    .reg .b64 a; .reg .f32 x, y;
    ld.param.u64 a, [p];
    st.f32 [a], 0.7;
    ld.f32 x, [a+4]; add.rn.f32 y, x, 0f30800000; st.f32 [a+4], y;
    ld.f32 x, [a+8]; add.rn.f32 y, x, x; st.f32 [a+8], y;
})";

static volatile sig_atomic_t children_ended;

static void *launch(void *) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory;
    unsigned words[] = {0, 0x3f800000, 3};
    void *parameters[] = {&memory};
    if (cuInit(0) || cuCtxCreate(&context, 0, 0) || cuMemAlloc(&memory, sizeof words) ||
        cuMemcpyHtoD(memory, words, sizeof words) || cuModuleLoadData(&module, PTX.c_str()) ||
        cuModuleGetFunction(&kernel, module, "k") ||
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) ||
        cuMemcpyDtoH(words, memory, sizeof words)) {
        puts("failed");
    } else {
        printf("%x %x %x\n", words[0], words[1], words[2]);
    }
    fflush(stdout);
    return nullptr;
}

static void on_signal(int number) { children_ended = children_ended + (number == SIGCHLD); }

// It has handlers that do not restart calls, a timer, and a child of its own.
static void with_signals() {
    const int handled[] = {SIGCHLD, SIGALRM, SIGINT, SIGTERM, SIGSEGV, SIGABRT, SIGUSR1};
    struct sigaction action = {};
    action.sa_handler = on_signal;
    for (int number : handled) sigaction(number, &action, nullptr);
    signal(SIGPIPE, SIG_DFL);
    pid_t child = fork();
    while (child == 0) pause();
    itimerval often = {{0, 2000}, {0, 2000}}, never = {};
    setitimer(ITIMER_REAL, &often, nullptr);
    launch(nullptr);
    setitimer(ITIMER_REAL, &never, nullptr);

    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    for (int number : handled) {
        sigaction(number, nullptr, &action);
        if (action.sa_handler != on_signal || sigismember(&blocked, number)) printf("signal %d changed\n", number);
    }
    if (children_ended) puts("SIGCHLD came");
    kill(child, SIGKILL);
    if (TEMP_FAILURE_RETRY(wait(nullptr)) != child || waitpid(-1, nullptr, WNOHANG | __WALL) != -1) puts("another child");
}

// It closes every descriptor that it did not open, and then has a file under each number.
static void closing_descriptors() {
    const int END = 1000;
    launch(nullptr);
    int file = fileno(tmpfile());
    for (int number = 3; number < END; number++) dup2(file, number);
    PTX.insert(PTX.find("ld.param"), "membar.gl;");
    launch(nullptr);
    struct stat status;
    for (int number = 3; number < END; number++) {
        if (fstat(number, &status) || status.st_size) printf("descriptor %d was closed or written to\n", number);
    }
}

int main(int, char **argv) {
    std::string habit = argv[1];
    if (habit == "signals") {
        with_signals();
    } else if (habit == "ignores-children") {
        signal(SIGCHLD, SIG_IGN);
        launch(nullptr);
    } else if (habit == "float-modes") {
        fesetround(FE_UPWARD);
        _mm_setcsr(_mm_getcsr() | 0x8040);
        unsigned mode = _mm_getcsr();
        launch(nullptr);
        if ((_mm_getcsr() ^ mode) >> 6) puts("the mode changed");
    } else if (habit == "small-stack") {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 256 << 10);
        pthread_create(&thread, &attributes, launch, nullptr);
        pthread_join(thread, nullptr);
    } else if (habit == "closes-descriptors") {
        closing_descriptors();
    } else if (habit == "cancels") {
        // The request is pending throughout the thread's calls.
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, [](void *) { return pthread_cancel(pthread_self()), launch(nullptr); }, nullptr);
        pthread_join(thread, &result);
        if (result != PTHREAD_CANCELED) puts("the request was lost");
    } else if (habit == "killed-after-fork") {
        // The child, which holds the workers' sockets, lives until a file is removed.
        launch(nullptr);
        if (fork() != 0) raise(SIGKILL);
        while (access(argv[2], F_OK) == 0) usleep(20000);
        _exit(0);
    }
}
