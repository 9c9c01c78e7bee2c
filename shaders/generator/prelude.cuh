// WGSL's types and built-in functions, for the generated code that follows. Functions are named as naga names them.

#pragma nv_diag_suppress 111, 177, 550  // Generated code has unreachable statements and unused variables.

typedef int i32;
typedef unsigned int u32;

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// A vec3 takes 12 bytes, but is aligned to 16 in a struct or an array.
template <class T, int N> struct alignas(N == 3 ? sizeof(T) : N * sizeof(T)) Vec {
    T parts[N];
    INLINE constexpr T& operator[](u32 index) { return parts[index]; }
    INLINE constexpr const T& operator[](u32 index) const { return parts[index]; }
};

template <class T> struct Element { T value; };
template <class T> struct alignas(16) Element<Vec<T, 3>> { Vec<T, 3> value; };

template <class T, int N> struct Array {
    Element<T> elements[N];
    template <class I> INLINE T& operator[](I index) { return elements[index].value; }
    template <class I> INLINE const T& operator[](I index) const { return elements[index].value; }
};

template <class T> struct Unsized {
    Element<T> first;
    template <class I> INLINE T& operator[](I index) { return (&first)[index].value; }
    template <class I> INLINE const T& operator[](I index) const { return (&first)[index].value; }
};

template <int N, class T> INLINE constexpr Vec<T, N> splat(T value) {
    Vec<T, N> vector{};
    UNROLL for (int i = 0; i < N; i++) vector[i] = value;
    return vector;
}

template <class V, class T> INLINE constexpr void append(V& vector, int& length, T part) { vector[length++] = part; }

template <class V, class T, int N> INLINE constexpr void append(V& vector, int& length, Vec<T, N> part) {
    UNROLL for (int i = 0; i < N; i++) vector[length++] = part[i];
}

// A vector of scalars and shorter vectors.
template <class V, class... Parts> INLINE constexpr V join(Parts... parts) {
    V vector{};
    int length = 0;
    (append(vector, length, parts), ...);
    return vector;
}

// These two index a vector that stays in registers.
template <class T, int N> INLINE T pick(Vec<T, N> vector, u32 index) {
    T picked = vector[0];
    UNROLL for (u32 i = 1; i < N; i++) {
        const T part = vector[i];
        picked = index == i ? part : picked;
    }
    return picked;
}

template <class T, int N> INLINE void place(Vec<T, N>& vector, u32 index, T value) {
    UNROLL for (u32 i = 0; i < N; i++) {
        const T part = vector[i];
        vector[i] = index == i ? value : part;
    }
}

// A condition that is the same for all threads. Unless a vote shows ptxas that, it prepares every enclosing loop for
// divergence; in a deep nest it then runs out of convergence barriers, and warps reach `__syncthreads` in pieces.
INLINE bool agreed(bool condition) { return __any_sync(~0u, condition); }

// A load that passes the multiprocessor's cache.
template <class T> INLINE T latest(const T& variable) { return *const_cast<const volatile T*>(&variable); }

// By value: `?:` on two variables chooses between their addresses, which takes both out of registers.
template <class T, class U> INLINE T choose(bool condition, T accept, U reject) { return condition ? accept : reject; }

INLINE u32 pack(u32 x, u32 y, u32 z, u32 w) {
    return __byte_perm(__byte_perm(x, y, 0x40), __byte_perm(z, w, 0x40), 0x5410);
}

// A division that has no result divides by 1 instead.
INLINE u32 divisor(u32, u32 b) { return b == 0 ? 1 : b; }
INLINE i32 divisor(i32 a, i32 b) { return b == 0 || (u32(a) == 1u << 31 && b == -1) ? 1 : b; }
template <class T> INLINE T Divide(T a, T b) { return a / divisor(a, b); }
template <class T> INLINE T Modulo(T a, T b) { return a % divisor(a, b); }

template <class T> INLINE T Min(T a, T b) { return min(a, b); }
template <class T> INLINE T Max(T a, T b) { return max(a, b); }
template <class T> INLINE T Clamp(T x, T low, T high) { return min(max(x, low), high); }
INLINE u32 Abs(u32 x) { return x; }
INLINE i32 Abs(i32 x) { return x < 0 ? 0u - x : x; }
INLINE i32 Sign(i32 x) { return Clamp(x, -1, 1); }
INLINE i32 CountOneBits(u32 x) { return __popc(x); }
INLINE i32 CountLeadingZeros(u32 x) { return __clz(x); }
INLINE i32 FirstLeadingBit(u32 x) { return 31 - __clz(x); }
INLINE i32 FirstLeadingBit(i32 x) { return 31 - __clz(x ^ x >> 31); }
INLINE i32 FirstTrailingBit(u32 x) { return __ffs(x) - 1; }

template <class T> INLINE T ExtractBits(T x, u32 offset, u32 count) {
    count = min(count, 32 - min(offset, 32u));
    return count == 0 ? 0 : T(u32(x) << (32 - count - offset)) >> (32 - count);
}

INLINE u32 InsertBits(u32 x, u32 bits, u32 offset, u32 count) {
    count = min(count, 32 - min(offset, 32u));
    return count == 0 ? x : x ^ ((x ^ bits << offset) & ~0u >> (32 - count) << offset);
}
