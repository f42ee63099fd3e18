// Building and walking the kd-tree.
//
// split_level: a block takes one node, whose rows are a range of `ids`. It finds their box, gives
// each row the key (offset along the widest column, id), finds the key that fills the left child by
// a radix selection, and partitions. Keys are distinct, so the order of the atomics changes neither
// the children's rows nor, once the last level has sorted each cell by id, the tree.
//
// walk_tree: a warp takes 32 queries, one to a lane, and enters a node if any lane could gain from
// it. A cell passes through shared memory 16 columns at a time, while each lane sums its distances
// to all 32 rows in registers. Each lane keeps its own heap.
#include "search.cuh"

constexpr int LEAF_ROWS = 32;
constexpr int NO_ROW = 0x7FFFFFFF;
constexpr int SPLIT_THREADS = 1024;  // at most; any power of two from 32 works
constexpr int BINS = 256;
constexpr int BATCH = 4;  // loads in flight for each thread, since one block may have a huge node
constexpr int WALK_WARPS = 4;
template <typename T>
constexpr int WALK_BLOCKS = sizeof(T) == 4 ? 4 : 3;  // to a multiprocessor, with no spills
constexpr int SLAB_COLUMNS = 16;

// Writes the box of `count` rows. Threads form a grid of rows by columns, and the rows are folded.
template <typename T>
__device__ __forceinline__ void find_box(const T* __restrict__ points, int columns, const int* ids,
                                         int count, T* low, T* high) {
    extern __shared__ double box_scratch[];
    T* lows = (T*)box_scratch;
    T* highs = lows + blockDim.x;
    const int thread = threadIdx.x, threads = blockDim.x;
    int across = 1;
    while (across < columns && across < threads) across *= 2;
    const int down = threads / across;
    for (int first = 0; first < columns; first += across) {
        const int column = first + thread % across;
        T least = infinity(), most = -infinity();
        for (i64 i = thread / across; i < count && column < columns; i += BATCH * down) {
#pragma unroll
            for (int j = 0; j < BATCH; ++j) {
                const i64 row = ids[min(i + j * down, count - 1LL)];
                const T value = points[row * columns + column];
                least = value < least ? value : least;
                most = value > most ? value : most;
            }
        }
        for (int gap = threads / 2; gap >= across; gap /= 2) {
            if (thread >= gap && thread < 2 * gap) {
                lows[thread] = least;
                highs[thread] = most;
            }
            __syncthreads();
            if (thread < gap) {
                least = lows[thread + gap] < least ? lows[thread + gap] : least;
                most = highs[thread + gap] > most ? highs[thread + gap] : most;
            }
        }
        if (thread < across && column < columns) {
            low[column] = least;
            high[column] = most;
        }
        __syncthreads();
    }
}

// Calls `visit` on each key, spread over the block.
template <typename Visit>
__device__ __forceinline__ void for_each_key(const Key* keys, int count, Visit visit) {
    for (i64 i = threadIdx.x; i < count; i += BATCH * blockDim.x) {
        Key batch[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; ++j) batch[j] = keys[min(i + j * blockDim.x, count - 1LL)];
#pragma unroll
        for (int j = 0; j < BATCH; ++j)
            if (i + j * blockDim.x < count) visit(batch[j]);
    }
}

// A bound that exactly `wanted` of the distinct keys lie below, for 0 < wanted < count.
__device__ __forceinline__ Key select_bound(const Key* keys, int count, int wanted) {
    __shared__ int bins[BINS];
    __shared__ int chosen_bin, still_wanted;
    Key bound = 0;
    for (int shift = 56; shift >= 0 && wanted > 0; shift -= 8) {
        for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) bins[bin] = 0;
        __syncthreads();
        for_each_key(keys, count, [&](Key key) {
            if ((key ^ bound) >> shift < BINS) atomicAdd(&bins[key >> shift & (BINS - 1)], 1);
        });
        __syncthreads();
        if (threadIdx.x < 32) {
            int bin = threadIdx.x * (BINS / 32), own = 0;
            for (int i = 0; i < BINS / 32; ++i) own += bins[bin + i];
            int through = own;
            for (int gap = 1; gap < 32; gap *= 2) {
                const int before = __shfl_up_sync(ALL_LANES, through, gap);
                if ((int)threadIdx.x >= gap) through += before;
            }
            int rest = wanted - (through - own);
            if (rest >= 0 && rest < own) {
                while (rest >= bins[bin]) rest -= bins[bin++];
                chosen_bin = bin;
                still_wanted = rest;
            }
        }
        __syncthreads();
        bound |= (Key)chosen_bin << shift;
        wanted = still_wanted;
    }
    return bound;
}

// Node `first_node + block` holds `span` places of `ids`. Takes 16 shared bytes a thread.
template <typename T>
__global__ void __launch_bounds__(SPLIT_THREADS)
    split_level(const T* __restrict__ points, i64 point_count, int columns, int first_node,
                i64 span, int* all_ids, i64* all_keys, T* lows, T* highs, int* firsts) {
    __shared__ int least_id, placed[2];
    const i64 node = first_node + blockIdx.x, begin = blockIdx.x * span;
    const int count = (int)min(span, point_count - begin);
    int* ids = all_ids + begin;
    Key* keys = all_keys + begin;
    T *low = lows + node * columns, *high = highs + node * columns;
    if (threadIdx.x == 0) {
        least_id = NO_ROW;
        placed[0] = placed[1] = 0;
    }
    find_box(points, columns, ids, count, low, high);

    if (span == LEAF_ROWS) {
        const int id = (int)threadIdx.x < count ? ids[threadIdx.x] : NO_ROW;
        int rank = 0;
        for (int i = 0; i < count; ++i) rank += ids[i] < id;
        __syncthreads();
        if (id != NO_ROW) ids[rank] = id;
        if (rank == 0) firsts[node] = id;
        return;
    }

    int widest = 0;
    for (int column = 1; column < columns; ++column)
        if (high[column] - low[column] > high[widest] - low[widest]) widest = column;
    const T origin = low[widest];
    int least = NO_ROW;
    for (i64 i = threadIdx.x; i < count; i += BATCH * blockDim.x) {
        Key batch[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            const int id = ids[min(i + j * blockDim.x, count - 1LL)];
            const T value = points[(i64)id * columns + widest];
            batch[j] = make_key(fabsf((float)(value - origin)), id);  // never -0
            least = min(least, id);
        }
#pragma unroll
        for (int j = 0; j < BATCH; ++j)
            if (i + j * blockDim.x < count) keys[i + j * blockDim.x] = batch[j];
    }
    atomicMin(&least_id, least);
    __syncthreads();
    if (threadIdx.x == 0) firsts[node] = least_id;

    const int left_rows = (int)(span / 2);
    if (count <= left_rows) return;
    const Key bound = select_bound(keys, count, left_rows);
    for_each_key(keys, count, [&](Key key) {
        // Two fixed counters, so that the compiler can join a warp's atomics.
        if (key < bound)
            ids[atomicAdd(&placed[0], 1)] = (int)key;
        else
            ids[left_rows + atomicAdd(&placed[1], 1)] = (int)key;
    });
}

// `queries` is transposed, (columns, query_count). `keys` is (query_count, k); with `cached`, the
// heaps are worked on in dynamic shared memory.
template <typename T, bool MANHATTAN>
__global__ void __launch_bounds__(32 * WALK_WARPS, WALK_BLOCKS<T>)
    walk_tree(const T* __restrict__ points, const int* __restrict__ ids, i64 point_count,
              int columns, const T* __restrict__ lows, const T* __restrict__ highs,
              const int* __restrict__ firsts, int first_leaf, const T* __restrict__ queries,
              const int* __restrict__ exclude, i64 query_count, i64* keys, int k,
              bool cached, int* __restrict__ work, unsigned first_block) {
    // The padding spreads the transposing stores over the banks.
    __shared__ Pack<T, 4> slabs[WALK_WARPS][SLAB_COLUMNS][LEAF_ROWS / 4 + 1];
    __shared__ int slab_ids[WALK_WARPS][LEAF_ROWS];
    extern __shared__ Key heap_cache[];

    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const i64 run = (i64)(first_block + blockIdx.x) * WALK_WARPS + warp;
    if (run * 32 >= query_count) return;
    const bool active = run * 32 + lane < query_count;
    const i64 query = active ? run * 32 + lane : run * 32;
    const T* coordinates = queries + query;
    const int self = exclude[query];
    Key* result = keys + query * k;
    const Heap heap =
        cached ? Heap{heap_cache + threadIdx.x, 32 * WALK_WARPS, k} : Heap{result, 1, k};
    if (active)
        for (int slot = 0; slot < k; ++slot) heap.at(slot) = NO_NEIGHBOR;
    Key top = active ? NO_NEIGHBOR : -1;

    // No key below a node is less than this: rounding is monotone, and the sums match a cell's.
    const auto least_key = [&](i64 node) {
        T sum = 0;
        for (int column = 0; column < columns; ++column) {
            const T value = coordinates[column * query_count];
            const T below = lows[node * columns + column] - value;
            const T above = value - highs[node * columns + column];
            sum = add_gap<MANHATTAN>(sum, below > 0 ? below : above > 0 ? above : T(0));
        }
        return firsts[node] == NO_ROW ? NO_NEIGHBOR : make_key((float)sum, firsts[node]);
    };

    const auto scan_cell = [&](i64 first_row) {
        const int rows = (int)min((i64)LEAF_ROWS, point_count - first_row);
        T sums[LEAF_ROWS] = {};
        for (int first = 0; first < columns; first += SLAB_COLUMNS) {
            const int width = min(SLAB_COLUMNS, columns - first);
            const int bits = 32 - __clz(width - 1), offset = lane & ((1 << bits) - 1);
            __syncwarp();
            if (first == 0 && lane < rows) slab_ids[warp][lane] = ids[first_row + lane];
            for (int row = lane >> bits; row < LEAF_ROWS && offset < width; row += 32 >> bits)
                slabs[warp][offset][row / 4].at[row % 4] =
                    points[(first_row + min(row, rows - 1)) * columns + first + offset];
            __syncwarp();
            for (int column = 0; column < width; ++column) {
                const T value = coordinates[(first + column) * query_count];
#pragma unroll
                for (int row = 0; row < LEAF_ROWS; row += 4) {
                    const Pack<T, 4> four = slabs[warp][column][row / 4];
#pragma unroll
                    for (int i = 0; i < 4; ++i)
                        sums[row + i] = add_gap<MANHATTAN>(sums[row + i], value - four.at[i]);
                }
            }
        }
        float distances[LEAF_ROWS];
        unsigned waiting = 0;
#pragma unroll
        for (int row = 0; row < LEAF_ROWS; ++row) {
            distances[row] = (float)sums[row];
            if (distances[row] <= key_distance(top)) waiting |= 1u << row;
        }
        waiting &= active ? ALL_LANES >> (LEAF_ROWS - rows) : 0;
        for (; waiting; waiting &= waiting - 1) {
            const int row = __ffs(waiting) - 1, id = slab_ids[warp][row];
            const Key key = make_key(pick<LEAF_ROWS>(distances, row), id);
            if (key < top && id != self) top = heap.replace_top(key);
        }
    };

    // Bit i of `trail` says that the sibling of the ancestor i levels up is still to be tried.
    unsigned node = 1, trail = 0;
    int scanned = 0;
    while (node) {
        if (node >= (unsigned)first_leaf) {
            scan_cell((i64)(node - first_leaf) * LEAF_ROWS);
            ++scanned;
        } else {
            const Key left = least_key(2 * node), right = least_key(2 * node + 1);
            const unsigned want_left = __ballot_sync(ALL_LANES, left < top);
            const unsigned want_right = __ballot_sync(ALL_LANES, right < top);
            const unsigned want = want_left | want_right;
            if (want) {
                const unsigned right_first = __ballot_sync(ALL_LANES, right < left) & want;
                node = 2 * node + (2 * __popc(right_first) > __popc(want));
                trail = 2 * trail + (want_left && want_right);
                continue;
            }
        }
        do {
            const int climb = __ffs(trail) - 1;
            node = trail ? (node >> climb) ^ 1 : 0;
            trail = trail ? (trail >> climb) ^ 1 : 0;
        } while (node && !__any_sync(ALL_LANES, least_key(node) < top));
    }

    if (lane == 0) work[run] = scanned;
    if (!active) return;
    heap.sort();
    if (cached) heap.store(result);
}
