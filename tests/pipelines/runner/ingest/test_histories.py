"""Random histories of exporters against the truth. ODDLOT_HISTORIES sets how many are played."""

import os
import random
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from oddlot.pipelines.config.loading import with_settings
from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.planning.view import view_monitor
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.pipelines.runner.workers import no_progress
from support.exporters import EXPORTERS
from support.projects import Site

HISTORIES = int(os.environ.get("ODDLOT_HISTORIES", "40"))
STEPS = 6


class InMemory(Session):
    """The whole ingest stage on real files, less the ledger's writes and the threads, which would take most time."""

    def __init__(self, view):
        super().__init__(view, self, no_progress)

    def commit(self, changes):
        self._view = self._view.after(changes)

    def map(self, *arguments):
        return map(*arguments[-2:])

    def configure(self, monitor):
        self._view = replace(self._view, monitor=monitor, earlier_plan=None)

    def rows(self, records, *more):
        rows = [row for each in records.values() if each.file for row in self.view.store.read(each.file).to_pylist()]
        return Counter((row["id"], (row["ts"], row["x"], *map(row.get, more))) for row in rows)


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return view_monitor(open_project(Site(tmp_path_factory.mktemp("blank"), key=None).config), "m")


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_no_event_is_lost_and_none_doubles(blank, tmp_path, seed):
    kind, keyed = EXPORTERS[seed // 2 % len(EXPORTERS)], seed % 2 == 0
    exporter = kind(random.Random(seed), tmp_path, keyed)
    project = replace(blank.project, config_path=tmp_path / "oddlot.yaml", scratch=tmp_path / "home")
    session, reported, ever = InMemory(replace(blank, project=project)), 0, set()
    for _ in range(STEPS):
        exporter.step()
        session.configure(with_settings(blank.monitor, exporter.settings | {"key": ["id"] if keyed else []}, "test"))
        result = ingest_source(session)
        assert session.view.errors == []
        state = session.view.state
        raw, replaced, truth = (
            session.rows(state.partitions),
            session.rows(state.replaced),
            Counter(exporter.seen.items()),
        )
        assert not truth - raw, "lost"
        # Rows that have only a date and no key can be told from late ones by nothing, so an old version may stay.
        if keyed or not exporter.dates_only:
            assert not raw - truth, "doubled, or kept though deleted"
        ever, reported = ever | raw.keys(), reported + result.replaced
        assert ever - raw.keys() <= replaced.keys(), "left without a trace"
        assert not session.rows(state.replaced, "extra") & session.rows(state.partitions, "extra"), "never left"
        assert reported == replaced.total()
    shutil.rmtree(tmp_path)
