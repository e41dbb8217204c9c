"""The scheduled job: make the missing maps, finish the provisional ones, and write the bulletin.

python scripts/monthly_job.py study.toml
"""

import sys

from gee_drought import Study

result = Study(sys.argv[1]).monthly(refresh=True, bulletin=True)
print(*result.notices, sep="\n")
for month, outcome in result.outcomes.items():
    print(month, outcome.state, outcome.reason)
print("Bulletin:", result.bulletin)
# Waiting for late data is normal. A failure, or a source that has ended, needs a person.
sys.exit(result.status.name in ("FAILED", "SOURCE_ENDED"))
