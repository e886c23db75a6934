// Transposes a matrix through a shared tile.
// Follow the help under Problems, save, and watch the cost.
__global__ void transpose(const float *in, float *out, int rows, int columns) {
    __shared__ float tile[32][32];
    const int x = threadIdx.x, y = threadIdx.y;
    const int left = blockIdx.x * 32, top = blockIdx.y * 32;

    tile[y][x] = in[(top + y) * columns + left + x];
    __syncthreads();
    out[(left + y) * rows + top + x] = tile[x][y];
}

// Both sizes are multiples of 32.
void transpose_matrix(const float *in, float *out, int rows, int columns) {
    transpose<<<dim3(columns / 32, rows / 32), dim3(32, 32)>>>(in, out, rows, columns);
}
