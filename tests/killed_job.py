"""The job of the resilience tests, where a child process can import it."""

import os
import signal

import loopback

from gee_drought import Study


def job(study):
    study.publish()
    assert study.monthly("2013-01:2013-02").status == 0


def run_until_killed(folder, kills):
    """Die at the next step that changes something: in turn, just before the engine acts and just after."""
    loopback.block_the_rest()
    study = Study(folder / "study.toml", folder / "out")
    engine = study.workspace.service.transport
    answer, steps = engine._answer, []

    def dying(verb, path, query, body):
        changes = path.endswith((":export", "/assets", ":computePixels")) or "/operations/" in path
        steps.extend([path] * changes)
        is_due = changes and len(steps) > (0 if kills % 2 else 1 + kills // 5)
        result = answer(verb, path, query, body) if kills % 2 or not is_due else None
        if is_due:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    engine._answer = dying
    job(study)
