"""What the GPU benchmarks compare with: each module is a `Pipeline` over one library."""
