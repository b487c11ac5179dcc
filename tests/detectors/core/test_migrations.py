"""Models and summaries that the first release dumped, in format 1. Those of `auto` are tested beside it."""

import gzip
import json

import pytest
from fixtures.format_1.models.cases import DETECTORS, FOLDER, results, rows, tuned

from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.kinds import load_model

RELEASED = json.loads(gzip.decompress((FOLDER / "dumps.json.gz").read_bytes()))
every_case = pytest.mark.parametrize("name", [name for name in RELEASED if "auto" not in name])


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
def test_released_summaries_and_refits_give_the_same_scores(name):
    detector, released = DETECTORS[name], RELEASED[name]
    preparation = detector.prepare(as_batch(rows("train")))
    for model in (preparation.fit(Summary.load(released["summary"])), tuned(name, detector.fit(rows("train")))):
        assert results(model)["scores"] == pytest.approx(released["untuned"]["scores"], nan_ok=True)
