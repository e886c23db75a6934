// Change a number here and save: fatscope links again and shows the new PTX.
#pragma once

constexpr float kGravity = 9.81f;    // m/s^2
constexpr float kBounce = 0.75f;     // share of the speed that the floor gives back
constexpr int kSubsteps = 1;         // try 4, and watch the loop unroll

struct __align__(16) Particle {
  float x, y;
  float vx, vy;
};

// Defined in drag.fatbin, which has LTO-IR: the link inlines it.
__device__ float drag(float speed);

// Defined in wind.o, which has none: it stays a call. To see it inlined too, unlink
// wind.o with the space bar and open prebuilt/wind.cu with `o`.
__device__ float wind(float height);
