// What a kernel usually takes from the host's headers, which NVRTC does not have.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

// The toolkit's headers have these as long long under NVRTC, which would change a kernel's name.
namespace cuda { namespace std {
typedef long __host_int64;
typedef unsigned long __host_uint64;
} }
using cuda::std::__host_int64;
using cuda::std::__host_uint64;
#define int64_t __host_int64
#define uint64_t __host_uint64
#define intptr_t __host_int64
#define uintptr_t __host_uint64
#define __extension__

namespace cooperative_groups {}
namespace cub {}
namespace nvcuda {}
namespace thrust {}
namespace std { using namespace ::cuda::std; }

#ifndef NULL
#define NULL nullptr
#endif
#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7F800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7FC00000)
#endif
#ifndef FLT_MAX
#define FLT_MAX 3.40282346638528859812e+38F
#define FLT_MIN 1.17549435082228750797e-38F
#define FLT_EPSILON 1.19209289550781250000e-7F
#define DBL_MAX 1.79769313486231570815e+308
#endif
#ifndef INT_MAX
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
