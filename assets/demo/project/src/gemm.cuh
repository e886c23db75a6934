#pragma once

// Try 8 here and save: each thread then keeps 64 sums in registers.
constexpr int kPerThread = 4;

// C = A B, for matrices whose sizes are multiples of Tile and Depth.
template <typename T, int Tile, int Depth>
__global__ void tiled_gemm(const T *a, const T *b, T *c, int n, int k) {
    constexpr int side = Tile / kPerThread;
    __shared__ T a_tile[Depth][Tile], b_tile[Depth][Tile];
    T sums[kPerThread][kPerThread] = {};

    const int row = threadIdx.x / side * kPerThread, column = threadIdx.x % side * kPerThread;
    a += blockIdx.y * Tile * k;
    b += blockIdx.x * Tile;
    for (int start = 0; start < k; start += Depth) {
#pragma unroll 1
        for (int i = threadIdx.x; i < Tile * Depth; i += side * side) {
            a_tile[i % Depth][i / Depth] = a[i / Depth * k + start + i % Depth];
            b_tile[i / Tile][i % Tile] = b[(start + i / Tile) * n + i % Tile];
        }
        __syncthreads();
#pragma unroll 2
        for (int step = 0; step < Depth; ++step)
            for (int y = 0; y < kPerThread; ++y)
                for (int x = 0; x < kPerThread; ++x)
                    sums[y][x] += a_tile[step][row + y] * b_tile[step][column + x];
        __syncthreads();
    }

    c += (blockIdx.y * Tile + row) * n + blockIdx.x * Tile + column;
    for (int y = 0; y < kPerThread; ++y)
        for (int x = 0; x < kPerThread; ++x) c[y * n + x] = sums[y][x];
}
