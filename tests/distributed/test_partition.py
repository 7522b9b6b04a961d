"""`partition` on real Dask workers. Each script runs where loopback is the only network."""

import json
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import UsageError, partition_graph, score_partition
from coterie.distributed.array_sync import ArraySync, apply_changes
from coterie.stream.generators.chung_lu import Communities

# The limit is lowered so that this small graph, and its first coarse level, stay on the workers.
OPENING = """
import json, os, signal, sys, time
from dataclasses import asdict
import coterie.stream.graph.csr
coterie.stream.graph.csr.LARGE_ENTRIES = 20_000
from coterie import CoterieError, partition_graph
from coterie.distributed import worker_pool as pool
from coterie.distributed import shuffle
from coterie.distributed.client import connect
shuffle._ROUND_ENTRIES = 100_000

def cut(client, k=16, **options):
    options |= {} if "start" in options else {"preset": "fast"}
    result = partition_graph(sys.argv[1], k, client=client, **options)
    figures = {"score": asdict(result.score), "usage": asdict(result.usage)}
    print(json.dumps(figures | {"ids": result.ids, "parts": result.parts.tolist()}))
    return result
"""


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Some edges come again, reversed and reweighted, in another worker's range."""
    edges = np.concatenate(list(Communities(20_000, 200_000).blocks()))
    rows = [f"n{a},n{b},1" for a, b in edges.tolist()]
    rows += [f"n{b},n{a},2" for a, b in edges[:5000].tolist()]
    path = tmp_path_factory.mktemp("spread") / "edges.csv"
    path.write_text("\n".join(["source,target,weight", *rows]))
    return path


@pytest.fixture(scope="module")
def alone(graph):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coterie.stream.graph.csr.LARGE_ENTRIES", 20_000)
        return partition_graph(graph, 16, preset="fast")


def cuts(isolated, script, graph):
    return list(map(json.loads, isolated(OPENING + textwrap.dedent(script), graph).splitlines()))


def check(result, graph, alone):
    """The workers' own score must be what one process makes of their parts."""
    assert result["ids"] == alone.ids
    score = score_partition(graph, dict(zip(result["ids"], result["parts"], strict=True)))
    assert result["score"] == pytest.approx(vars(score))
    assert score.k == 16 and score.balance <= 1.03 and score.cut <= 1.03 * alone.cut


@pytest.mark.parametrize("workers", [2, 4])
def test_workers_share_the_edges_and_cut_as_well_as_one_process(isolated, graph, alone, workers):
    (result,) = cuts(isolated, f"cut('local:{workers}')", graph)
    check(result, graph, alone)
    entries, traffic = result["usage"]["entries"], result["usage"]["traffic"]
    assert sum(entries) == 2 * alone.score.edges and max(entries) <= 1.1 * sum(entries) / workers
    for phase in ("shuffling", "clustering", "refining"):
        assert sum(x["rounds"] > 0 < x["bytes"] for x in traffic if x["phase"] == phase) >= 2


def test_workers_meet_a_limit_that_single_moves_cannot(isolated, graph, alone):
    script = """
        weights = {f"n{node}": 50 + node * 7919 % 50 for node in map(int, sys.argv[2].split())}
        cut("local:2", 128, node_weights=weights, imbalance=0.0005)
    """
    nodes = " ".join(name[1:] for name in alone.ids)
    result = json.loads(isolated(OPENING + textwrap.dedent(script), graph, nodes))
    loads = np.bincount(result["parts"], [50 + int(x[1:]) * 7919 % 50 for x in result["ids"]])
    assert loads.max() <= 1.0005 * loads.mean()
    assert result["score"]["cut"] < 1.15 * partition_graph(graph, 128, preset="fast").cut


def test_killed_workers_are_made_up_for(isolated, graph, alone):
    script = """
        def killing(method, due):
            '''Kill a worker just before the first call that is due.'''
            original, done = getattr(pool.WorkerPool, method), []
            def call(self, *arguments, **options):
                if not done and due(*arguments):
                    done.append(os.kill(max(client.run(os.getpid).values()), signal.SIGKILL))
                return original(self, *arguments, **options)
            setattr(pool.WorkerPool, method, call)

        with connect("local:2") as client:
            killing("gather", lambda tasks: True)
            killing("call", lambda traffic, *_: traffic.phase == "refining" and traffic.rounds)
            cut(client)
    """
    (result,) = cuts(isolated, script, graph)
    check(result, graph, alone)
    assert result["usage"]["rebuilds"] >= 2


def test_an_update_moves_few_and_a_lent_cluster_is_left_clean(isolated, graph, alone):
    script = """
        def shares_held():
            from coterie.distributed.worker_pool import _states
            return len(_states)

        start = partition_graph(sys.argv[1], 16, preset="fast")
        with connect("local:2") as client:
            updated = cut(client, start=dict(zip(start.ids[:-500], start.parts.tolist())))
            assert len(updated.moved) < 1000
            deadline = time.monotonic() + 20
            while any(client.run(shares_held).values()):
                assert time.monotonic() < deadline
    """
    check(cuts(isolated, script, graph)[0], graph, alone)


def test_a_small_input_gives_the_same_file_and_a_bad_one_gives_none(isolated, tmp_path):
    lines = [f"friend {a} {b}\n" for a, b in next(Communities(300, 2000).blocks()).tolist()]
    (tmp_path / "folder").mkdir()
    files = {
        "whole": lines,
        "folder/0": lines[:700],
        "folder/1": lines[700:],
        "folder/_SUCCESS": ["done"],
        "bad": [*lines, "friend 1 2 heavy\n"],
        "removal": ["friend ann bob\n", *lines, "unfriend ann bob\n"],
    }
    for name, content in files.items():
        (tmp_path / name).write_text("".join(content))
    script = """
        import contextlib, os, sys
        from coterie import Coterie
        from coterie.cli.main import main
        from coterie.distributed.client import connect

        def run(source, *options):
            sys.argv = ["coterie", "partition", source, "-k", "4", "-o", source + ".out", *options]
            with contextlib.suppress(SystemExit), contextlib.redirect_stderr(sys.stdout):
                main()

        os.chdir(sys.argv[1])
        Coterie.open("store").close()
        run("whole")
        with connect("local:2") as client:
            for source in ["folder", "bad", "removal", "store", "absent"]:
                run(source, "--dask", client.scheduler.address)
    """
    errors = [x for x in isolated(script, tmp_path).splitlines() if x.startswith("error")]
    expected = ["bad, line 2001", "line 2002: unfriend", "is a store", "is not there"]
    assert all(part in error for part, error in zip(expected, errors, strict=True))
    assert {path.name for path in tmp_path.glob("*.out")} == {"whole.out", "folder.out"}
    assert (tmp_path / "whole.out").read_bytes() == (tmp_path / "folder.out").read_bytes()


@pytest.mark.parametrize(
    ("source", "options", "remedy"),
    [
        ("-", {}, "save them in a file"),
        ([(1, 2)], {}, "save them in a file"),
        ("edges", {"method": "ldg"}, "runs in one process"),
        ("edges", {"memory": "1G"}, "leave it out"),
    ],
)
def test_what_workers_cannot_do_is_refused_before_any_is_sought(source, options, remedy):
    with pytest.raises(UsageError, match=remedy):
        partition_graph(source, 2, client=object(), **options)


@given(st.lists(st.dictionaries(st.integers(0, 99), st.integers(0, 3)), max_size=6))
def test_a_mirror_keeps_a_copy_equal(edits):
    mirror, array, copies = ArraySync(), np.zeros(100, np.int32), {}
    for edit in edits:
        array[list(edit)] = list(edit.values())
        changes = mirror.changes({"array": array}, {})
        apply_changes(copies, {x: y._replace(values=y.values.copy()) for x, y in changes.items()})
        assert (copies["array"] == array).all() and not mirror.changes({"array": array}, {})


def test_a_worker_that_stays_paused_is_not_waited_for_for_ever(isolated, graph):
    script = """
        from distributed import Status
        pool.PATIENCE = 1
        with connect("local:1") as client:
            client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
            try:
                cut(client)
            except CoterieError as error:
                print(error)
    """
    assert "--memory-limit 0" in isolated(OPENING + textwrap.dedent(script), graph, timeout=120)
