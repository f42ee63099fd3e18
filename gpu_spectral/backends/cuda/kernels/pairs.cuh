// What a rule measures between one query and a group of nodes, and where a table keeps it.
#include "common.cuh"

constexpr int WARPS = 4;
constexpr int GROUP = 8;
constexpr int SQEUCLIDEAN = 0, MANHATTAN = 1, CHI2 = 2, POWER = 3, TANH = 4;
constexpr double CHI2_FLOOR = 1e-30;

template <typename T, int N>
__device__ __forceinline__ void load_run(T (&values)[N], const T* address) {
    constexpr int PACK = N * sizeof(T) < 16 ? N : 16 / sizeof(T);
#pragma unroll
    for (int i = 0; i < N; i += PACK) {
        const Pack<T, PACK> pack = load_pack<PACK>(address + i);
#pragma unroll
        for (int k = 0; k < PACK; ++k) values[i + k] = pack.at[k];
    }
}

template <int FORM, typename T>
__device__ __forceinline__ void add_columns(T (&sums)[GROUP], const T* query, const T* nodes,
                                            int columns) {
    for (int j = 0; j < columns; ++j) {
        const T own = query[(i64)j * WARP];
        T values[GROUP];
        load_run(values, nodes + (i64)j * WARP);
#pragma unroll
        for (int i = 0; i < GROUP; ++i) {
            const T gap = own - values[i];
            if (FORM == SQEUCLIDEAN) sums[i] = fma(gap, gap, sums[i]);
            if (FORM == MANHATTAN) sums[i] += fabs(gap);
            if (FORM == CHI2) sums[i] = fma(gap, gap / (own + (T)CHI2_FLOOR + values[i]), sums[i]);
            if (FORM == POWER) sums[i] = fma(own, values[i], sums[i]);
        }
    }
}

template <typename T>
__device__ __forceinline__ void measure(T (&sums)[GROUP], int form, const T* query, const T* nodes,
                                        int columns) {
    if (form == SQEUCLIDEAN) {
        add_columns<SQEUCLIDEAN>(sums, query, nodes, columns);
    } else if (form == MANHATTAN) {
        add_columns<MANHATTAN>(sums, query, nodes, columns);
    } else if (form == CHI2) {
        add_columns<CHI2>(sums, query, nodes, columns);
    } else {
        add_columns<POWER>(sums, query, nodes, columns);
    }
}

// The place of an entry whose row is in the same cell as its column, or in an earlier one.
__device__ __forceinline__ i64 table_place(i64 row, i64 column) {
    const i64 cell = column / WARP;
    return cell * (cell + 1) / 2 * (WARP * WARP) + row * WARP + column % WARP;
}
