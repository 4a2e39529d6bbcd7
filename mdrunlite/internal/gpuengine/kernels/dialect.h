// The kernels are written once, in what CUDA C and OpenCL C have in common.
// This file supplies the rest.

#ifdef __CUDACC__

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 4)
#define INLINE static __device__ __forceinline__
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define SHARED __shared__
#define IN_SHARED

#define group_id() ((int)blockIdx.x)
#define local_id() ((int)threadIdx.x)
#define synchronize() __syncthreads()
#define atomic_inc(p) atomicAdd(p, 1)
#define atomic_max atomicMax
#define as_int __float_as_int
#define as_float __int_as_float
#define warm_cache(p) asm volatile("prefetch.global.L2 [%0];" ::"l"(p))

typedef unsigned int uint;

INLINE float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
INLINE float3 operator-(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
INLINE float3 operator*(float s, float3 a) { return make_float3(s * a.x, s * a.y, s * a.z); }
INLINE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE float3 cross(float3 a, float3 b) {
    return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
INLINE int clamp(int v, int lo, int hi) { return min(max(v, lo), hi); }

#else

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define INLINE static inline __attribute__((always_inline))
#define IN(type) const __global type *restrict
#define OUT(type) __global type *restrict
#define SHARED __local
#define IN_SHARED __local

#define group_id() ((int)get_group_id(0))
#define local_id() ((int)get_local_id(0))
#define synchronize() barrier(CLK_LOCAL_MEM_FENCE)

#define warm_cache(p) prefetch(p, 1)

#define make_float3(x, y, z) ((float3)(x, y, z))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define make_int2(x, y) ((int2)(x, y))
#define make_int4(x, y, z, w) ((int4)(x, y, z, w))
#define make_uint4(x, y, z, w) ((uint4)(x, y, z, w))

#endif

#define GROUP_SIZE 128
#define global_id() (group_id() * GROUP_SIZE + local_id())

INLINE float3 xyz(float4 v) { return make_float3(v.x, v.y, v.z); }
INLINE float4 with_w(float3 v, float w) { return make_float4(v.x, v.y, v.z, w); }
