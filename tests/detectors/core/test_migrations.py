"""Models and summaries that the first release dumped, in format 1."""

import gzip
import json

import pytest
from fixtures.format_1.models.cases import DETECTORS, FOLDER, results, rows, tuned

from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.kinds import load_model

RELEASED = json.loads(gzip.decompress((FOLDER / "dumps.json.gz").read_bytes()))
every_case = pytest.mark.parametrize("name", RELEASED)


def assert_as_released(model, released):
    found = results(model)
    assert found["threshold"] == pytest.approx(released["threshold"])
    assert found["scores"] == pytest.approx(released["scores"], nan_ok=True)
    assert (found["verdicts"], found["reasons"]) == (released["verdicts"], released["reasons"])


@every_case
@pytest.mark.parametrize("state", ["untuned", "tuned"])
def test_a_released_model_gives_the_same_scores_verdicts_and_reasons(name, state):
    released = RELEASED[name][state]
    model = load_model(released["dump"])
    assert_as_released(model, released)
    assert json.loads(model.dump())["format"] == 2
    assert_as_released(load_model(model.dump()), released)


@every_case
def test_released_summaries_and_results_hold_until_the_algorithm_version_changes(name):
    detector, released = DETECTORS[name], RELEASED[name]
    summary = Summary.load(released["summary"])
    if detector.version != released["version"]:
        pytest.skip("the algorithm has changed, so the released results are stale")
    preparation = detector.prepare(as_batch(rows("train")))
    assert preparation.summary_key({"amount": (0.0, 1e6)}) == released["summary_key"]
    assert_as_released(preparation.fit(summary), released["untuned"])
    assert_as_released(tuned(name, detector.fit(rows("train"))), released["tuned"])


@pytest.mark.parametrize("name", ["auto_labelled", "window_auto_labelled"])
def test_the_labelled_cases_hold_a_supervised_model(name):
    assert '"auto.supervised_model"' in load_model(RELEASED[name]["tuned"]["dump"]).dump()
