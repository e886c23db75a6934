#pragma once

#include <cub/block/block_reduce.cuh>

// Scales each row to a root mean square of 1. One block takes one row.
template <int Threads>
__global__ void rms_norm(float *rows, int n) {
    using Reduce = cub::BlockReduce<float, Threads>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ float scale;

    float *row = rows + blockIdx.x * n, squares = 0;
    for (int i = threadIdx.x; i < n; i += Threads) squares += row[i] * row[i];
    squares = Reduce(storage).Sum(squares);
    if (threadIdx.x == 0) scale = rsqrtf(squares / n + 1e-6f);
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += Threads) row[i] *= scale;
}
