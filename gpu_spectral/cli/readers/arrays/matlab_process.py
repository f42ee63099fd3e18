"""A script that sends what SciPy reads from a MATLAB file, or its error, to standard output."""

import pickle
import sys
import warnings

from scipy.io import loadmat

if __name__ == "__main__":
    with warnings.catch_warnings(record=True) as remarks:
        try:
            found = loadmat(sys.stdin.buffer, simplify_cells=True, spmatrix=False)
        except Exception as error:
            found = error
    pickle.dump((found, [str(remark.message) for remark in remarks]), sys.stdout.buffer, protocol=5)
