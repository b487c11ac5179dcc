import pytest
from fixtures.format_1.models.cases import DETECTORS, FromMedian

from oddlot.detectors import KNN, Auto, Window
from oddlot.detectors.core import base


@pytest.mark.parametrize("name", DETECTORS)
def test_a_change_to_shared_code_changes_the_version_of_every_kind(name, monkeypatch):
    before = DETECTORS[name].version
    monkeypatch.setattr(base, "SHARED_ALGORITHM", base.SHARED_ALGORITHM + 1)
    assert DETECTORS[name].version != before


@pytest.mark.parametrize("kind", [Auto, KNN, FromMedian])
def test_a_change_to_one_kind_reaches_it_and_its_windows_only(kind, monkeypatch):
    detectors = [kind(), Window(detector=kind()), DETECTORS["iqr"], Window(detector="iqr")]
    before = [detector.version for detector in detectors]
    monkeypatch.setattr(kind, "algorithm", kind.algorithm + 1)
    changed = [detector.version != version for detector, version in zip(detectors, before, strict=True)]
    assert changed == [True, True, False, False]
