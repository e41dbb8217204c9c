"""Models as safetensors: arrays and a line of JSON. Loading one runs no code from the file."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import check_format
from gee_drought.models import registry
from gee_drought.models.base import Converted, Fitted

FORMAT = 1
CONVERTED = "converted"


def to_bytes(model: Fitted) -> bytes:
    if isinstance(model, Converted):
        return _pack(model.arrays(), model=CONVERTED, estimator=model.name, settings=model.settings)

    # Imported here so that reading this module does not load scikit-learn.
    from gee_drought.models.regressor import is_ours

    if not is_ours(model):
        # A Pipeline goes by the name of its last step, which alone might be saved.
        kind = type(getattr(model, "estimator", model)).__name__
        raise DroughtError(
            f"This {kind} model could be stored only with pickle, which can run code on loading. "
            f"To save a model, use one of gee-drought's ({', '.join(registry.MODELS)}), a linear model, "
            "or trees, forests or gradient boosting from scikit-learn or XGBoost, with no transformer before it."
        )
    if not hasattr(model, "seed_"):
        raise DroughtError(f"This {model.name} model has not been trained. Fit it before saving it.")
    return _pack(model.arrays(), model=model.name, settings=model.settings, seed=model.seed_)


def _pack(arrays: dict[str, NDArray], **about: Any) -> bytes:
    line = json.dumps({"format": FORMAT, **about}, sort_keys=True)
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return save({**contiguous, "about": np.frombuffer(line.encode(), np.uint8)})


def from_bytes(content: bytes, where: object) -> Fitted:
    try:
        arrays = load(content)
        about = json.loads(arrays.pop("about").tobytes())
        check_format(about["format"], FORMAT, where)
        return _unpack(arrays, about)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise DroughtError(f"{where} is not a whole gee-drought model ({error}). Delete it and train again.") from None


def _unpack(arrays: dict[str, NDArray], about: dict[str, Any]) -> Fitted:
    if about["model"] == CONVERTED:
        converted = Converted(about["estimator"], about["settings"])
        converted.restore(arrays)
        return converted
    model = registry.create(about["model"], about["settings"], about["seed"])
    model.restore(arrays)
    model.seed_ = about["seed"]
    return model
