"""`gpu-spectral demo`."""

from ..options.groups import Outputs, Running, settings


def demo(outputs: Outputs, running: Running) -> None:
    """Cluster scikit-learn's 1,797 handwritten digits, and score the result.

    The digits are by E. Alpaydin and C. Kaynak, from the UCI Machine Learning Repository.
    """
    from sklearn.datasets import load_digits

    from ... import SpectralClustering
    from ..datasets.dataset import Dataset, numbered
    from ..job import started

    with started(None, outputs, summary_to_stderr=str(outputs.output) == "-") as job:
        pixels, digits = load_digits(return_X_y=True)
        dataset = Dataset(pixels, numbered(len(pixels)))
        job.facts["input"] = (
            f"{len(pixels):,} handwritten digits of 8 x 8 pixels, from scikit-learn"
        )
        model = job.fit(SpectralClustering, {"n_clusters": 10, **settings(running)}, pixels)
        job.describe_clusters(model.labels_, digits)
        job.draw_overview(model, dataset)
        if outputs.output is not None:
            job.write(dataset, ["cluster"], model.labels_)
