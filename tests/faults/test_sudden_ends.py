import random
import signal

import pytest

from oddlot.pipelines.orchestration.internals import KeptOpenEventLog
from support.disks import CannotMount, nearly_full, small_disk
from support.faults import Command, told_to_dagster

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scenario", ["first_build", "repair"], indirect=True)
@pytest.mark.parametrize("quarter", range(4))
def test_a_kill_leaves_a_whole_result_and_the_next_run_mends_the_rest(scenario, quarter):
    # Short of the very end, which a quicker run might not reach.
    share = 0.8 * (quarter + random.Random(f"{quarter} {bool(scenario.old)}").random()) / 4
    scenario.reset()
    outcome = Command(scenario.site, "run", signalled=(signal.SIGKILL, share * scenario.cpu_seconds)).wait()
    assert outcome.code == -signal.SIGKILL, f"the run ended before its kill, at {share:.0%} of the usual CPU time"
    scenario.check_recovery()


@pytest.mark.parametrize("scenario", ["repair"], indirect=True)
def test_ctrl_c_says_so_and_leaves_the_old_result(scenario):
    scenario.reset()
    outcome = Command(scenario.site, "run", signalled=(signal.SIGINT, 0.35 * scenario.cpu_seconds)).wait()
    assert (outcome.code, outcome.output.splitlines()[-1][:12]) == (130, "Interrupted.")
    assert "Traceback" not in outcome.output
    assert scenario.check_recovery() == "old"


@pytest.mark.parametrize(
    ("scenario", "free_bytes"), [("first_build", 20_000), ("repair", 1_500_000)], indirect=["scenario"]
)
def test_a_full_disk_says_so_and_leaves_the_old_result(scenario, free_bytes):
    try:
        disk = scenario.reset(small_disk(scenario.site.home))
    except CannotMount as reason:
        pytest.skip(str(reason))
    with disk:
        with nearly_full(scenario.site.home, free_bytes):
            outcome = Command(scenario.site, "run").wait()
        assert outcome.code == 1 and "full" in outcome.output and "intact" in outcome.output, outcome.output
        assert "Traceback" not in outcome.output
        assert scenario.check_recovery() == "old"


def test_a_run_that_ends_after_its_last_partition_is_not_left_running_in_dagster(site, monkeypatch):
    store_event = KeptOpenEventLog.store_event

    def fail_at_the_end(log, event):
        if event.dagster_event and event.dagster_event.is_job_success:
            raise OSError("the last write failed")
        store_event(log, event)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the last write"):
        patch.setattr(KeptOpenEventLog, "store_event", fail_at_the_end)
        site.land_days(1).run()
    assert not site.run().validated
    assert told_to_dagster(site)[2] == []
