// A libcuda.so.1 with nothing in it, as on a machine whose NVIDIA GPU has gone.
int decoy;
