// The word's decimal digits tell the order that launches ran in.
__global__ void append(int *word, int digit) { *word = *word * 10 + digit; }

__global__ void count(int *total) { atomicAdd(total, 1); }
