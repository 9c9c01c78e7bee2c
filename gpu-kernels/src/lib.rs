//! Internal to hevc-me: the GPU backends and each kernel's plain twin.
