"""The public functions: each stage alone, and scikit-learn's two."""
