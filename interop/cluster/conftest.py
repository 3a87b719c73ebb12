import pytest

from cluster_support import Cluster


@pytest.fixture
def new_cluster(tmp_path):
    """`new_cluster(**options)` gives a Cluster with its configs. `.start()` runs it."""
    clusters = []

    def new(*names, **options):
        folder = tmp_path / f"cluster-{len(clusters)}"
        clusters.append(Cluster(folder, *names, **options))
        return clusters[-1]

    yield new
    for cluster in clusters:
        cluster.close()
    for log in (member.logged() for cluster in clusters for member in cluster):
        assert "panicked" not in log, log[log.find("panicked") - 200 :][:2000]
