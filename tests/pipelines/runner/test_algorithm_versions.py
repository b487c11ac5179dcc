"""An upgrade makes stale exactly what it changes."""

from dataclasses import replace

from oddlot.pipelines.runner.run import run_monitor
from oddlot.pipelines.steps import algorithms
from oddlot.pipelines.steps.incidents import assess
from support.projects import day_rows, with_values


def redone(result):
    return len(result.validated), result.fits.made, result.models.made, len(result.scores.scored)


def test_a_new_way_of_validating_redoes_the_validations_alone(site, monkeypatch):
    site.land_days(9).build()
    monkeypatch.setattr(algorithms, "VALIDATION", algorithms.VALIDATION + 1)
    assert redone(site.build()) == (9, 0, 0, 0)


def test_a_new_way_of_scoring_redoes_the_scores_alone(site, monkeypatch):
    site.land_days(9).build()
    monkeypatch.setattr(algorithms, "SCORES", algorithms.SCORES + 1)
    assert redone(site.build()) == (0, 0, 0, 3)
    assert redone(site.build()) == (0, 0, 0, 0)


def test_a_new_way_of_finding_incidents_redoes_those_alone(site, monkeypatch):
    site.land_days(7).land("007.parquet", with_values(day_rows(7), "x", [3], 40))
    site.build()
    monkeypatch.setattr(algorithms, "INCIDENTS", algorithms.INCIDENTS + 1)
    monkeypatch.setattr(assess, "_numbered", lambda findings: [replace(each, reason="new") for each in findings])
    assert redone(site.build()) == (0, 0, 0, 0)
    assert site.column("SELECT reason FROM incidents") == ["new"]


def test_a_view_stays_as_it_was_when_a_run_goes_on(site):
    site.land_days(7).build()
    with site.open() as session:
        before = session.view
        scored = dict(before.state.results)
        site.land_days([7])
        run_monitor(session)
    assert before.state.results == scored
    assert len(session.view.state.results) == len(scored) + 1
