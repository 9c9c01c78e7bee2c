// Runs the generated sample on the host: just enough of CUDA, then the launches of `generated.rs`. It reads the arguments
// and the four buffers from its input, each after its size, and prints the two that were written.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define __device__
#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __maxnreg__(...)
// Blocks run one after another.
#define __shared__ static

static thread_local struct { unsigned x; } threadIdx;
static struct { unsigned x, y; } blockIdx;
static pthread_barrier_t barrier;

static void __syncthreads() { pthread_barrier_wait(&barrier); }
static bool __any_sync(unsigned, bool condition) { return condition; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static int __ffs(int x) { return __builtin_ffs(x); }

static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
    return ((unsigned long long)high << 32 | low) >> (bits & 31);
}

static unsigned __byte_perm(unsigned a, unsigned b, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= (((unsigned long long)b << 32 | a) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

template <class T> T __dp4a(T a, T b, T addend) {
    unsigned sum = addend;
    for (int i = 0; i < 32; i += 8) sum += (T(unsigned(a) << i) >> 24) * (T(unsigned(b) << i) >> 24);
    return sum;
}

#define ATOMIC(name, result)                                                                       \
    template <class T> T name(T* address, T value) {                                               \
        T old = __atomic_load_n(address, __ATOMIC_RELAXED);                                        \
        while (!__atomic_compare_exchange_n(address, &old, result, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {} \
        return old;                                                                                \
    }
ATOMIC(atomicAdd, T(unsigned(old) + value))
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))

#include "sample.cu"

static void* inputs[5];
static decltype(&compute_alone) kernel;

static void* run_thread(void* number) {
    threadIdx.x = (size_t)number;
    kernel(*(Arguments_*)inputs[0], (Unsized<u32>*)inputs[1], (Unsized<Record_>*)inputs[2], (Unsized<u32>*)inputs[3],
           (Unsized<u32>*)inputs[4]);
    return nullptr;
}

static void launch(decltype(kernel) chosen) {
    kernel = chosen;
    for (unsigned block = 0; block < 4; block++) {
        blockIdx = {block % 2, block / 2};
        pthread_t threads[32];
        for (size_t i = 0; i < 32; i++) pthread_create(&threads[i], nullptr, run_thread, (void*)i);
        for (pthread_t thread : threads) pthread_join(thread, nullptr);
    }
}

int main() {
    unsigned sizes[5];
    for (int i = 0; i < 5; i++) {
        if (!fread(&sizes[i], 4, 1, stdin) || !fread(inputs[i] = malloc(sizes[i]), sizes[i], 1, stdin)) return 1;
    }
    pthread_barrier_init(&barrier, nullptr, 32);
    launch(compute_alone);
    launch(compute_together);
    for (int i = 3; i < 5; i++) fwrite(inputs[i], sizes[i], 1, stdout);
}
