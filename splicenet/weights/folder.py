"""Our model folders: `model.json` and `weights.safetensors`. Reading one runs no code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from splicenet.core.errors import DataError, UsageError
from splicenet.io.files import PathLike, staged
from splicenet.weights.calibration import Calibration
from splicenet.weights.model import Model, Spec

FORMAT, VERSION = "splicenet-model", 1
CARD, WEIGHTS = "model.json", "weights.safetensors"
_RECORDED = ("name", "licence", "training", "split", "reads_flanks", "typed")


def card(model: Model) -> dict[str, Any]:
    """What `model.json` holds."""
    return {
        "format": FORMAT,
        "version": VERSION,
        **{key: getattr(model, key) for key in _RECORDED},
        "calibrations": [asdict(calibration) for calibration in model.calibrations],
        "kind": model.spec.kind,
        "spec": model.spec.to_dict(),
        "members": len(model.members),
        "sha256": model.digest,
    }


def write_folder(model: Model, path: PathLike) -> None:
    """Write a model. A model folder that is already there is replaced, and nothing else is."""
    if (
        Path(path).exists()
        and not (Path(path) / CARD).is_file()
        and (Path(path).is_file() or any(Path(path).iterdir()))
    ):
        raise UsageError(f"{path} exists and is not a model folder. Move it, or write elsewhere.")
    tensors = {
        f"{i}.{name}": np.asarray(tensor, order="C")
        for i, member in enumerate(model.members)
        for name, tensor in member.items()
    }
    with staged(path) as folder:
        folder.mkdir()
        (folder / WEIGHTS).write_bytes(save(tensors))
        (folder / CARD).write_text(json.dumps(card(model), indent=2) + "\n", encoding="utf-8")


def read_folder(folder: Path) -> Model:
    try:
        fields = json.loads((folder / CARD).read_text(encoding="utf-8-sig"))
        if (fields["format"], fields["version"]) != (FORMAT, VERSION):
            raise DataError(
                f"{folder / CARD} has format {fields['format']} version {fields['version']}, and this release reads "
                f"{FORMAT} version {VERSION}. Upgrade SpliceNet."
            )
        spec = {kind.kind: kind for kind in get_args(Spec)}[fields["kind"]].from_dict(fields["spec"])
        members: dict[int, dict[str, Any]] = {}
        for key, tensor in load((folder / WEIGHTS).read_bytes()).items():
            number, name = key.split(".", 1)
            members.setdefault(int(number), {})[name] = tensor
        recorded = {key: fields[key] for key in _RECORDED}
        calibrations = [Calibration(**entry) for entry in fields.get("calibrations", ())]
        model = Model(
            spec=spec, members=[members[i] for i in range(len(members))], calibrations=calibrations, **recorded
        )
        if model.digest != fields["sha256"]:
            raise ValueError("its spec and weights do not have the recorded SHA-256")
    except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
        raise DataError(
            f"the model in {folder} is damaged ({type(error).__name__}: {error}). Copy it again."
        ) from error
    return model
