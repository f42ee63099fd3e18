"""From what a reader found to what an estimator takes."""
