import pytest

from tests.support.data import need


@pytest.fixture(scope="module")
def client():
    """Of a real Dask cluster of processes."""
    distributed = need("distributed")
    # These arguments keep every socket on the loopback interface.
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client
