// All points within a distance of each query.
//
// A thread takes a query and walks the k-d tree from left to right, with no stack. Queries come in
// cell order, so the threads of a warp visit nearly the same nodes.
#include "common.cuh"

constexpr int LEAF_ROWS = 32;

// Not fused, so that pairs at the limit fall on the same side as in SciPy.
__device__ __forceinline__ double add_gap(double sum, double gap, bool manhattan) {
    return __dadd_rn(sum, manhattan ? fabs(gap) : __dmul_rn(gap, gap));
}

// Writes `counts` if that is not null, and otherwise the lists. With no `queries`, each point looks
// among the later ones.
__global__ void within(const double* __restrict__ points, const int* __restrict__ point_ids,
                       i64 size, int columns, const double* __restrict__ low,
                       const double* __restrict__ high, i64 first_cell,
                       const double* __restrict__ queries, const double* __restrict__ limits,
                       i64 query_count, bool manhattan, i64* __restrict__ counts,
                       const i64* __restrict__ starts, int* __restrict__ ids,
                       double* __restrict__ distances, i64 first_block) {
    const i64 number = first_block * blockDim.x + global_thread();
    if (number >= query_count) return;
    const double* query = (queries ? queries : points) + number * columns;
    const i64 earliest = queries ? 0 : number + 1;
    const double limit = limits[number];
    i64 slot = counts ? 0 : starts[number], node = 1, span = first_cell;
    while (node) {
        const i64 first = max((node * span - first_cell) * LEAF_ROWS, earliest);
        const i64 last = min(((node + 1) * span - first_cell) * LEAF_ROWS, size);
        // Rounding is monotonic, so both bounds hold exactly.
        double near = first < last ? 0 : limit, far = near;
        for (int j = 0; j < columns && near < limit; ++j) {
            const double below = low[node * columns + j] - query[j];
            const double above = query[j] - high[node * columns + j];
            near = add_gap(near, max(max(below, above), 0.0), manhattan);
            far = add_gap(far, max(fabs(below), fabs(above)), manhattan);
        }
        if (counts && far < limit) {
            slot += last - first;
        } else if (near < limit && span > 1) {
            node *= 2, span /= 2;
            continue;
        } else if (near < limit) {
            for (i64 row = first; row < last; ++row) {
                double sum = 0;
                for (int j = 0; j < columns && sum < limit; ++j) {
                    sum = add_gap(sum, points[row * columns + j] - query[j], manhattan);
                }
                if (sum >= limit) continue;
                if (ids) ids[slot] = point_ids[row];
                if (distances) distances[slot] = sum;
                ++slot;
            }
        }
        while (node & 1) node /= 2, span *= 2;
        if (node) ++node;
    }
    if (counts) counts[number] = slot;
}

// A thread takes a pair of rows.
__global__ void squared_distances(const double* __restrict__ left, const double* __restrict__ right,
                                  int columns, const int* __restrict__ left_rows,
                                  const int* __restrict__ right_rows, i64 count,
                                  double* __restrict__ out) {
    const i64 pair = global_thread();
    if (pair >= count) return;
    const double* a = left + (i64)left_rows[pair] * columns;
    const double* b = right + (i64)right_rows[pair] * columns;
    double sum = 0;
    for (int j = 0; j < columns; ++j) sum = add_gap(sum, a[j] - b[j], false);
    out[pair] = sum;
}
