"""Every interface crossed with its options on awkward inputs, beside scikit-learn or SciPy."""
