"""How well labels match the known classes."""

from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def accuracy(truth, labels):
    """The share of rows that are right under the best one-to-one matching of labels."""
    counts = contingency_matrix(truth, labels)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth)
