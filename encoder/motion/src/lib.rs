//! Internal to hevc-me: motion search on the CPU and the GPU.
