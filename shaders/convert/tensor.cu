// Turns one frame of another library's tensor into packed 4:2:0: a thread for each 2x2 cell.
//
// The types are those of `gpu-kernels/src/convert.rs`. The host's `gather.rs` and `rgb.rs` define the samples.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef long long i64;

enum Element : u8 { BOOL, U8, U16, F16, BF16, F32, F64 };

struct Frame {
    const char* address;
    // In bytes: of rows, columns and channels.
    i64 strides[3];
    // Width and height. Beyond the source's, its last column and row are repeated.
    u16 source_size[2];
    u16 size[2];
    // Where its planes start, in bytes.
    u32 start;
    u8 index;
    Element element;
    u8 channels;
    u8 depth;
};

struct Component {
    int weights[3];
    int offset;
    u32 shift;
};

struct Table {
    Component components[3];
    int across[3];
    int down[4];
    // For each frame, the bits of some value that is out of range, or else 0.
    u32 faults[8];
};

#define INLINE static __device__ __forceinline__

INLINE float from_half(u32 bits) {
    const u32 magnitude = (bits & 0x7fff) << 13;
    const float value = magnitude >= 0x0f800000 ? __uint_as_float(magnitude | 0x7f800000) : __fmul_rn(__uint_as_float(magnitude), 0x1p112f);
    return bits >> 15 ? -value : value;
}

template <class T> INLINE T load(const char* address) {
    if (reinterpret_cast<unsigned long long>(address) % sizeof(T) == 0) return *reinterpret_cast<const T*>(address);
    T value;
    for (u32 i = 0; i < sizeof(T); i++) reinterpret_cast<char*>(&value)[i] = address[i];
    return value;
}

// One element, on a scale from 0 to `top`.
INLINE int level(const Frame& frame, Table* table, int x, int y, int channel, u32 top) {
    x = min(max(x, 0), min(int(frame.size[0]), int(frame.source_size[0])) - 1);
    y = min(max(y, 0), min(int(frame.size[1]), int(frame.source_size[1])) - 1);
    const char* address = frame.address + y * frame.strides[0] + x * frame.strides[1] + channel * frame.strides[2];
    float value;
    switch (frame.element) {
    case BOOL: return load<u8>(address) ? top : 0;
    case U8: return (load<u8>(address) * top + 127) / 255;
    case U16: value = load<u16>(address); break;
    case F16: value = from_half(load<u16>(address)); break;
    case BF16: value = __uint_as_float(u32(load<u16>(address)) << 16); break;
    case F32: value = load<float>(address); break;
    default: value = float(load<double>(address));
    }
    // Adding 1.5 * 2^23 leaves the nearest whole number in the low bits. The product must be rounded on its own.
    const float scaled = frame.element == U16 ? value : __fmul_rn(value, float(top));
    const u32 whole = __float_as_uint(__fadd_rn(scaled, 0x1.8p23f)) - 0x4b400000;
    if (whole <= top) return whole;
    table->faults[frame.index] = __float_as_uint(value);
    return 0;
}

INLINE int apply(const Component& component, const int (&colour)[3], int top) {
    const int* weights = component.weights;
    const int sum = weights[0] * colour[0] + weights[1] * colour[1] + weights[2] * colour[2] + component.offset;
    return min(max(sum >> component.shift, 0), top);
}

INLINE void store(const Frame& frame, u8* planes, u32 place, int sample) {
    if (frame.depth == 8) {
        planes[frame.start + place] = sample;
    } else {
        reinterpret_cast<u16*>(planes + frame.start)[place] = sample;
    }
}

extern "C" __global__ void convert(Frame frame, Table* table, u8* planes) {
    const int left = 2 * (blockIdx.x * blockDim.x + threadIdx.x), upper = 2 * blockIdx.y, width = frame.size[0];
    if (left >= width) return;
    const int top = (1 << frame.depth) - 1;
    const bool is_grey = frame.channels == 1;
    int sums[3] = {};
    for (int row = -1; row < 3; row++) {
        for (int column = -1; column < 2; column++) {
            const int x = left + column, y = upper + row, tap = is_grey ? 0 : table->down[row + 1] * table->across[column + 1];
            const bool is_own = column >= 0 && (row == 0 || row == 1);
            if (!is_own && tap == 0) continue;
            int colour[3] = {};
            for (int channel = 0; channel < 3; channel++) {
                if (channel < frame.channels) colour[channel] = level(frame, table, x, y, channel, is_grey ? top : 255);
                sums[channel] += tap * colour[channel];
            }
            if (is_own) store(frame, planes, y * width + x, is_grey ? colour[0] : apply(table->components[0], colour, top));
        }
    }
    const u32 area = width * frame.size[1], cell = blockIdx.y * (width / 2) + left / 2;
    for (int plane = 1; plane < 3; plane++) {
        store(frame, planes, area / 4 * (3 + plane) + cell, is_grey ? (top + 1) / 2 : apply(table->components[plane], sums, top));
    }
}
