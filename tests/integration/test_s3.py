"""Corpora on a real S3 server on loopback, which may drop its connections."""

import gzip
import logging
import math
import os
import socket
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.corpora import bare_ids, contents, flat, json_lines, proteins, reference_ids, run, write
from tests.support.data import fixture, need
from tokenmill import TokenmillError, corpus

PROTEIN, TEXTS, URL = fixture("protein-bpe"), proteins(1500), "s3://corpus/data"
OPTIONS = {"format": "megatron", "shard_size": 40_000}


class Server:
    """moto's, which hangs up halfway through as many downloads as `drops` says."""

    drops = dropped = 0

    def __init__(self):
        moto = need("moto.moto_server.werkzeug_app")
        self._moto = moto.create_backend_app("s3")

    def __call__(self, request, respond):
        body = b"".join(self._moto(request, respond))
        if self.dropped < self.drops and request["REQUEST_METHOD"] == "GET" and "." in request["PATH_INFO"]:
            self.dropped += 1
            yield body[: len(body) // 2]
            request["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        else:
            yield body


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """A folder with the inputs, and the shards that they give from a disk."""
    folder = tmp_path_factory.mktemp("s3")
    write(folder / "in/a.jsonl", json_lines(TEXTS[:700]))
    write(folder / "in/b/c.jsonl.gz", gzip.compress(json_lines(TEXTS[700:900])))
    pq.write_table(pa.table({"text": TEXTS[900:]}), folder / "in/d.parquet", row_group_size=200)
    corpus.shard(PROTEIN, folder / "in", folder / "out", **OPTIONS)
    assert bare_ids(folder / "out") == flat(reference_ids("protein-bpe", TEXTS))
    return folder


@pytest.fixture(scope="module")
def server(expected):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    http = need("werkzeug.serving").make_server("127.0.0.1", 0, server := Server(), threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    server.environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.server_port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        # With no second try, so that an outage shows at once.
        patch.setattr(need("s3fs").S3FileSystem, "retries", 1)
        files = need("s3fs").S3FileSystem(endpoint_url=server.environment["AWS_ENDPOINT_URL"])
        files.mkdir("corpus")
        files.pipe({f"corpus/data/{name}": data for name, data in contents(expected / "in").items()})
        yield server
    http.shutdown()


def test_alone_and_on_a_cluster(server, client, expected, tmp_path):
    client.run(lambda values: os.environ.update(values), server.environment)
    corpus.shard(PROTEIN, URL, tmp_path / "alone", **OPTIONS)
    options = ["--format", "megatron", "--shard-size", "40kB", "--scheduler", client.scheduler.address]
    done = run("shard", PROTEIN, f"{URL}/**", "-o", tmp_path / "cluster", *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert contents(tmp_path / "alone") == contents(tmp_path / "cluster") == contents(expected / "out")
    assert corpus.count(PROTEIN, f"{URL}/*.parquet")[0].documents == 600
    with pytest.raises(FileNotFoundError, match=r"s3://corpus/none\.jsonl"):
        corpus.count(PROTEIN, "s3://corpus/none.jsonl")


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_an_outage_stops_the_run_which_then_resumes(server, expected, tmp_path, share):
    def cut_off(done, total):
        server.drops = math.inf if done > share * total else 0

    with pytest.raises(TokenmillError, match=r"s3://corpus/data/\S+: it cannot be read"):
        corpus.shard(PROTEIN, URL, tmp_path, **OPTIONS, skip_bad=True, progress=cut_off)
    server.drops = server.dropped = 0
    assert 0 < len(list(tmp_path.glob("*.bin"))) < len(list(expected.glob("out/*.bin")))
    corpus.shard(PROTEIN, URL, tmp_path, **OPTIONS)
    assert contents(tmp_path) == contents(expected / "out")


def test_a_dropped_connection_is_survived(server, expected, tmp_path):
    server.drops, server.dropped = 2, 0
    done = run("shard", PROTEIN, URL, "-o", tmp_path, "--format", "megatron", "--shard-size", "40kB")
    assert (done.returncode, server.dropped) == (0, 2)
    assert contents(tmp_path) == contents(expected / "out")
