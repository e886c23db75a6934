// Sixteen CUB instances of a kernel that a macro declares, among host headers.
#include <iostream>
#include <string>
#include <vector>

#include <cub/cub.cuh>

struct Options { float scale; };

#define SORT_KERNEL(name) \
  template <class T, int Threads, int Items> __global__ void __launch_bounds__(Threads) name(T *data, Options options)

SORT_KERNEL(sort_tile) {
  using Sort = cub::BlockRadixSort<T, Threads, Items>;
  __shared__ typename Sort::TempStorage storage;
  T keys[Items];
  for (int i = 0; i < Items; i++) keys[i] = data[threadIdx.x * Items + i];
  Sort(storage).Sort(keys);
  for (int i = 0; i < Items; i++) data[threadIdx.x * Items + i] = keys[i] * options.scale;
}

template <class T, int Threads, int... Items> void launch(const std::vector<T *> &tiles) {
  for (T *tile : tiles) (sort_tile<T, Threads, Items><<<1, Threads>>>(tile, {}), ...);
  std::cout << "sorted " + std::to_string(tiles.size()) << '\n';
}

void sort_all(const std::vector<float *> &floats, const std::vector<int *> &ints) {
  launch<float, 128, 2, 4, 8, 12>(floats);
  launch<float, 256, 2, 4, 8, 12>(floats);
  launch<int, 128, 2, 4, 8, 12>(ints);
  launch<int, 256, 2, 4, 8, 12>(ints);
}
