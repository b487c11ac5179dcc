"""Which partitions of which assets each of a monitor's assets rests on."""

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor

SAME = range(1)


def asset_key(monitor: Monitor, asset: str) -> dg.AssetKey:
    return dg.AssetKey([monitor.name, asset])


def parents(monitor: Monitor, asset: str) -> dict[str, range]:
    """Each parent, with the offsets of its partitions from the asset's own."""
    train, validate, retrain_every = monitor.windows
    # A model serves `retrain_every` partitions, so its windows lie up to that many further back.
    age = retrain_every - 1
    return {
        "model": {"raw": range(-train - validate - age, -validate)},
        "epsilon": {"model": SAME, "raw": range(-validate - age, 0)},
        "scores": {"raw": SAME, "epsilon": SAME},
    }.get(asset, {})
