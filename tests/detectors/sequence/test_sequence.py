import math
from collections import Counter

import numpy as np
import pytest

from oddlot.detectors import Sequence
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import SettingError
from oddlot.detectors.kinds import build_detector, load_model
from support.shared import shared_path
from support.streams import explanation_of, in_batches, minute, scores_in_batches, timed

EVENTS = ["http-web", "smtp-mail", "ftp", "ssh", "buffer-overflow"]
ATTACK = ["buffer-overflow", "ssh", "ftp"]


def log(count, seed):
    """Every event and pair occurs, but never the attack."""
    rng, events = np.random.default_rng(seed), []
    while len(events) < count:
        if [*events[-2:], event := EVENTS[rng.integers(5)]] != ATTACK:
            events.append(event)
    return events


def attacked(seed):
    events = log(300, seed)
    events[149:154] = ["http-web", *ATTACK, "http-web"]
    return events


def hosts(count, seed):
    rng = np.random.default_rng(seed)
    return timed(
        host=rng.choice(["a", "b", "c"], count), event=rng.choice(EVENTS, count, p=[0.6, 0.2, 0.1, 0.07, 0.03])
    )


def histories(table):
    seen = {}
    for row in table.to_pylist():
        seen[row["host"]] = (*seen.get(row["host"], ("^", "^")), row["event"])
        yield seen[row["host"]]


def score_by_hand(training, history):
    runs = Counter(each[-size:] for each in training for size in (1, 2, 3))
    leads = Counter(each[-size:-1] for each in training for size in (1, 2, 3))
    ordering = 0
    for size in (1, 2, 3):
        run = history[-size:]
        chance = 1 / len(EVENTS) if size == 1 else runs[run[1:]] / (leads[run[1:-1]] or math.inf)
        ordering = max(ordering, math.log((leads[run[:-1]] * chance + 1) / (runs[run] + (1 if "^" in run else 0.01))))
    repeats = [each[-32:].count(each[-1]) for each in training if each[-1] == history[-1]]
    usual = np.quantile(repeats, 0.98, method="inverted_cdf")
    return ordering + 10 * max(0, math.log(history[-32:].count(history[-1]) / (usual + 2)))


@pytest.mark.parametrize("tuned", [False, True])
def test_a_run_that_never_occurred_is_flagged_and_named(tuned):
    model = Sequence().fit(log(3000, 0))
    model = model.tune(log(3000, 1)) if tuned else model
    events = attacked(2)
    assert np.flatnonzero(model.predict(events)).tolist() == [152]
    assert model.explain(events)[152] == "event: the run buffer-overflow, ssh, ftp was never seen in training"


def test_a_short_log_is_enough():
    events = ["http-web", "buffer-overflow", "http-web", "smtp-mail", "ftp", "http-web", "ssh", "smtp-mail", "ftp"]
    assert Sequence().fit(events).predict([*events[:2], "ssh", "ftp"]).tolist() == [False, False, True, True]


@pytest.mark.parametrize("size", [None, 10])
def test_renaming_the_events_changes_nothing(size):
    def scores(names):
        logs = [np.array([names[EVENTS.index(event)] for event in each]) for each in (log(2000, 0), attacked(1))]
        train, rows = (each.reshape(-1, size) if size else each for each in logs)
        return Sequence().fit(train).score(rows).tolist()

    assert scores(EVENTS) == scores([3, 1000, 2, 0, -7]) == scores([1, 2, 3, 4, 5])


def test_an_array_of_one_column_is_a_flat_log():
    column = np.array([[1], [2], [3]] * 50)
    assert Sequence().fit(column).predict(column[[0, 1, 1]]).tolist() == [False, False, True]


def test_agrees_with_counting_by_hand():
    train, rows = hosts(400, 0), timed(host=list("ab" * 40), event=[*log(50, 1), *["ssh"] * 29, "new"])
    training = list(histories(train))
    expected = [score_by_hand(training, history) if history[-1] != "new" else None for history in histories(rows)]
    scores = Sequence(event="event", entity="host").fit(train).score(rows)
    np.testing.assert_allclose(scores[:-1], expected[:-1], atol=1e-12)
    assert scores[-1] == pytest.approx(math.log((400 / 5 + 1) / 0.01))


def test_runs_cross_the_edges_of_batches_in_training_and_scoring():
    detector, table = build_detector("sequence", {"entity": "host"}, time="at"), hosts(500, 0)
    model, preparation = detector.fit(table), detector.prepare(as_batch(table))
    np.testing.assert_array_equal(scores_in_batches(detector, model, table, 13), model.score(table))
    parts = [Summary.load(preparation.summarise(batch).dump()) for batch in in_batches(detector, table, 13)]
    merged = load_model(preparation.fit(Summary.merge(parts)).dump())
    np.testing.assert_array_equal(merged.score(table), model.score(table))


def test_a_burst_of_a_common_event_is_flagged_with_its_count_and_span():
    model = Sequence(time="at").fit(timed(event=log(5000, 0)))
    rows = timed(event=[*log(100, 1), *["ssh"] * 32])
    explanation = explanation_of(model, rows, 131)
    assert model.predict(rows)[131] and "ssh came 32 times in 32 events" in explanation.reason
    assert explanation.span == (minute(100), minute(131))


def test_a_labelled_attack_does_not_train():
    events = log(2000, 0) + attacked(1)
    assert Sequence().fit(events, np.arange(2300) == 2151).explain(ATTACK)[2].endswith("never seen in training")


@pytest.mark.parametrize("seed", range(3))
def test_a_varied_log_is_flagged_at_no_more_than_twice_the_alert_rate(seed):
    train, validation, rows = np.minimum(np.random.default_rng(seed).zipf(1.5, (3, 30_000)), 60)
    assert Sequence().fit(train).tune(validation).predict(rows).mean() <= 0.002


def test_whole_sequences_get_one_score_each_and_are_odd_when_cut_short_or_miscounted():
    usual = [["open", *["write"] * 3, *["read"] * reads, "close"] for reads in range(1, 5)]
    model = load_model(Sequence().fit(usual * 50).dump())
    rows = [usual[2], usual[2][:-1], ["open", *["write"] * 9, "read", "close"], []]
    assert model.predict(rows).tolist() == [False, True, True, True]
    reasons = model.explain(rows)
    assert "read, read, (end) was never seen" in reasons[1] and "close came 0 times (usually 1)" in reasons[1]
    assert reasons[2] == "event: write came 9 times (usually 3)"


def test_finds_the_failed_blocks_in_hdfs_logs():
    def labelled(name):
        rows = [line.split(",") for line in shared_path(f"data/hdfs/{name}.csv").read_text().splitlines()[1:]]
        return [events.split() for events, _ in rows], np.array([label == "1" for _, label in rows])

    normal = [line.split() for line in shared_path("data/hdfs/normal.txt").read_text().splitlines()]
    rows, truth = labelled("test")
    flagged = Sequence().fit(normal).tune(*labelled("validation")).predict(rows)
    assert 2 * (flagged & truth).sum() / (flagged.sum() + truth.sum()) > 0.99


def test_it_asks_for_the_event_column_when_several_could_be_meant():
    with pytest.raises(SettingError, match="needs the option event"):
        Sequence().fit(hosts(50, 0))
