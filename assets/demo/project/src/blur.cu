#include <algorithm>

static __global__ void blur_row(const float *in, float *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i + 1 < n) out[i] = 0.25f * in[i - 1] + 0.5f * in[i] + 0.25f * in[i + 1];
}

void blur(const float *in, float *out, int n) {
    blur_row<<<std::max(1, (n + 255) / 256), 256>>>(in, out, n);
}
