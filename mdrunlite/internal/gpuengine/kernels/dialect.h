// The kernels are written once, in what CUDA C and OpenCL C have in common.
// This file supplies the rest.

#ifdef __CUDACC__

#define KERNEL_FOR(groups) extern "C" __global__ __launch_bounds__(GROUP_SIZE, groups)
#define INLINE static __device__ __forceinline__
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define SHARED __shared__
#define IN_SHARED
#define IN_GLOBAL

#define group_id() ((int)blockIdx.x)
#define local_id() ((int)threadIdx.x)
#define synchronize() __syncthreads()
#define atomic_inc(p) atomicAdd(p, 1)
#define atomic_add atomicAdd
#define atomic_max atomicMax
#define as_int __float_as_int
#define as_uint __float_as_uint
#define as_float __int_as_float
#define warm_cache(p) asm volatile("prefetch.global.L2 [%0];" ::"l"(p))
#define read_only __ldg
// The compiler must hold this value in registers of a kind, and not piece it together at each use.
#define keep_whole(value, kind) asm("" : "+" kind(value))

// So many partners are on their way from memory at once.
#define MOLECULE_DEPTH 2
#define ATOM_DEPTH 3

// The lanes of a warp can vote, and read each other's values.
#define WARP 32
#define ballot(condition) __ballot_sync(~0u, condition)
#define any_lane(condition) __any_sync(~0u, condition)
#define from_lane(value, lane) __shfl_sync(~0u, value, lane)

typedef unsigned int uint;
typedef unsigned long ulong;

INLINE float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
INLINE float3 operator-(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
INLINE float3 operator*(float s, float3 a) { return make_float3(s * a.x, s * a.y, s * a.z); }
INLINE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE float3 cross(float3 a, float3 b) {
    return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

// Adds scale * d to a sum, where the compiler would branch or select.
INLINE void add_if(int condition, float3 *sum, float scale, float3 d) {
    asm("{ .reg .pred p; setp.ne.s32 p, %3, 0;\n"
        "@p fma.rn.ftz.f32 %0, %4, %5, %0; @p fma.rn.ftz.f32 %1, %4, %6, %1; @p fma.rn.ftz.f32 %2, %4, %7, %2; }"
        : "+f"(sum->x), "+f"(sum->y), "+f"(sum->z) : "r"(condition), "f"(scale), "f"(d.x), "f"(d.y), "f"(d.z));
}

INLINE int clamp(int v, int lo, int hi) { return min(max(v, lo), hi); }

#else

// Intel's compiler would choose 32, and run out of registers.
#ifdef cl_intel_required_subgroup_size
#define SUB_GROUP __attribute__((intel_reqd_sub_group_size(16)))
#else
#define SUB_GROUP
#endif

// With more, Intel's compiler would too, and AMD's would leave room for few waves.
#define MOLECULE_DEPTH 1
#define ATOM_DEPTH 2

#define KERNEL_FOR(groups) __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) SUB_GROUP
#define INLINE static inline __attribute__((always_inline))
#define IN(type) const __global type *restrict
#define OUT(type) __global type *restrict
#define SHARED __local
#define IN_SHARED __local
#define IN_GLOBAL __global

#define group_id() ((int)get_group_id(0))
#define local_id() ((int)get_local_id(0))
#define synchronize() barrier(CLK_LOCAL_MEM_FENCE)

#define warm_cache(p) prefetch(p, 1)
#define read_only(p) (*(p))
#define keep_whole(value, kind) (void)0
#define any_lane(condition) (condition)
#define add_if(condition, sum, scale, d) (*(sum) += ((condition) ? (scale) : 0.0f) * (d))

#define make_float3(x, y, z) ((float3)(x, y, z))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define make_int2(x, y) ((int2)(x, y))
#define make_int4(x, y, z, w) ((int4)(x, y, z, w))

#endif

// KERNEL_FOR leaves registers for so many work-groups on a multiprocessor.
#define KERNEL KERNEL_FOR(4)
#define GROUP_SIZE 128
#define global_id() (group_id() * GROUP_SIZE + local_id())

INLINE float3 xyz(float4 v) { return make_float3(v.x, v.y, v.z); }
INLINE float4 with_w(float3 v, float w) { return make_float4(v.x, v.y, v.z, w); }
