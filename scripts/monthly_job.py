"""The scheduled job: make the missing maps, correct those whose inputs have changed, and write the bulletin.

python scripts/monthly_job.py study.toml
"""

import sys

from gee_drought import Study

result = Study(sys.argv[1]).monthly(bulletin=True)
if result.doubts:
    print("New, and for a person to settle:", *result.doubts, "", sep="\n")
print(*(notice for notice in result.notices if notice not in result.doubts), sep="\n")
for month, outcome in result.outcomes.items():
    print(month, outcome.state, outcome.reason)
print("Bulletin:", result.bulletin)
# Waiting for late data is normal. A failure, the end of all rain, or a new doubt needs a person.
sys.exit(result.status.name in ("FAILED", "SOURCE_ENDED") or bool(result.doubts))
