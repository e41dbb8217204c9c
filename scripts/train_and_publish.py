"""Train a study, and publish it only if its map beats satellite rainfall alone at every scale.

python scripts/train_and_publish.py study.toml
"""

import sys

from gee_drought import Study

study = Study(sys.argv[1])
scores = study.train().query("split == 'stations-and-years'").set_index("scale")
lead = scores.query("role == 'map'")["r2"] - scores.query("model == 'rainfall'")["r2"]
print("Lead over rainfall alone, in r2:", lead.round(3).to_dict())
if (lead <= 0).any():
    sys.exit("Not published.")
print("Published to", study.publish())
