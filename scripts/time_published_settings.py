"""Train each of the papers' models once with its published settings, on the demo's rows, and print the time.

Usage: python scripts/time_published_settings.py FOLDER [RECIPE ...]
"""

import sys
import time
from pathlib import Path

from gee_drought import Study
from gee_drought.study import choices, recipes
from gee_drought.study.building import Builder
from gee_drought.study.training import training_data

folder, *wanted = sys.argv[1:]
for recipe in wanted or recipes.names():
    for name in recipes.load(recipe).published:
        study = Study.demo(recipe, Path(folder) / recipe)
        choice = choices.choose(study.config, name, published=True)
        builder = Builder(study.config, study.connection, study.out)
        data = training_data(builder, builder.model(choice)).first
        rows, began = data.rows, time.process_time()
        rows.fit(data.train, rows.training)
        seconds = time.process_time() - began
        print(f"{recipe}, {name}: {rows.training.sum():,} rows in {seconds:.1f} s of processor time", flush=True)
