"""What the buttons ask for. A run holds its monitor's lock, so an action waits on disk for its turn."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal, Self

from filelock import Timeout
from pydantic import BaseModel, ConfigDict, Field, model_validator

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.report.cache import write_whole
from oddlot.pipelines.report.writing import write_report
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.runner.session import Session, open_session
from oddlot.pipelines.triage.incidents import act_on
from oddlot.pipelines.triage.labels import Verdict, record_verdicts
from oddlot.warehouse.storage.store import flush_to_disk

log = logging.getLogger(__name__)
LABELS = {"anomalous": True, "normal": False, "clear": None}
LONGEST_NOTE = 2_000
KEPT_FAILURES = 5
LOCK_POLL_SECONDS = 0.2
# The file is refreshed once the clicks have paused, so that it does not slow the page's answer to them.
QUIET_SECONDS = 2.0
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Action(BaseModel):
    """On an incident, or a label for one row."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    action: Literal["ack", "resolve", "dismiss", "reopen", "accept", "exclude", "anomalous", "normal", "clear"]
    monitor: Text
    incident: Text | None = None
    row: Text | None = None
    partition: Text | None = None
    note: Annotated[Text, Field(max_length=LONGEST_NOTE)] | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        is_on_row = bool(self.row and self.partition and self.action in LABELS)
        if bool(self.incident) == is_on_row or (self.incident and self.row):
            raise ValueError("give an incident, or a row and its partition for a label")
        return self

    def apply(self, session: Session) -> None:
        if self.action in LABELS:
            verdict = Verdict(LABELS[self.action], self.row, self.partition, self.incident, note=self.note)
            record_verdicts(session, [verdict])
        else:
            act_on(session, self.action, [self.incident or ""], self.note)


class ActionQueue:
    """Each monitor's actions are applied in order, on a thread of its own: one monitor's run holds up no other."""

    def __init__(self, project: Callable[[], Project]) -> None:
        self._project, self._folder = project, project().home / "pending-actions"
        self._threads: defaultdict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self._waiting: dict[Path, Action] = {}
        self._guard, self._stopping = threading.Lock(), threading.Event()
        self._refresh: threading.Timer | None = None
        self.failures: deque[str] = deque(maxlen=KEPT_FAILURES)

    @property
    def waiting(self) -> list[Action]:
        with self._guard:
            return list(self._waiting.values())

    def resume(self) -> None:
        """Take up what a server that was stopped during a run has left."""
        for path in sorted(self._folder.glob("*.json")):
            try:
                self.report_failure_of(self._start(path, Action.model_validate_json(path.read_bytes())))
            except (ValueError, OSError):
                log.warning("%s is not an action; it is left as it is.", path)

    def submit(self, action: Action) -> Future[None]:
        with self._guard:
            path = self._folder / f"{time.time_ns()}.json"
            write_whole(path, action.model_dump_json())
        flush_to_disk(path)
        flush_to_disk(self._folder)
        return self._start(path, action)

    def report_failure_of(self, future: Future[None]) -> None:
        """For an action whose answer nobody waits for."""

        def report(done: Future[None]) -> None:
            if error := done.exception():
                self.failures.append(describe_failure(error))
                log.warning("An action could not be applied: %s", self.failures[-1])

        future.add_done_callback(report)

    def close(self) -> None:
        """Actions that would have to wait stay on disk."""
        self._stopping.set()
        for thread in self._threads.values():
            thread.shutdown()
        if self._refresh and self._refresh.is_alive():
            self._refresh.cancel()
            self._write_report()
        if left := len(self.waiting):
            log.warning("Actions that still wait for a run: %s. The next `oddlot serve` applies them.", left)

    def _start(self, path: Path, action: Action) -> Future[None]:
        with self._guard:
            self._waiting[path] = action
            return self._threads[action.monitor].submit(self._apply_in_turn, path, action)

    def _apply_in_turn(self, path: Path, action: Action) -> None:
        # While stopping, none may overtake one that was left on disk.
        while not self._stopping.is_set():
            try:
                self._apply(path, action)
                return
            except Timeout:
                continue

    def _apply(self, path: Path, action: Action) -> None:
        project = self._project()
        with project.lock(action.monitor).acquire(timeout=LOCK_POLL_SECONDS):
            try:
                # Another server of this project may have applied it.
                if path.exists():
                    with open_session(project, project.monitor(action.monitor)) as session:
                        action.apply(session)
            finally:
                path.unlink(missing_ok=True)
                with self._guard:
                    del self._waiting[path]
        self._refresh_report_soon()

    def _refresh_report_soon(self) -> None:
        with self._guard:
            if self._refresh:
                self._refresh.cancel()
            self._refresh = threading.Timer(QUIET_SECONDS, self._write_report)
            self._refresh.start()

    def _write_report(self) -> None:
        try:
            write_report(self._project())
        except Exception as error:
            log.warning("The action is recorded, but report.html could not be refreshed: %s", describe_failure(error))
