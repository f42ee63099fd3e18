// Connected components by lock-free union-find, with one thread for each entry. A root only ever
// hooks under a lower node, so each tree ends at its lowest node whatever order threads run in.
#include "spans.cuh"

// Halves the path on the way. Any value that this reads or writes is an ancestor of the node.
__device__ int find_root(volatile int* parents, int node) {
    for (int parent = parents[node]; parent != node; parent = parents[node]) {
        int grandparent = parents[parent];
        if (grandparent == parent) return parent;
        parents[node] = grandparent;
        node = grandparent;
    }
    return node;
}

__device__ void unite(volatile int* parents, int a, int b) {
    a = parents[a], b = parents[b];
    while (a != b) {
        a = find_root(parents, a), b = find_root(parents, b);
        int low = min(a, b), high = max(a, b);
        if (low == high) return;
        // If `high` is no longer a root, go on from the lower node that it was hooked under.
        int seen = atomicCAS((int*)parents + high, high, low);
        a = seen == high ? low : seen, b = low;
    }
}

template <typename T>
__global__ void unite_entries(const i64* __restrict__ indptr, const int* __restrict__ indices,
                              const T* __restrict__ data, int rows, i64 count, int* parents) {
    i64 entry = global_thread();
    if (entry >= count || widen(data[entry]) == 0) return;
    unite(parents, span_of(indptr, rows, entry), indices[entry]);
}

template <typename T>
__global__ void unite_dense(const T* __restrict__ matrix, int rows, int* parents) {
    i64 entry = global_thread(), row = entry / rows, column = entry - row * rows;
    if (row < rows && row != column && widen(matrix[entry]) != 0) unite(parents, row, column);
}

__global__ void find_roots(int* parents, int rows, int* __restrict__ roots) {
    i64 node = global_thread();
    if (node < rows) roots[node] = find_root(parents, node);
}
