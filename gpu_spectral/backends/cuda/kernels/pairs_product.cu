// Products with a matrix of weights that is never stored.
//
// A block takes a cell of queries, one to a lane, and its warps share out the cells of nodes. A
// warp tests 32 cells' boxes at once and visits those in reach, eight nodes at a time. All lanes
// read the same node, so each load is a broadcast. The warps' sums are added in a fixed order.
#include "pairs.cuh"

template <typename T>
struct Rule {
    int form, degree;
    T slope, intercept, cutoff;
    const float* narrow_table;  // at most one of the two is given
    const double* wide_table;
};

__device__ __forceinline__ bool in_reach(int form, int columns, const double* low,
                                         const double* high, const double* other_low,
                                         const double* other_high, double reach) {
    if (form > MANHATTAN) return true;
    double apart = 0;
    for (int j = 0; j < columns; ++j) {
        const double gap = max(max(low[j] - other_high[j], other_low[j] - high[j]), 0.0);
        apart += form == MANHATTAN ? gap : gap * gap;
    }
    return apart <= reach;
}

template <typename T, typename Stored>
__device__ __forceinline__ void look_up(T (&values)[GROUP], const Stored* table, i64 query,
                                        i64 node) {
    const bool is_earlier = node / WARP <= query / WARP;
    const Stored* first = table + (is_earlier ? table_place(node, query) : table_place(query, node));
#pragma unroll
    for (int i = 0; i < GROUP; ++i) values[i] = first[is_earlier ? i * WARP : i];
}

// The weights from one query to a group of nodes. The two numbers are theirs in a table.
template <typename T>
__device__ __forceinline__ void weigh(T (&weights)[GROUP], const Rule<T>& rule, const T* query,
                                      T offset, const T* nodes, const T* offsets, int columns,
                                      i64 query_number, i64 node_number) {
    T bases[GROUP] = {}, exponents[GROUP];
    if (rule.narrow_table) {
        look_up(bases, rule.narrow_table, query_number, node_number);
    } else if (rule.wide_table) {
        look_up(bases, rule.wide_table, query_number, node_number);
    } else {
        measure(bases, rule.form, query, nodes, columns);
    }
    load_run(exponents, offsets);
#pragma unroll
    for (int i = 0; i < GROUP; ++i) weights[i] = bases[i] = fma(bases[i], rule.slope, rule.intercept);
    for (int power = 1; power < rule.degree; ++power) {
#pragma unroll
        for (int i = 0; i < GROUP; ++i) weights[i] *= bases[i];
    }
    if (rule.form < POWER) {
#pragma unroll
        for (int i = 0; i < GROUP; ++i) {
            const T weight = exp2(offset + exponents[i] - weights[i]);
            weights[i] = weights[i] < rule.cutoff ? weight : 0;
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        const T clipped = max(weights[i], (T)0);
        weights[i] = (rule.form == TANH ? tanh(clipped) : clipped) * exp2(offset + exponents[i]);
    }
}

// A thread block serves WIDTH columns of `block`, whose `width` is a multiple of that.
template <typename T, int WIDTH>
__global__ void __launch_bounds__(WARPS * WARP, WIDTH * sizeof(T) > 64 ? 2 : 3)
    multiply_pairs(int form, int degree, T slope, T intercept, T cutoff,
                   const float* __restrict__ narrow_table, const double* __restrict__ wide_table,
                   int columns, const T* __restrict__ nodes, const T* __restrict__ offsets,
                   const double* __restrict__ low, const double* __restrict__ high,
                   const double* __restrict__ reach, int cells, const T* __restrict__ queries,
                   const T* __restrict__ query_offsets, const double* __restrict__ query_low,
                   const double* __restrict__ query_high, const double* __restrict__ query_reach,
                   bool skips_diagonal, const T* __restrict__ block, int width,
                   T* __restrict__ out, int first_block) {
    __shared__ T partial[WARPS][WARP][WIDTH + 1];
    const Rule<T> rule = {form, degree, slope, intercept, cutoff, narrow_table, wide_table};
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int number = first_block + blockIdx.x, passes = width / WIDTH;
    const i64 own = number / passes, first_column = number % passes * WIDTH;
    const T* query = queries + own * columns * WARP + lane;
    const T offset = query_offsets[own * WARP + lane];
#pragma unroll
    for (int c = 0; c < WIDTH; ++c) partial[warp][lane][c] = 0;

    for (i64 first = warp; first < cells; first += WARPS * WARP) {
        const i64 tested = first + lane * WARPS;
        const bool is_near =
            tested < cells &&
            in_reach(form, columns, query_low + own * columns, query_high + own * columns,
                     low + tested * columns, high + tested * columns,
                     max(query_reach[own], reach[tested]));
        // Summing in two levels keeps the rounding of a long float32 row small.
        T sums[WIDTH] = {};
        for (unsigned near = __ballot_sync(ALL_LANES, is_near); near; near &= near - 1) {
            const i64 cell = first + (__ffs(near) - 1) * WARPS;
            const int itself = skips_diagonal && cell == own ? lane : -1;
#pragma unroll 1
            for (int row = 0; row < WARP; row += GROUP) {
                T weights[GROUP];
                weigh(weights, rule, query, offset, nodes + cell * columns * WARP + row,
                      offsets + cell * WARP + row, columns, own * WARP + lane, cell * WARP + row);
#pragma unroll
                for (int i = 0; i < GROUP; ++i) {
                    const T weight = row + i == itself ? 0 : weights[i];
                    T values[WIDTH];
                    load_run(values, block + (cell * WARP + row + i) * width + first_column);
#pragma unroll
                    for (int c = 0; c < WIDTH; ++c) sums[c] = fma(weight, values[c], sums[c]);
                }
            }
        }
#pragma unroll
        for (int c = 0; c < WIDTH; ++c) partial[warp][lane][c] += sums[c];
    }
    __syncthreads();
    for (int entry = threadIdx.x; entry < WARP * WIDTH; entry += WARPS * WARP) {
        const int row = entry / WIDTH, c = entry % WIDTH;
        T sum = 0;
        for (int w = 0; w < WARPS; ++w) sum += partial[w][row][c];
        out[(own * WARP + row) * width + first_column + c] = sum;
    }
}

// A block writes one tile, and each of its warps a group of the rows.
template <typename T>
__global__ void __launch_bounds__(WARPS * WARP, 2)
    write_out(int form, int degree, T slope, T intercept, T cutoff,
              const float* __restrict__ narrow_table, const double* __restrict__ wide_table,
              int columns, const T* __restrict__ nodes, const T* __restrict__ offsets, i64 size,
              T* __restrict__ out) {
    const Rule<T> rule = {form, degree, slope, intercept, cutoff, narrow_table, wide_table};
    const i64 own = blockIdx.x, cell = blockIdx.y;
    const int lane = threadIdx.x % WARP, row = threadIdx.x / WARP * GROUP;
    const i64 query = own * WARP + lane, first = cell * WARP + row;
    T weights[GROUP];
    weigh(weights, rule, nodes + own * columns * WARP + lane, offsets[query],
          nodes + cell * columns * WARP + row, offsets + first, columns, query, first);
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        const i64 node = first + i;
        if (query < size && node < size) out[node * size + query] = node == query ? 0 : weights[i];
    }
}

// One warp a block. `least` is each cell's least label: a cell that can lower nothing is skipped.
__global__ void __launch_bounds__(WARP, 8)
    lowest_link(int form, int degree, double slope, double intercept, double cutoff,
                const float* __restrict__ narrow_table, const double* __restrict__ wide_table,
                int columns, const double* __restrict__ nodes, const double* __restrict__ offsets,
                const double* __restrict__ low, const double* __restrict__ high,
                const double* __restrict__ reach, int cells, const int* __restrict__ labels,
                const int* __restrict__ least, int* __restrict__ out) {
    const Rule<double> rule = {form, degree, slope, intercept, cutoff, narrow_table, wide_table};
    const i64 own = blockIdx.x, node = own * WARP + threadIdx.x;
    int lowest = labels[node];
    for (i64 first = 0; first < cells; first += WARP) {
        int worst = lowest;
        for (int step = WARP / 2; step > 0; step /= 2) {
            worst = max(worst, __shfl_xor_sync(ALL_LANES, worst, step));
        }
        const i64 tested = first + threadIdx.x;
        const bool is_near =
            tested < cells && least[tested] < worst &&
            in_reach(form, columns, low + own * columns, high + own * columns,
                     low + tested * columns, high + tested * columns,
                     max(reach[own], reach[tested]));
        for (unsigned near = __ballot_sync(ALL_LANES, is_near); near; near &= near - 1) {
            const i64 cell = first + __ffs(near) - 1;
#pragma unroll 1
            for (int row = 0; row < WARP && least[cell] < lowest; row += GROUP) {
                double weights[GROUP];
                weigh(weights, rule, nodes + own * columns * WARP + threadIdx.x, offsets[node],
                      nodes + cell * columns * WARP + row, offsets + cell * WARP + row, columns,
                      node, cell * WARP + row);
#pragma unroll
                for (int i = 0; i < GROUP; ++i) {
                    if (weights[i] > 0) lowest = min(lowest, labels[cell * WARP + row + i]);
                }
            }
        }
    }
    out[node] = lowest;
}
