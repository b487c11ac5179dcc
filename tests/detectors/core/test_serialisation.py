import inspect
import json
import pkgutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module

import pytest

from oddlot import detectors
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.kinds import load_model
from oddlot.detectors.thresholds.tail import Tail

# Users' dumps hold these. Add new ones; to change or drop one, write a migration.
TAGS = """
auto.bounds auto.classifier auto.landmarks auto.model auto.novelty auto.prototypes auto.supervised_model
auto.tail_compression baseline_level baselines categories cells chi_squared.scorer comoments curve_point
custom.scorer encoder features gaussian.scorer group_moments grouping grubbs.one_sided grubbs.two_sided iqr.scorer
knn.scorer lof.scorer mahalanobis.scorer memory moments point.model point.summary sample sequence.bags
sequence.model sequence.spec sequence.summary tail tally transform tuning whitening window.model window.spec
window.summary
rarity.scorer
auto.calibrated_model auto.calibrated_novelty auto.extremes auto.forest auto.ranges auto.supervised calibration
conditioning conditioning.drift conditioning.effect dismissals remoteness.model remoteness.scorer usual_ranges
"""


def stored_classes(base=Stored):
    for found in base.__subclasses__():
        if found.__module__.startswith("oddlot."):
            yield found
        yield from stored_classes(found)


def test_every_stored_class_has_its_own_pinned_tag():
    for module in pkgutil.walk_packages(detectors.__path__, "oddlot.detectors."):
        if module.name != "oddlot.detectors.sklearn":  # slow to import, and it stores nothing
            import_module(module.name)
    concrete = [found for found in stored_classes() if not inspect.isabstract(found) and found is not Summary]
    assert sorted(str(found.stored_tag) for found in concrete) == sorted(TAGS.split())


def test_a_tag_cannot_be_taken_twice():
    with pytest.raises(TypeError, match="already belongs to Tail"):

        class Other(Stored, tag="tail"):
            pass


def test_a_subclass_is_not_stored_under_the_tag_of_its_base():
    @dataclass(frozen=True)
    class Longer(Tail):
        pass

    with pytest.raises(DetectorError, match="has no tag"):
        Longer(0, 1, 0, 1, 1).dump()


@pytest.mark.parametrize(("number", "key"), [(1, "class"), (2, "tag")])
def test_a_name_in_a_dump_is_never_imported(number, key):
    with pytest.raises(DetectorError, match="is not a stored class"):
        load_model(json.dumps({"format": number, "value": {key: "this:s", "fields": {}}}))
    assert "this" not in sys.modules


@pytest.mark.parametrize("number", [0, 3, "2", None])
def test_an_unknown_format_is_refused(number):
    with pytest.raises(DetectorError, match="this version reads formats 1 to 2"):
        load_model(json.dumps({"format": number, "value": None}))


def test_a_fresh_process_loads_a_model_without_heavy_imports():
    code = (
        "import sys; from oddlot.detectors.kinds import load_model; load_model(sys.stdin.read());"
        "print([name for name in ('scipy', 'sklearn', 'pandas') if name in sys.modules])"
    )
    dump = detectors.Window(size=2).fit([1.0, 2.0, 4.0] * 9).dump()
    assert subprocess.check_output([sys.executable, "-c", code], input=dump, text=True) == "[]\n"
