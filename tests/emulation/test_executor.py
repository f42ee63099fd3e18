"""Layer 2: the executor runs CUDA C++ as a GPU would, and catches planted faults."""

import platform

import numpy as np
import pytest

from gpu_spectral.backends.cuda.launch import read_source

from . import gxx
from .executor import Library
from .gxx import KernelError
from .toolchain import unavailable

SOURCE = """
#include <cuda_fp16.h>
__global__ void fill(float* out, int last) {
    if (global_thread() <= last) out[global_thread()] = 1;
}
template <int BARRIER>
__global__ void reverse(const int* in, int* out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = in[threadIdx.x];
    if (BARRIER == 1) __syncwarp();
    if (BARRIER == 2) __syncthreads();
    out[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
__global__ void peek(int* out, int at) {
    extern __shared__ int words[];
    out[blockIdx.x] = words[at];
    words[at] = 7;
}
__global__ void load_four(const float* in, float* out, int at) {
    out[0] = load_pack<4>(in + at).at[1];
}
__global__ void convert(float value, double* out) { out[0] = value, out[1] = widen(value); }
__global__ void collide(int* out) { out[0] = blockIdx.x; }
__global__ void strand(int* out) {
    if (threadIdx.x == 0) __syncthreads();
    else out[threadIdx.x] = __shfl_sync(ALL_LANES, 1, 0);
}
__global__ void lanes(int* out, int* tickets) {
    int lane = threadIdx.x;
    out[lane] = warp_sum(lane, 8);
    out[32 + lane] = __ballot_sync(ALL_LANES, lane % 8 == 0);
    out[64 + lane] = __match_any_sync(ALL_LANES, lane / 4);
    out[96 + lane] = __shfl_up_sync(ALL_LANES, lane, 1, 16);
    out[128 + lane] = atomicAdd(tickets, 1);
}
template <bool WAIT>
__global__ void product(const __half* a, const __half* b_transposed, float* out) {
    __shared__ __align__(16) __half tiles[2][16 * 16];
    int lane = threadIdx.x;
    cp_async_16(tiles[0] + 8 * lane, a + 8 * lane);
    if (lane < 16) cp_async_16(tiles[1] + 8 * lane, b_transposed + 8 * lane);
    cp_async_commit();
    if (WAIT) cp_async_wait<0>();
    __syncwarp();
    const unsigned* rows = (const unsigned*)tiles[0] + lane / 4 * 8 + lane % 4;
    const unsigned* columns = (const unsigned*)tiles[1] + lane / 4 * 8 + lane % 4;
    unsigned left[4] = {rows[0], rows[64], rows[4], rows[68]};
    float sums[4] = {};
    mma_m16n8k16(sums, left, columns[0], columns[4]);
    for (int i = 0; i < 4; i++) out[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sums[i];
}
"""
NAMES = ("fill", "peek", "load_four", "convert", "collide", "strand", "lanes")
NAMES += ("reverse<0>", "reverse<1>", "reverse<2>", "product<true>", "product<false>")


@pytest.fixture(scope="module", params=["native", "portable"])
def kernels(request):
    if reason := gxx.why_unavailable():
        unavailable(reason)
    source = read_source("common.cuh") + read_source("ptx.cuh") + SOURCE
    return Library(source, NAMES, portable=request.param == "portable").kernels


def test_an_overrun_of_one_element_is_caught(kernels):
    out = np.zeros(50, np.float32)
    kernels["fill"]((2,), (32,), (out, np.int32(49)))
    assert out.all()
    with pytest.raises(KernelError, match="out-of-bounds write of 4 bytes at byte 200"):
        kernels["fill"]((2,), (32,), (out, np.int32(50)))


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("threads", "barrier_needed"), [(32, 1), (64, 2)])
def test_a_missing_barrier_is_caught(kernels, threads, barrier_needed, backwards):
    values, out = np.arange(threads, dtype=np.int32), np.zeros(threads, np.int32)
    launch = ((1,), (threads,), (values, out), 0, backwards)
    kernels[f"reverse<{barrier_needed}>"](*launch)
    assert (out == values[::-1]).all()
    with pytest.raises(KernelError, match="race on shared memory"):
        kernels[f"reverse<{barrier_needed - 1}>"](*launch)


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros(4), np.int32(3)),
        (np.zeros(4, np.float32), 3),
        (np.zeros(8, np.float32)[::2], np.int32(3)),
        (np.float32(0), np.int32(3)),
        (np.zeros(4, np.float32),),
    ],
)
def test_a_wrong_argument_is_caught(kernels, arguments):
    with pytest.raises(KernelError, match="argument"):
        kernels["fill"]((1,), (32,), arguments)


def test_shared_memory_starts_dirty_in_each_block_and_has_bounds(kernels):
    out = np.zeros(2, np.int32)
    kernels["peek"]((2,), (1,), (out, np.int32(3)), shared=16)
    assert out.tolist() == [-1, -1]
    with pytest.raises(KernelError, match=r"out-of-bounds read .* shared memory"):
        kernels["peek"]((2,), (1,), (out, np.int32(4)), shared=16)


def test_a_misaligned_vector_load_is_caught(kernels):
    values, out = np.arange(8, dtype=np.float32), np.zeros(1, np.float32)
    kernels["load_four"]((1,), (1,), (values, out, np.int32(4)))
    assert out[0] == 5
    with pytest.raises(KernelError, match="misaligned"):
        kernels["load_four"]((1,), (1,), (values, out, np.int32(2)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Only x86-64 emulates flush-to-zero")
def test_subnormal_floats_flush_to_zero_unless_widened(kernels):
    out, tiny = np.ones(2), np.float32(-1e-42)
    kernels["convert"]((1,), (1,), (tiny, out))
    assert out.tolist() == [0, float(tiny)]
    assert tiny * np.float32(2) < 0


def test_a_race_between_blocks_is_caught(kernels):
    with pytest.raises(KernelError, match="another block"):
        kernels["collide"]((2,), (1,), (np.zeros(1, np.int32),))


def test_a_shuffle_that_a_lane_never_joins_is_caught(kernels):
    with pytest.raises(KernelError, match="deadlock"):
        kernels["strand"]((1,), (32,), (np.zeros(32, np.int32),))


@pytest.mark.parametrize("backwards", [False, True])
def test_warp_operations(kernels, backwards):
    out, lane = np.zeros((5, 32), np.int32), np.arange(32)
    kernels["lanes"]((1,), (32,), (out, np.zeros(1, np.int32)), backwards=backwards)
    assert (out[0] == lane // 8 * 64 + 28).all()
    assert (out[1] == 0x01010101).all()
    assert (out[2].view(np.uint32) == 15 << lane // 4 * 4).all()
    assert (out[3] == lane - (lane % 16 > 0)).all()
    assert (out[4] == (lane[::-1] if backwards else lane)).all()


def test_tensor_core_product_needs_its_copies_to_land(kernels):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, (rows, 16)).astype(np.float16) for rows in (16, 8))
    out = np.zeros((16, 8), np.float32)
    kernels["product<true>"]((1,), (32,), (a, b, out))
    assert (out == a.astype(float) @ b.T).all()
    kernels["product<false>"]((1,), (32,), (a, b, out))
    assert np.isnan(out).all()
