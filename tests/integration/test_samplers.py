"""`batches` in each loader: every item once an epoch, every epoch new, and exact resuming."""

import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.corpora import json_lines, write
from tests.support.data import fixture, need
from tokenmill import TokenmillError, corpus

ITEMS = list(range(300))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samplers")
    path = write(folder / "a.jsonl", json_lines("MKV" * (1 + n % 23) for n in ITEMS))
    corpus.shard(fixture("protein-wordlevel"), path, folder / "s", "megatron")
    return folder / "s"


@pytest.fixture
def data(folder):
    return corpus.open_shards(folder)


def in_epoch(data, epoch, budget=400):
    batches = data.batches(budget)
    batches.set_epoch(epoch)
    return batches


def loader(batches):
    return need("torch").utils.data.DataLoader(ITEMS, batch_sampler=batches)


def stateful(batches, **options):
    return need("torchdata.stateful_dataloader").StatefulDataLoader(ITEMS, batch_sampler=batches, **options)


def prepared(batches, **options):
    need("accelerate").Accelerator(cpu=True)
    return need("accelerate.data_loader").prepare_data_loader(loader(batches), **options)


def lists(batches):
    return [it.tolist() for it in batches]


def items(*shares):
    return sorted(at for share in shares for batch in share for at in batch)


@pytest.mark.parametrize("make", [loader, stateful, prepared])
@pytest.mark.parametrize("sets_epochs", [False, True])
def test_a_resumed_epoch_is_finished_and_the_next_is_new(data, make, sets_epochs):
    batches = in_epoch(data, 3)[10:]
    source = make(batches)
    for epoch, start in ((3, 10), (4, 0), (5, 0)):
        if sets_epochs:
            batches.set_epoch(epoch)
        expected = list(in_epoch(data, epoch))[start:]
        assert lists(source) == expected == list(batches)
    assert list(in_epoch(data, 4)) != expected


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"use_stateful_dataloader": True}], ids=str)
@pytest.mark.parametrize("steps", [7, None])
def test_a_stateful_loader_resumes_in_a_later_epoch(data, options, steps):
    make = prepared if "use_stateful_dataloader" in options else stateful
    first, second = (make(data.batches(400), **options) for _ in range(2))
    lists(first)
    done = lists(itertools.islice(first, steps))
    second.load_state_dict(first.state_dict())
    expected = [list(in_epoch(data, epoch)) for epoch in (1, 2, 3)]
    assert [done + (lists(second) if steps else []), lists(second), lists(second)] == expected


def test_a_chosen_epoch_holds_under_accelerate(data):
    source = prepared(batches := data.batches(400))
    for epoch in (0, 0, 0, 1, 7, 2):
        batches.set_epoch(epoch)
        assert lists(source) == list(in_epoch(data, epoch))


def test_an_epoch_follows_one_whose_start_was_skipped(data):
    source = prepared(in_epoch(data, 3))
    assert lists(need("accelerate").skip_first_batches(source, 10)) == list(in_epoch(data, 3))[10:]
    assert lists(source) == list(in_epoch(data, 4))


@pytest.mark.parametrize("processes", [2, 3, 8])
@pytest.mark.parametrize("budget", [150, 400, 410, 5000])
def test_accelerate_repeats_no_batch(data, processes, budget):
    def shares(make):
        return [prepared(make(), num_processes=processes, process_index=at) for at in range(processes)]

    loaders = shares(lambda: data.batches(budget))
    first, second = ([lists(it) for it in loaders] for _ in range(2))
    assert items(*first) == items(*second) == ITEMS
    assert first != second
    assert {len(it) for it in (*loaders, *first)} == {len(second[0])}
    for steps in (1, len(second[0]) - 1, len(second[0])):
        resumed = shares(lambda steps=steps: in_epoch(data, 1, budget)[steps * processes :])
        assert [lists(it) for it in resumed] == [it[steps:] for it in second]


def test_accelerate_and_ranks_do_not_both_divide(data):
    with pytest.raises(TokenmillError, match="leave rank and world_size out"):
        lists(prepared(data.batches(400, rank=0, world_size=2), num_processes=2, process_index=0))


def test_two_real_processes(data, folder):
    need("accelerate")
    budget = next(it for it in range(400, 500) if len(data.batches(it)) % 2)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # This launcher starts several processes only for GPUs. The script keeps them on the CPU.
    launch = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    script = Path(__file__).with_name("sampler_script.py")
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *launch.split(),
        script,
        folder,
        str(budget),
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert done.returncode == 0, done.stderr[-3000:]
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    assert [items(*shares) for shares in zip(*(it["whole"] for it in ranks), strict=True)] == [ITEMS] * 3
    for rank in ranks:
        first, second, third = rank["whole"]
        assert (rank["processes"], first != second != third) == (2, True)
        assert (rank["by a slice"], rank["by skipping"]) == ([second[5:], third], [second[5:]])
