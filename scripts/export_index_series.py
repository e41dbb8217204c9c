"""Export one index for a range of months. No stations are needed.

python scripts/export_index_series.py study.toml vhi 2018-01:2018-12 projects/my-project/assets/vhi
"""

import sys

from gee_drought import Study

study_file, index, months, destination = sys.argv[1:]
for outcome in Study(study_file).export(index, destination, months):
    print(outcome.state, outcome.target)
