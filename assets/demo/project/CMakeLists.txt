# An ordinary project: each source is a whole program, and nothing is linked on the device.
# After `cmake -B build && cmake --build build`, fatscope also compares its code with the objects.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80 90)
set(CMAKE_CUDA_STANDARD 17)
project(layers CUDA)

add_library(layers STATIC src/dense.cu src/blur.cu src/transpose.cu)
target_compile_definitions(layers PRIVATE NDEBUG)
target_compile_options(layers PRIVATE -O3 --use_fast_math)
