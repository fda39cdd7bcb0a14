// Stands for rocSPARSE, MIOpen and rocBLAS as built for other GPUs than this one.
#include <stdlib.h>

// rocSPARSE launches a kernel here, and so fails with rocsparse_status_internal_error.
int rocsparse_create_handle(void **handle) {
    return 6;
}

// MIOpen gives some convolutions to rocBLAS, which ends the process.
int miopenCreateConvolutionDescriptor(void **descriptor) {
    abort();
}
