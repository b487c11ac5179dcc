import pytest

from oddlot.pipelines.config.loading import load_config
from oddlot.warehouse.errors import OddlotError

USUAL = "monitors:\n  m:\n    source: landing\n    time: ts\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (USUAL + "    featurs: [x]", "monitors.m.featurs is not a setting. Did you mean `features`?"),
        (USUAL.replace("time", "tme"), "monitors.m.tme is not a setting. Did you mean `time`?"),
        (USUAL.replace("monitors", "monitor"), "monitor is not a setting. Did you mean `monitors`?"),
        (USUAL + "    partition: days", "monitors.m.partition: 'days' is not allowed. Did you mean `day`?"),
        (USUAL + "    detector: gausian", "gaussian"),
        (USUAL + "    detector: {kind: window, sise: 3}", "monitors.m.detector.sise"),
        (USUAL + "    transform: {x: lg}", "monitors.m.transform"),
        (USUAL + "    train: 0", "monitors.m.train: Input should be greater than or equal to 1"),
        (USUAL + "    delay: 5", "monitors.m.delay: 5 is not a duration"),
        (USUAL + "    timezone: Mars", "monitors.m.timezone: 'Mars' is not a time zone"),
        (USUAL + "    start: 01/02/2024", "monitors.m.start: '01/02/2024' is not a date"),
        (USUAL + "    start: 2024-13-01", "month must be in 1..12"),
        (USUAL + "    threshold: {alertrate: 0.1}", "Did you mean `alert_rate`?"),
        (USUAL + "    threshold: {alert_rate: 5}", "monitors.m.threshold.alert_rate"),
        (USUAL + "    context: [month]", "set `train: 364` or more"),
        (USUAL + "    time: other", "line 5: `time` is given twice"),
        (USUAL + "\tkey: id", "line 5"),
        (USUAL.replace("landing", "{database: 'postgresql://u:s3cret@h/d', tabel: t}"), "Did you mean `table`?"),
        (USUAL.replace("landing", "{database: postgresql://u:s3cret@h/d, table: [}"), "line 3"),
        (USUAL.replace(" m:", " my monitor:"), "cannot name a monitor"),
        ("monitors:\n  m:\n    source: a", "monitors.m.time is required"),
        ("", "monitors is required"),
        ("- a", "expected settings"),
    ],
)
def test_a_bad_config_gets_one_message_that_names_the_key(tmp_path, text, message):
    (path := tmp_path / "oddlot.yaml").write_text(text)
    with pytest.raises(OddlotError) as raised:
        load_config(path)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_source_and_time_are_enough(tmp_path, encoding):
    (path := tmp_path / "oddlot.yaml").write_text(USUAL + "    label: größe\n", encoding, newline="\r\n")
    monitor = load_config(path).monitors["m"]
    assert (monitor.windows, monitor.detector_settings, monitor.label) == ((28, 7, 7), {"kind": "auto"}, "größe")


@pytest.mark.parametrize(
    "setting",
    [
        {"label": "xx"},
        {"features": ["xx"]},
        {"segment": "xx"},
        {"transform": {"xx": "log"}},
        {"alert_on": {"xx": {"direction": "up"}}},
        {"read": {"types": {"xx": "text"}}},
    ],
)
def test_a_column_that_no_file_has_is_refused(site, setting):
    site.configure(**setting)
    with pytest.raises(OddlotError, match=rf"`{next(iter(setting))}.* names 'xx'.* Did you mean `x`"):
        site.land_days(1).build()
