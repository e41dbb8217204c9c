"""The job of the resilience tests, where a child process can import it."""

import os
import random
import signal
from pathlib import Path
from unittest import mock

import loopback

from gee_drought import Study
from gee_drought.earthengine import retries


def unrendered(_, target, **__):
    if isinstance(target, Path):
        target.touch()


def job(study):
    with mock.patch("matplotlib.figure.Figure.savefig", unrendered):
        study.run()
        study.publish()
        assert study.monthly("2013-01:2013-02", bulletin=True).status == 0


def make_unreliable(engine, seed):
    """Three requests in ten fail, and some tasks, in each of the ways that the engine knows."""
    engine.faults.rate, engine.faults.chance = 0.3, random.Random(seed)


def run_until_killed(folder, kills):
    """Die at the next step that changes something: in turn, just before the engine acts and just after."""
    loopback.block_the_rest()
    study = Study(folder / "study.toml", folder / "out")
    engine = study.connection.transport
    make_unreliable(engine, seed=kills)
    retries.FIRST_PAUSE_SECONDS = 0
    answer, steps, pulls = engine._answer, [], []

    def dying(verb, path, *rest):
        pulls.extend([path] * path.endswith(":computePixels"))
        # There are many pulls, so only every third counts.
        is_third_pull = path.endswith(":computePixels") and not len(pulls) % 3
        changes = is_third_pull or path.endswith((":export", "/assets")) or "/operations/" in path
        steps.extend([path] * changes)
        is_due = changes and len(steps) > (0 if kills % 2 else 1 + kills // 5)
        result = answer(verb, path, *rest) if kills % 2 or not is_due else None
        if is_due:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    engine._answer = dying
    job(study)
