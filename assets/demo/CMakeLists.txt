# The same link as a real build, if you have CMake and nvcc:
#   cmake -B build && cmake --build build && fatscope build
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80)
set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
project(particles CUDA)

# Built without IPO, so its function stays a call.
add_library(wind STATIC prebuilt/wind.cu)

add_library(particles STATIC advance.cu prebuilt/drag.cu)
target_link_libraries(particles wind)
set_target_properties(particles PROPERTIES
  INTERPROCEDURAL_OPTIMIZATION ON
  CUDA_RESOLVE_DEVICE_SYMBOLS ON)
