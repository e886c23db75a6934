#include "physics.cuh"

// Moves every particle forward by one time step.
__global__ void advance(Particle *particles, int count, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;

  Particle p = particles[i];
  float h = dt / kSubsteps;
  for (int step = 0; step < kSubsteps; step++) {
    p.vy -= (kGravity + drag(p.vy)) * h;
    p.vx += (wind(p.y) - drag(p.vx)) * h;
    p.x += p.vx * h;
    p.y += p.vy * h;
    if (p.y < 0.0f) {
      p.y = -p.y;
      p.vy *= -kBounce;
    }
  }
  particles[i] = p;
}

// Sums the kinetic energy of all particles, 256 to a block.
__global__ void energy(const Particle *particles, int count, float *total) {
  __shared__ float partial[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Particle p = i < count ? particles[i] : Particle{};
  partial[threadIdx.x] = 0.5f * (p.vx * p.vx + p.vy * p.vy);

  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
