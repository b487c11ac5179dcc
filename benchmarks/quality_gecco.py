"""Row F1 on the GECCO 2018 water data, through the whole pipeline on default settings.

python benchmarks/quality_gecco.py DATA_FOLDER/gecco/water.csv.gz
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import ODDLOT, measure

from oddlot.pipelines.config.project import open_project

F1 = """
SELECT 2 * count_if(is_anomaly AND EVENT = 1) / (count_if(is_anomaly) + count_if(EVENT = 1)), count_if(is_anomaly)
FROM scores JOIN raw USING (partition_key, row_key)
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        monitor = {"source": str(Path(sys.argv[1]).resolve()), "time": "Time", "label": "EVENT"}
        (config := Path(folder, "oddlot.yaml")).write_text(json.dumps({"monitors": {"water": monitor}}))
        seconds = measure([*ODDLOT, "run"], Path(folder)).seconds
        with open_project(config).connect() as warehouse:
            ((f1, flagged),) = warehouse.execute(F1).fetchall()
        print(f"row F1 {f1:.3f}, {flagged:,} rows flagged, {seconds:.1f} s")
