#include <stdexcept>

#include "gemm.cuh"
#include "norm.cuh"

template <typename T, int Tile, int Depth>
static void launch(const T *a, const T *b, T *c, int m, int n, int k) {
    if (m % Tile || n % Tile || k % Depth) throw std::invalid_argument("the sizes do not fit the tile");
    constexpr int side = Tile / kPerThread;
    tiled_gemm<T, Tile, Depth><<<dim3(n / Tile, m / Tile), side * side>>>(a, b, c, n, k);
}

void dense(const float *a, const float *b, float *c, int m, int n, int k) {
    if (m >= 1024)
        launch<float, 128, 8>(a, b, c, m, n, k);
    else
        launch<float, 64, 16>(a, b, c, m, n, k);
    rms_norm<256><<<m, 256>>>(c, n);
}

void dense(const double *a, const double *b, double *c, int m, int n, int k) {
    launch<double, 64, 16>(a, b, c, m, n, k);
}
