"""A Dask cluster that runs the tasks of reading and of the day table. Data goes through files."""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import CancelledError, Client, Future, KilledWorker, LocalCluster
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr

from loadflock import progress
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.causes import cause_of

phrase = phrases_of("workers")

_CONNECT_SECONDS, _WORKER_WAIT_SECONDS = 10, 60


def connect(scheduler: Any, n_workers: int, folder: Path, resources: ExitStack) -> Client:
    """Return a client whose workers can use `folder`. "local" starts `n_workers` of them.

    What is opened here is closed with `resources`. A caller's own client is left open.
    """
    if isinstance(scheduler, Client):
        client = scheduler
    else:
        resources.enter_context(silence_logging_cmgr(logging.CRITICAL))  # we explain failures
        address = (
            _local_cluster(n_workers, folder, resources) if scheduler == "local" else scheduler
        )
        client = _open_client(address)
        resources.callback(client.close)
        if scheduler == "local":
            client.run(_leave_interrupts_to_parent)
    with explaining_losses():
        _check_workers(client, folder)
    return client


def _open_client(address: Any) -> Client:
    # Given no address, Dask would start a cluster of its own, and given no port it guesses one.
    if isinstance(address, str) and not address.rpartition(":")[2].isdigit():
        raise InputError(phrase("bad_address", address=address))
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(phrase("no_answer", address=address, reason=cause_of(error))) from None


def _local_cluster(n_workers: int, folder: Path, resources: ExitStack) -> LocalCluster:
    with progress.stage(phrase("starting")):
        cluster = LocalCluster(
            host="127.0.0.1",
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=0,  # they hold nothing to spill, so a limit could only pause them for good
            env={"POLARS_MAX_THREADS": "1"},
            dashboard_address="127.0.0.1:0",  # with None, its health check listens on every network
            scheduler_kwargs={"dashboard": False},
            local_directory=str(folder),
            silence_logs=logging.CRITICAL,
        )
    return resources.enter_context(cluster)


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _check_workers(client: Client, folder: Path) -> None:
    try:
        with progress.stage(phrase("waiting")):
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
    except TimeoutError:
        raise InputError(phrase("no_workers")) from None
    ours = version("loadflock")
    for worker, theirs in client.run(version, "loadflock", on_error="return").items():
        if theirs != ours:
            raise InputError(phrase("other_version", version=ours, worker=worker))
    for worker, can_write in client.run(os.access, folder, os.W_OK).items():
        if not can_write:
            raise InputError(phrase("folder_not_shared", worker=worker, folder=folder))


@contextmanager
def explaining_losses() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise InputError(phrase("workers_died")) from None
    except (CancelledError, CommClosedError):
        raise InputError(phrase("connection_lost")) from None


def submitter(client: Client, work: Callable[[Any], Any], path: Path) -> Callable[[Any], Future]:
    """Return a function that submits `work` on some items as one task.

    `work` can name every meter, so it goes to the file `path` once, and not with each task.
    """
    path.write_bytes(cloudpickle.dumps(work))

    def submit(items: Sequence[Any]) -> Future:
        if client.status != "running":
            raise CommClosedError
        return client.submit(_run, str(path), cloudpickle.dumps(items), pure=False)

    return submit


def unwrap(result: Any) -> Any:
    if isinstance(result, InputError | OSError):
        raise result
    return result


def _run(work_path: str, items: bytes) -> Any:
    """Return a task's results, or an error that users can mend, so that no traceback is logged."""
    try:
        return list(map(_load(work_path), cloudpickle.loads(items)))
    except (InputError, OSError) as error:
        return error


@lru_cache(maxsize=1)
def _load(path: str) -> Callable[[Any], Any]:
    return cloudpickle.loads(Path(path).read_bytes())
