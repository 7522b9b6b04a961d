"""Reaching a Dask cluster, or starting one on this machine.

Left to its defaults, Dask learns its own address by opening a socket toward a public one, and
serves a dashboard on every interface. Here a client talks to the given scheduler alone, and a
local cluster is bound to loopback.
"""

import contextlib
import importlib.metadata
import logging
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from coterie.stream.errors import CoterieError, UsageError
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.spill import spill_folder

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 30  # seconds that a cluster may be without any worker
_CONNECT_SECONDS = 5
_LOOPBACK = "127.0.0.1"
_MOST_LOCAL_WORKERS = 256


@contextlib.contextmanager
def connect(cluster: "str | Client") -> Iterator["Client"]:
    """A client of a scheduler's address, of `local:N` new workers, or the one given.

    It has a worker, and all run our version. What this starts it also stops. The loss of the
    cluster inside the block becomes a `CoterieError`.
    """
    with importing_extra("dask"):
        import distributed
    with contextlib.ExitStack() as stack:
        if isinstance(cluster, distributed.Client):
            client = cluster
        elif not isinstance(cluster, str):
            raise UsageError(
                f"the client is {cluster!r}; give a Dask client, an address or local:N"
            )
        else:
            stack.enter_context(_quiet_dask())
            local = cluster.partition(":")[0] == "local"
            address = stack.enter_context(_local_cluster(cluster)) if local else cluster
            client = stack.enter_context(_reach(address))
        if client.status != "running":
            raise UsageError(f"the Dask client is {client.status}; give one that is connected")
        try:
            live_workers(client)
            _check_versions(client)
            yield client
        except distributed.KilledWorker:
            raise CoterieError(
                "one task ended several Dask workers in turn; see their logs, and give them more "
                "memory or start them with --memory-limit 0"
            ) from None
        except Exception as error:
            # What a client raises once its scheduler has gone depends on what it was doing.
            cut_off = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if not cut_off and client.status == "running":
                raise
            raise CoterieError("lost the Dask scheduler; start it and run this again") from None


def live_workers(client: "Client") -> list[str]:
    """The workers' addresses. If there are none, waits a while for one."""
    if not (workers := client.nthreads()):
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise CoterieError(
                f"the Dask scheduler has had no worker for {PATIENCE} s; start some with "
                f"dask worker {client.scheduler.address}"
            ) from None
    return sorted(workers or client.nthreads())


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for what it recovers from, and for what we report in a line."""
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        warnings.filterwarnings("ignore", module="distributed")
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


@contextlib.contextmanager
def _local_cluster(wanted: str) -> Iterator[str]:
    from distributed import LocalCluster

    count = wanted.partition(":")[2]
    if not count.isdecimal() or not 0 < int(count) <= _MOST_LOCAL_WORKERS:
        raise UsageError(
            f"cannot start {wanted!r}; ask for 1 to {_MOST_LOCAL_WORKERS} workers, as in local:4"
        )
    with (
        tempfile.TemporaryDirectory(prefix="coterie-", dir=spill_folder()) as folder,
        LocalCluster(
            n_workers=int(count),
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0", "local_directory": folder},
            local_directory=folder,  # each worker makes its own inside
            memory_limit=0,  # Dask would count mapped pages, which the system can drop
            silence_logs=logging.CRITICAL + 1,
            env={"COTERIE_THREADS": "1"},
        ) as cluster,
    ):
        yield cluster.scheduler_address


def _reach(address: str) -> "Client":
    from distributed import Client
    from distributed.comm import get_address_host_port, parse_address

    try:
        valid = parse_address(address)[0] in ("tcp", "tls") and all(get_address_host_port(address))
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(
            f"cannot use the Dask address {address!r}; write it like tcp://HOST:8786, or local:4"
        )
    try:
        return Client(
            address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
        )
    except (OSError, TypeError, RuntimeError) as error:
        reason = "nothing answers" if isinstance(error, OSError) else str(error).splitlines()[0]
        raise CoterieError(
            f"cannot reach a Dask scheduler at {address} ({reason}); "
            "check the address, and that the scheduler is running"
        ) from None


def _check_versions(client: "Client") -> None:
    """Tasks travel as pickles that name our functions, and the scheduler opens them too."""
    found: Any = client.get_versions()
    ours = _essentials(found["client"])
    for place, theirs in {"scheduler": found["scheduler"], **found["workers"]}.items():
        for package, version in _essentials(theirs).items():
            _check_version(place, package, version, ours[package])
    # A function of the standard library, since a worker may lack ours.
    ask = importlib.metadata.version
    versions = client.run(ask, "coterie", on_error="return")
    try:
        versions["scheduler"] = client.run_on_scheduler(ask, "coterie")
    except importlib.metadata.PackageNotFoundError:
        versions["scheduler"] = None
    for place, version in versions.items():
        if not isinstance(version, OSError):  # a worker that has just gone
            known = version if isinstance(version, str) else None
            _check_version(place, "coterie", known, ask("coterie"))


def _essentials(versions: dict[str, Any]) -> dict[str, str]:
    packages = versions["packages"]
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python, "distributed": packages["distributed"]}


def _check_version(place: str, package: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        who = place if place == "scheduler" else f"worker {place}"
        has = f"{package} {theirs}" if theirs else f"no {package}"
        raise CoterieError(
            f"the Dask {who} has {has}, and this machine has {package} {ours}; "
            "install the same version everywhere"
        )
