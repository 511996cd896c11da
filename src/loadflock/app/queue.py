"""Runs wait their turn here. Another process does them, so one can be stopped, or can crash."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock, Timer

import psutil

from loadflock.app.forms import form_of
from loadflock.app.runs import Outcome, Remark, Run, Runs, Said, State, Values, said
from loadflock.language import Language, Phrase
from loadflock.language.causes import cause_of
from loadflock.tables.writing.work_folder import work_folder

_SECONDS_TO_CLEAR_UP = 2
_MOST_IDLE_BYTES = 600 * 10**6  # a worker that holds more after a run is replaced


@dataclass
class Progress:
    """How far a run has come."""

    run: Run
    stage: Said | None = None
    share: float | None = None
    began: float = field(default_factory=time.monotonic)
    process: "subprocess.Popen[str] | None" = None
    stopped_as: State | None = None


class Queue:
    """Does one run at a time, since each uses every core and the next may need its results."""

    def __init__(
        self, store: Path, runs: Runs, revision: Callable[[], str], idle: Callable[[], None]
    ) -> None:
        """`idle` is called whenever the last run in line has ended."""
        self._store, self._runs, self._revision, self._idle = store, runs, revision, idle
        self._active: dict[int, Progress] = {}
        self._lock, self._thread = Lock(), ThreadPoolExecutor(1)
        self._worker = self._new_worker()
        for run in runs.all():
            if run.is_active:
                runs.save(run.model_copy(update={"state": "interrupted"}))

    @property
    def active(self) -> list[Progress]:
        """The run that is under way, then those that wait."""
        return list(self._active.values())

    def submit(self, command: str, values: Values, lang: Language) -> Run:
        """Put a run in line. The same one, asked for twice, is done once."""
        with self._lock:
            for each in self._active.values():
                if (each.run.command, each.run.values, each.stopped_as) == (command, values, None):
                    return each.run
            progress = Progress(self._runs.add(command, values, lang))
            self._active[progress.run.number] = progress
            self._thread.submit(self._do, progress)
        return progress.run

    def wait(self) -> None:
        """Wait for all that is now in line."""
        self._thread.submit(int).result()

    def cancel(self, number: int, state: State = "cancelled") -> None:
        """Take a run out of line, or stop it."""
        with self._lock:
            if (progress := self._active.get(number)) is None:
                return
            progress.stopped_as = state
            if progress.process is None:
                self._finish(progress, state, Outcome())
                return
            progress.process.terminate()
            deadline = Timer(_SECONDS_TO_CLEAR_UP, progress.process.kill)
            deadline.daemon = True
            deadline.start()

    def close(self) -> None:
        """Stop every run and worker."""
        for progress in reversed(self.active):
            self.cancel(progress.run.number, "interrupted")
        self._thread.shutdown(cancel_futures=True)
        self._end_worker()

    def _end_worker(self) -> None:
        with suppress(OSError), self._worker:
            self._worker.kill()

    def _new_worker(self) -> "subprocess.Popen[str]":
        """Start a process that loads the libraries now, so that the next run need not wait."""
        return subprocess.Popen(
            [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", "loadflock.app.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._store,
            encoding="ascii",
            start_new_session=True,
        )

    def _do(self, progress: Progress) -> None:
        with self._lock:
            if progress.stopped_as:
                return
            if self._worker.poll() is not None:
                self._end_worker()
                self._worker = self._new_worker()
            progress.process, progress.began = self._worker, time.monotonic()
        try:
            outcome = self._follow(progress, progress.process)
        except (OSError, ValueError) as error:
            self._end_worker()
            outcome = _failure(Phrase("app.crashed", reason=cause_of(error)))
        with self._lock:
            if outcome is None and progress.stopped_as:
                self._finish(progress, progress.stopped_as, Outcome())
            else:
                reason = progress.process.returncode
                outcome = outcome or _failure(Phrase("app.crashed", reason=reason))
                self._finish(progress, "failed" if outcome.error else "done", outcome)
        if progress.stopped_as or outcome is None or outcome.traceback or self._is_bloated():
            self._end_worker()
            if progress.stopped_as != "interrupted":
                self._worker = self._new_worker()
        with work_folder():  # clears away any readings that a killed worker left
            if not self._active:
                self._idle()

    def _is_bloated(self) -> bool:
        with suppress(psutil.Error):  # on Windows, an environment's Python starts the real one
            worker = psutil.Process(self._worker.pid)
            held = sum(each.memory_info().rss for each in (worker, *worker.children()))
            return held > _MOST_IDLE_BYTES
        return True

    def _follow(self, progress: Progress, process: "subprocess.Popen[str]") -> Outcome | None:
        """Hand the run over, and note its progress. A worker that is stopped gives no outcome."""
        run = progress.run
        with suppress(BrokenPipeError):
            assert process.stdin and process.stdout
            run.state, run.revision = "running", self._revision()
            self._runs.save(run)
            name, *rest = (form := form_of(run.command)).arguments(run)
            out = ["--out", run.place] if form.has_results else []
            print(json.dumps([name, *out, *rest]), file=process.stdin, flush=True)
            for event in (json.loads(line) for line in process.stdout if line.endswith("\n")):
                if "outcome" in event:
                    return Outcome.model_validate(event["outcome"])
                progress.stage, progress.share = event["stage"], event["share"]
        process.wait()
        return None

    def _finish(self, progress: Progress, state: State, outcome: Outcome) -> None:
        run = progress.run
        run.state, run.outcome = state, outcome
        run.seconds = time.monotonic() - progress.began if progress.process else 0
        if run.command == "erase" and state == "done":
            run.values, outcome.findings = {}, [said(Phrase("app.erased"))]
        try:
            self._runs.save(run)
        finally:
            del self._active[run.number]


def _failure(reason: Phrase) -> Outcome:
    return Outcome(error=Remark(text=said(reason)))
