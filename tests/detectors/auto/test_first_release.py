"""`auto` models that the first release dumped keep what they learned, though their scores change a little."""

import gzip
import json

import numpy as np
import pytest
from fixtures.format_1.models.cases import FOLDER, results, rows
from scipy.stats import spearmanr

from oddlot.detectors.kinds import load_model

RELEASED = json.loads(gzip.decompress((FOLDER / "dumps.json.gz").read_bytes()))
LABELLED = ["auto_labelled", "window_auto_labelled"]


@pytest.mark.parametrize("name", ["auto", *LABELLED])
@pytest.mark.parametrize("state", ["untuned", "tuned"])
def test_the_threshold_and_verdicts_stay(name, state):
    released = RELEASED[name][state]
    model = load_model(released["dump"])
    found = results(model)
    assert (found["threshold"], found["verdicts"]) == (released["threshold"], released["verdicts"])
    assert spearmanr(found["scores"], released["scores"], nan_policy="omit").statistic > 0.7
    np.testing.assert_array_equal(results(load_model(model.dump()))["scores"], found["scores"])


@pytest.mark.parametrize("name", LABELLED)
def test_the_classifier_stays(name):
    assert '"auto.supervised"' in load_model(RELEASED[name]["tuned"]["dump"]).dump()


def test_it_can_be_tuned_again():
    validation = rows("validate")
    model = load_model(RELEASED["auto_labelled"]["untuned"]["dump"]).tune(validation, validation["label"].to_numpy())
    assert model.tuning.f1 > 0.8
