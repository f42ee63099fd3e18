// Filling and reading a table, which holds each pair of nodes once.
#include "pairs.cuh"

// A block fills one tile, and each of its warps a group of the rows.
template <typename T>
__global__ void __launch_bounds__(WARPS * WARP, 2)
    tabulate(int form, T slope, int columns, const T* __restrict__ points, int cells,
             T* __restrict__ table, i64 first_block) {
    const i64 number = first_block + blockIdx.x, low = number % cells, high = number / cells;
    if (low > high) return;
    const int lane = threadIdx.x % WARP, row = threadIdx.x / WARP * GROUP;
    T sums[GROUP] = {};
    measure(sums, form, points + high * columns * WARP + lane, points + low * columns * WARP + row,
            columns);
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        table[table_place(low * WARP + row + i, high * WARP + lane)] = sums[i] * slope;
    }
}

template <typename T>
__global__ void take_entries(const T* __restrict__ table, const int* __restrict__ rows,
                             const int* __restrict__ columns, i64 height, i64 width,
                             double* __restrict__ out) {
    const i64 entry = global_thread();
    if (entry >= height * width) return;
    const int i = rows[entry / width], j = columns[entry % width];
    out[entry] = table[table_place(min(i, j), max(i, j))];
}

template <typename T>
__global__ void take_square(const T* __restrict__ matrix, i64 size, const T* __restrict__ diagonal,
                            const int* __restrict__ rows, i64 count, T* __restrict__ out) {
    const i64 entry = global_thread();
    if (entry >= count * count) return;
    const int i = rows[entry / count], j = rows[entry % count];
    out[entry] = i == j ? diagonal[i] : matrix[i * size + j];
}
