// The source of drag.fatbin, which was built with CUDA 12.1:
//   nvcc -fatbin -rdc=true -gencode arch=compute_75,code=[lto_75,sm_75,compute_75] drag.cu

// Air resistance grows with the square of the speed.
__device__ float drag(float speed) { return 0.02f * speed * fabsf(speed); }
