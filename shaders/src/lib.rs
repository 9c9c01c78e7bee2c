//! Internal to hevc-me: the CUDA and WGSL kernel sources.
