"""`make gpu-check`: the tests, the sanitizers and the benchmarks in one bounded run."""
