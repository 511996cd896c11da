"""Starting and stopping the workbench."""

import logging
import os
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from filelock import FileLock, Timeout
from waitress import create_server
from waitress.wasyncore import close_all
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from loadflock.app import demo
from loadflock.app.guards import LOOPBACK, Guard
from loadflock.app.site import make_site
from loadflock.app.uploads import PIECE_BYTES
from loadflock.app.workbench import Workbench, make_store
from loadflock.errors import InputError
from loadflock.language import Language, phrases_of
from loadflock.language.causes import cause_of
from loadflock.meters.store.folder import is_store
from loadflock.meters.store.workbench import FOLDER
from loadflock.tables.writing.failures import writing_to
from loadflock.tables.writing.work_folder import work_folder

phrase = phrases_of("app")
_THREADS = 6


@dataclass(frozen=True)
class Serving:
    """A workbench that is listening."""

    bench: Workbench
    address: str
    ticket: str  # an address that leads there once
    thread: Thread


def usual_store() -> Path:
    """Return the store that opens when none is named: this folder, or one in the user's home."""
    return Path.cwd() if is_store(Path.cwd()) else Path.home() / "loadflock-store"


@contextmanager
def serving(
    store: Path | None, lang: Language, *, is_demo: bool = False, port: int = 0
) -> Iterator[Serving]:
    """Serve a store until the block ends. A demo that is given none gets a temporary one."""
    with ExitStack() as stack:
        bench = _opened(stack, store, lang, is_demo)
        sites, lock = DispatcherMiddleware(make_site(bench, lambda own: add_demo(own))), Lock()

        def add_demo(lang: Language) -> None:
            with lock:
                if not sites.mounts:
                    sites.mounts["/demo"] = make_site(_opened(stack, None, lang, True))

        guard = Guard(sites)
        port, thread = stack.enter_context(_listening(guard, port))
        root = f"http://{LOOPBACK}:{port}"
        yield Serving(bench, f"{root}/{guard.secret}/", f"{root}/{guard.ticket}", thread)


def _opened(stack: ExitStack, store: Path | None, lang: Language, is_demo: bool) -> Workbench:
    path = make_store(store or stack.enter_context(work_folder()) / "demo")
    with writing_to(path):
        (path / FOLDER).mkdir(mode=0o700, exist_ok=True)
    try:
        stack.enter_context(FileLock(path / FOLDER / ".lock", timeout=0, thread_local=False))
    except Timeout:
        raise InputError(phrase("open_already", path=path)) from None
    bench = Workbench(path, lang, is_demo=is_demo)
    stack.callback(bench.close)
    if is_demo and (len(bench.contents.imports) or bench.uploads.all()):
        raise InputError(phrase("demo_needs_empty", path=path))
    if is_demo:
        demo.fill(bench)
    return bench


@contextmanager
def _listening(guard: Guard, port: int) -> Iterator[tuple[int, Thread]]:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits is no news
    sockets: dict[int, Any] = {}
    # Requests are small enough to stay in memory, so none is written outside the store.
    limits = {"max_request_body_size": PIECE_BYTES + 1, "inbuf_overflow": 2 * PIECE_BYTES}
    try:
        server = create_server(
            guard, sockets, host=LOOPBACK, port=port, threads=_THREADS, ident="", **limits
        )
    except OSError as error:
        close_all(sockets)
        raise InputError(phrase("port_taken", port=port, reason=cause_of(error))) from None
    thread = Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield int(server.effective_port), thread
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: close_all(sockets))
        thread.join()


def serve(store: Path | None, lang: Language, *, is_demo: bool, port: int, browser: bool) -> None:
    """Serve a store until Ctrl-C. If it is being served already, point there."""
    store = store or (None if is_demo else usual_store())
    if store and not is_demo and (address := _address_of(store)):
        print(phrase("running_already", address=address).render(lang))
        if browser:
            webbrowser.open(address)
        return
    with serving(store, lang, is_demo=is_demo, port=port) as served, _address_kept(served):
        said = phrase("serving", path=served.bench.store, address=served.address)
        print(said.render(lang), flush=True)
        if browser:  # a browser that runs in the terminal would not return
            Thread(target=webbrowser.open, args=[served.ticket], daemon=True).start()
        _wait_for_ctrl_c(served)


def _wait_for_ctrl_c(served: Serving) -> None:
    with suppress(KeyboardInterrupt):
        while served.thread.is_alive():
            served.thread.join(0.5)  # on Windows, Ctrl-C does not end a wait


@contextmanager
def _address_kept(served: Serving) -> Iterator[None]:
    path = served.bench.store / FOLDER / ".address"
    path.unlink(missing_ok=True)
    with open(
        path, "x", encoding="ascii", opener=lambda name, how: os.open(name, how, 0o600)
    ) as file:
        file.write(served.address)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _address_of(store: Path) -> str | None:
    """Return the address of the workbench that has this store open, if this user started one."""
    folder = store.expanduser() / FOLDER
    with suppress(OSError, ValueError):
        address = (folder / ".address").read_text("ascii")
        try:
            with FileLock(folder / ".lock", timeout=0):
                return None
        except Timeout:
            return address if address.startswith(f"http://{LOOPBACK}:") else None
    return None
