// One source of the build that the benchmark captures. The word in capitals becomes its number.
#include <cuda_fp16.h>

#include <vector>

__device__ float scale(float);

__global__ void step_PART(__half *out, const float *in, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    out[i] = __float2half(scale(sinf(in[i] + PART)));
  }
}

void run_PART(__half *out, const std::vector<const float *> &inputs, int count) {
  for (const float *in : inputs) step_PART<<<64, 256>>>(out, in, count);
}
