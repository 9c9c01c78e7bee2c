// Every CUDA kernel, as one module.

#include "bi.cuh"
#include "ceiling.cuh"
#include "decide.cuh"
#include "intra.cuh"
#include "refine.cuh"
#include "scout.cuh"
#include "search.cuh"
