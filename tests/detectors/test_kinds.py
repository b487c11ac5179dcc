import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.kinds import build_detector, load_model

OWN_CLASS = """
from dataclasses import dataclass
import numpy as np
from oddlot.detectors.custom import Custom

@dataclass(frozen=True)
class FromMedian(Custom):
    power: float = 1.0

    def summarise(self, rows):
        return {"median": np.median(rows, axis=0)}

    def measure(self, state, rows):
        return np.abs(rows - state["median"]).max(axis=1) ** self.power
"""


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=True, **options
    ).stdout


@pytest.mark.parametrize(
    ("kind", "options", "key", "message"),
    [
        ("gausian", {}, "kind", "Did you mean 'gaussian'"),
        ("mahalanobis", {"robust": "yes"}, "robust", "true or false"),
        ("mahalanobis", {"alpha": 2}, "alpha", "between 0 and 1"),
        ("no_such_module:Thing", {}, "kind", "Cannot import"),
        ("pathlib:Path", {}, "kind", "not a subclass"),
    ],
)
def test_bad_settings_name_their_key(kind, options, key, message):
    with pytest.raises(SettingError, match=message) as refusal:
        build_detector(kind, options)
    assert refusal.value.key == key


def test_an_own_class_is_stored_as_data_and_loads_in_a_new_process(tmp_path, monkeypatch):
    (tmp_path / "own_detector.py").write_text(OWN_CLASS)
    monkeypatch.syspath_prepend(tmp_path)
    model = build_detector("own_detector:FromMedian", {"power": 2}).fit([-1, 1, -1, 1])
    assert model.score([3]).tolist() == [9] and model.predict([1, 3]).tolist() == [False, True]
    code = "import sys; from oddlot.detectors.kinds import load_model; print(load_model(sys.stdin.read()).score([3]))"
    assert python(code, input=model.dump(), cwd=tmp_path) == "[9.]\n"


@pytest.mark.parametrize(
    "document",
    [
        {"format": 1, "value": {"class": "stored:timedelta", "fields": {}}},
        {"format": 99, "value": 1},
        {"format": 1, "value": 1},
        [],
    ],
)
def test_only_a_stored_model_loads(document):
    with pytest.raises(DetectorError, match="not a"):
        load_model(json.dumps(document))


def test_a_model_without_a_tuning_round_trips():
    model = Gaussian().fit(np.arange(9.0))
    assert load_model(model.dump()).threshold == model.threshold


def test_the_default_detector_needs_neither_scikit_learn_nor_scipy_stats():
    code = """
        import sys, numpy as np
        from oddlot.detectors.kinds import build_detector
        rows = np.random.default_rng(0).exponential(size=(900, 6))
        build_detector("auto", {}).fit(rows).tune(rows, rows[:, 0] > 4).explain(rows)
        print({"sklearn", "scipy.stats"} & set(sys.modules))
    """
    assert python(code) == "set()\n"
