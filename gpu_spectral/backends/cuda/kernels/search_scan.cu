// Nearest neighbours from half-precision dot products, with the selection fused in.
//
// A block of four warps takes 128 queries through a range of points, in tiles of 128 points and
// steps of 32 columns. Points reach shared memory two steps ahead, by asynchronous copies. Each
// warp has 32 queries of its own, which go straight to registers one step ahead.
//
// Lane 4g + t holds the products of queries g, g + 8, g + 16 and g + 24 with points 8j + 2t and
// 8j + 2t + 1, for j < 16. It feeds columns 8t to 8t + 7 of a step to the tensor cores. That is
// not their nominal order, but it is the same order on both sides, which is all that a dot product
// needs, and it makes every operand one 16-byte load with no bank conflict.
//
// Lane 4g + t also owns the heap of query g + 8t. Products that may beat a heap's top go into its
// owner's queue, and when some queue is nearly full all 32 lanes empty theirs at once.
#include "ptx.cuh"
#include "search.cuh"

constexpr int TILE = 128;       // queries of a block, points of a tile, and threads
constexpr int STEP_CHUNKS = 4;  // a chunk is eight halves
constexpr int STAGES = 3;
constexpr int QUEUE_SLOTS = 12;
// Entries are at most 2, so this uses the top of half precision's range and few become subnormal.
constexpr float HALF_SCALE = 16384.0f;

// Rows as scaled halves, padded with zeros to whole steps, and their unscaled squared lengths.
struct HalfRows {
    const uint4* chunks;
    const float* norms;
};

struct Stage {
    uint4 chunks[TILE * STEP_CHUNKS];
    float norms[TILE];  // filled on a tile's last step
};

// A warp converts a row.
__global__ void to_halves(const float* __restrict__ rows, i64 count, int columns, int steps,
                          unsigned* __restrict__ pairs, float* __restrict__ norms) {
    const i64 row = global_thread() / 32;
    if (row >= count) return;
    const int lane = threadIdx.x % 32, width = steps * STEP_CHUNKS * 4;
    const float* values = rows + row * columns;
    double norm = 0;
#pragma unroll 4
    for (int pair = lane; pair < width; pair += 32) {
        const float low = 2 * pair < columns ? values[2 * pair] : 0.0f;
        const float high = 2 * pair + 1 < columns ? values[2 * pair + 1] : 0.0f;
        norm += (double)low * low + (double)high * high;
        pairs[row * width + pair] = pack_halves(low * HALF_SCALE, high * HALF_SCALE);
    }
    norm = warp_sum(norm);
    if (lane == 0) norms[row] = (float)norm;
}

// One step's products with the tile's first `count` points, or a few more, on tensor cores.
__device__ __forceinline__ void multiply_tensor(float (&dots)[4][32], const uint4 (&a)[4],
                                                const Stage& stage, int count) {
    const uint4* chunks = stage.chunks + threadIdx.x % 32;
#pragma unroll
    for (int j = 0; j < 16; j += 2) {
        // The branch also keeps the compiler from loading so far ahead that registers spill.
        if (j % 4 == 0 && j > 0 && count <= 8 * j) return;
        const uint4 b[2] = {chunks[32 * j], chunks[32 * j + 32]};
        // Four independent products lie between the two that add to the same sums.
#pragma unroll
        for (int turn = 0; turn < 8; ++turn) {
            const int r = turn % 2 * 2, n = turn / 2 % 2, c = 2 * (j + n);
            const bool early = turn < 4;
            const unsigned left[4] = {early ? a[r].x : a[r].z, early ? a[r + 1].x : a[r + 1].z,
                                      early ? a[r].y : a[r].w, early ? a[r + 1].y : a[r + 1].w};
            float sums[4] = {dots[r][c], dots[r][c + 1], dots[r + 1][c], dots[r + 1][c + 1]};
            mma_m16n8k16(sums, left, early ? b[n].x : b[n].z, early ? b[n].y : b[n].w);
#pragma unroll
            for (int i = 0; i < 4; ++i) dots[r + i / 2][c + i % 2] = sums[i];
        }
    }
}

// The same products in float32, which assumes nothing about the tensor cores.
__device__ __forceinline__ void multiply_plain(float (&dots)[4][32], const uint4 (&a)[4],
                                               const Stage& stage) {
    const int lane = threadIdx.x % 32;
    const unsigned* pairs = (const unsigned*)stage.chunks + lane % 4 * 32;
#pragma unroll 1
    for (int pair = 0; pair < 16; ++pair) {
        float2 x[4];
#pragma unroll
        for (int r = 0; r < 4; ++r) {
            const unsigned even = pair & 2 ? a[r].z : a[r].x, odd = pair & 2 ? a[r].w : a[r].y;
            x[r] = unpack_halves(__shfl_sync(ALL_LANES, pair & 1 ? odd : even, pair / 4, 4));
        }
#pragma unroll
        for (int c = 0; c < 32; ++c) {
            const float2 y = unpack_halves(pairs[(c / 2 * 8 + c % 2) * 16 + pair]);
#pragma unroll
            for (int r = 0; r < 4; ++r)
                dots[r][c] = fmaf(x[r].y, y.y, fmaf(x[r].x, y.x, dots[r][c]));
        }
    }
}

// Where a launch keeps its results. Query q has the k slots from keys + q·pitch.
struct Results {
    Key* keys;
    i64 pitch;
    int k;
    bool cached;       // work on the heaps in dynamic shared memory
    bool finish;       // leave each heap as an ascending row
    bool skip_self;    // query q is point q
    const Key* known;  // null, or (queries, k) ascending keys whose rows must not enter again
};

// One lane's query, and its share of the warp's selection. A score is ‖y‖² − 2x·y. Registers are
// scarce beside the products, so whatever `drain` can look up again is not kept here.
struct Selection {
    Results results;
    const float* query_norms;
    uint2 (*queues)[TILE];  // scores and rows, by slot and owner
    int query;              // -1 for none
    unsigned counts;        // a byte for the length of each queue of this lane's group of four
    float limits[4];        // no score above these can enter those four heaps

    __device__ __forceinline__ Key* stored_keys() const {
        return results.keys + query * results.pitch;
    }

    __device__ __forceinline__ Heap heap() const {
        extern __shared__ Key heap_cache[];
        return results.cached ? Heap{heap_cache + threadIdx.x, TILE, results.k}
                              : Heap{stored_keys(), 1, results.k};
    }

    // Empties the queues into the heaps, and renews the limits.
    __device__ __forceinline__ void drain() {
        __syncwarp();
        float limit = -infinity();
        if (query >= 0) {
            const Heap own = heap();
            const float norm = query_norms[query];
            const int count = counts >> threadIdx.x % 4 * 8 & 255;
            Key top = own.at(0);
            for (int slot = 0; slot < count; ++slot) {
                const uint2 entry = queues[slot][threadIdx.x];
                const int row = (int)entry.y;
                const float distance = __uint_as_float(entry.x) + norm;
                const Key key = make_key(distance > 0.0f ? distance : 0.0f, row);
                if (key >= top || (results.skip_self && row == query)) continue;
                if (results.known &&
                    holds_row(results.known + (i64)query * own.size, own.size, row))
                    continue;
                top = own.replace_top(key);
            }
            // The slack covers the rounding of score + norm, and its flush to zero.
            const float bound = key_distance(top);
            limit = bound - norm + ((bound + norm) * 4.8e-7f + 1e-30f);
        }
        counts = 0;
        __syncwarp();
#pragma unroll
        for (int r = 0; r < 4; ++r) limits[r] = __shfl_sync(ALL_LANES, limit, r, 4);
    }

    // Turns a finished tile's products into scores, and queues those within the limits.
    __device__ __forceinline__ void offer(float (&dots)[4][32], const float* norms, int first_row,
                                          int count) {
        const int lane = threadIdx.x % 32, t = lane % 4;
        unsigned waiting[4] = {0, 0, 0, 0};
#pragma unroll
        for (int j = 0; j < 16; ++j) {
            const float2 pair = *(const float2*)(norms + 8 * j + 2 * t);
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                const int r = i / 2, c = 2 * j + i % 2;
                dots[r][c] = fmaf(dots[r][c], -2.0f / (HALF_SCALE * HALF_SCALE),
                                  i % 2 ? pair.y : pair.x);
                if (dots[r][c] <= limits[r]) waiting[r] |= 1u << c;
            }
        }
        if (count < TILE) {
            const int present = count / 8 * 2 + min(max(count % 8 - 2 * t, 0), 2);
#pragma unroll
            for (int r = 0; r < 4; ++r) waiting[r] &= (unsigned)((1ull << present) - 1);
        }
        while (__any_sync(ALL_LANES, (waiting[0] | waiting[1] | waiting[2] | waiting[3]) != 0)) {
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                const unsigned group = __ballot_sync(ALL_LANES, waiting[r] != 0) >> (lane - t) & 15;
                if (waiting[r]) {
                    const int c = __ffs(waiting[r]) - 1;
                    const int slot = (counts >> 8 * r & 255) + __popc(group & ((1u << t) - 1));
                    const int row = first_row + c / 2 * 8 + 2 * t + c % 2;
                    queues[slot][threadIdx.x - t + r] =
                        make_uint2(__float_as_uint(pick<32>(dots[r], c)), row);
                    waiting[r] &= waiting[r] - 1;
                }
                counts += __popc(group) << 8 * r;
            }
            // A round adds up to four entries to a queue.
            if (__any_sync(ALL_LANES, (counts >> 8 * t & 255) > QUEUE_SLOTS - 4)) drain();
        }
    }
};

// Which of the block's queries this thread owns.
__device__ __forceinline__ int owned_query() {
    return threadIdx.x / 32 * 32 + threadIdx.x % 32 / 4 + threadIdx.x % 4 * 8;
}

// Merges points [begin, end) into the heap of this thread's query (-1 for none).
template <bool TENSOR>
__device__ __forceinline__ void scan_range(HalfRows points, HalfRows queries, int steps, int begin,
                                           int end, int query, Results results) {
    __shared__ Stage stages[STAGES];
    __shared__ uint2 queues[QUEUE_SLOTS][TILE];

    const unsigned row_chunks = steps * STEP_CHUNKS, t = threadIdx.x % 4;
    const int tiles = (int)(((i64)end - begin + TILE - 1) / TILE);
    int fetch_tile = 0, fetch_step = 0;
    // A short tile repeats its last point.
    const auto fetch = [&](Stage& stage) {
        if (fetch_tile < tiles) {
            const unsigned first = begin + fetch_tile * TILE, last = end - 1;
            const uint4* source = points.chunks + fetch_step * STEP_CHUNKS + t;
#pragma unroll
            for (int i = 0; i < STEP_CHUNKS; ++i) {
                const unsigned row = min(first + i * 32 + threadIdx.x / 4, last);
                cp_async_16(&stage.chunks[i * TILE + threadIdx.x],
                            source + (u64)row * row_chunks);
            }
            if (++fetch_step == steps) {
                const unsigned row = min(first + threadIdx.x, last);
                cp_async_4(&stage.norms[threadIdx.x], points.norms + row);
                fetch_step = 0;
                ++fetch_tile;
            }
        }
        cp_async_commit();
    };
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stages[stage]);

    Selection selection = {results, queries.norms, queues, query, 0, {}};
    if (query >= 0 && results.cached) selection.heap().load(selection.stored_keys());
    selection.drain();
    const bool warp_active = __any_sync(ALL_LANES, query >= 0);

    unsigned query_rows[4] = {};
    uint4 ahead[4];
    const auto load_ahead = [&](int r, int step) {
        const uint4* source = queries.chunks + (step * STEP_CHUNKS + t);
        ahead[r] = __ldg(source + (u64)query_rows[r] * row_chunks);
    };
#pragma unroll
    for (int r = 0; r < 4; ++r) {
        query_rows[r] = __shfl_sync(ALL_LANES, max(query, 0), r, 4);
        load_ahead(r, 0);
    }

    // A zero that the compiler cannot see. It moves a plain copy of `ahead` into the step that
    // loads it, where the warp then waits for the load.
    const unsigned zero = (unsigned)results.k >> 31;
    int current = STAGES - 1;
    for (int tile = 0; tile < tiles; ++tile) {
        const int first_row = begin + tile * TILE, count = end - first_row;
        float dots[4][32] = {};
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            cp_async_wait<STAGES - 2>();
            __syncthreads();  // the next stage has arrived, and the last one is free
            fetch(stages[current]);
            current = current + 1 == STAGES ? 0 : current + 1;
            if (!warp_active) continue;
            uint4 a[4];
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                a[r] = make_uint4(ahead[r].x ^ zero, ahead[r].y ^ zero, ahead[r].z ^ zero,
                                  ahead[r].w ^ zero);
                load_ahead(r, step + 1 == steps ? 0 : step + 1);
            }
            if constexpr (TENSOR)
                multiply_tensor(dots, a, stages[current], count);
            else
                multiply_plain(dots, a, stages[current]);
        }
        if (warp_active) selection.offer(dots, stages[current].norms, first_row, count);
    }
    selection.drain();

    if (query < 0) return;
    if (results.finish) selection.heap().sort();
    if (results.cached) selection.heap().store(selection.stored_keys());
}

// Block q·parts + p takes tile q of the queries through part p of the points, so that the blocks
// running together share queries in the L2 cache. `keys` is (query_count, parts, k), and empty.
template <bool TENSOR>
__global__ void __launch_bounds__(TILE, 2)
    scan_parts(const unsigned* points, const float* point_norms, int point_count,
               const unsigned* queries, const float* query_norms, int query_count, int steps,
               int parts, bool skip_self, i64* keys, int k, bool cached, unsigned first_block) {
    const unsigned block = first_block + blockIdx.x;
    const int part = block % parts;
    const i64 query = (i64)(block / parts) * TILE + owned_query();
    const i64 tiles = ((i64)point_count + TILE - 1) / TILE;
    const int begin = (int)(tiles * part / parts * TILE);
    const int end = (int)min(tiles * (part + 1) / parts * TILE, (i64)point_count);
    const Results results = {
        keys + (i64)part * k, (i64)parts * k, k, cached, true, skip_self, nullptr};
    scan_range<TENSOR>({(const uint4*)points, point_norms}, {(const uint4*)queries, query_norms},
                       steps, begin, end, query < query_count ? (int)query : -1, results);
}

// How many of `count` ascending values are less than `value`.
__device__ __forceinline__ int count_less(const i64* values, int count, i64 value) {
    int low = 0;
    for (int high = count; low < high;) {
        const int middle = low + (high - low) / 2;
        if (values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A thread finds one partial key's rank among its query's parts. `keys` starts empty.
__global__ void merge_parts(const i64* __restrict__ partial, i64 count, int parts,
                            int k, i64* __restrict__ keys) {
    const i64 index = global_thread();
    if (index >= count || partial[index] == NO_NEIGHBOR) return;
    const i64 query = index / k / parts;
    int rank = 0;
    for (int part = 0; part < parts && rank < k; ++part)
        rank += count_less(partial + (query * parts + part) * k, k, partial[index]);
    if (rank < k) keys[query * k + rank] = partial[index];
}

// A counting sort of the points by (round, probed cell), a thread to each probe. It runs once with
// no `visitors` to count, and once to place. The order inside a group affects no result.
__global__ void group_probes(const int* __restrict__ probes, i64 point_count, int width,
                             int first_round, int rounds, int cells, int* counts,
                             const i64* __restrict__ ends, int* __restrict__ visitors) {
    const i64 index = global_thread();
    if (index >= point_count * rounds) return;
    const i64 point = index / rounds, round = index % rounds;
    const i64 group = round * cells + probes[point * width + first_round + round];
    if (visitors)
        visitors[ends[group] - atomicAdd(&counts[group], -1)] = (int)point;
    else
        atomicAdd(&counts[group], 1);
}

// One round of probes, in which each point visits one cell, so no two blocks share a heap. A block
// takes 128 of a cell's visitors. `ends` and `tile_ends` are running totals over all the groups.
template <bool TENSOR>
__global__ void __launch_bounds__(TILE, 2)
    scan_round(const unsigned* points, const float* norms, int steps, const i64* starts,
               int cells, int round, const int* visitors, const i64* ends,
               const i64* tile_ends, const i64* known, i64* keys, int k,
               bool cached, bool finish) {
    const i64 first_group = (i64)round * cells;
    const i64 tile = (round ? tile_ends[first_group - 1] : 0) + blockIdx.x;
    const int cell = count_less(tile_ends + first_group, cells, tile + 1);
    if (cell == cells) return;
    const i64 group = first_group + cell;
    const i64 first_visitor = group ? ends[group - 1] + (tile - tile_ends[group - 1]) * TILE
                                          : tile * TILE;
    const i64 visitor = first_visitor + owned_query();
    const int own = visitor < ends[group] ? visitors[visitor] : -1;
    const HalfRows rows = {(const uint4*)points, norms};
    scan_range<TENSOR>(rows, rows, steps, (int)starts[cell], (int)starts[cell + 1], own,
                       {keys, k, k, cached, finish, true, known});
}
