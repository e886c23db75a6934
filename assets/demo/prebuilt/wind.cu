// The source of wind.o, which was built with CUDA 12.1, and without -dlto:
//   nvcc -dc -arch=sm_75 wind.cu

// The wind picks up with height, to a limit.
__device__ float wind(float height) { return fminf(0.3f * height, 12.0f); }
