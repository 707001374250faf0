"""One trial of a sweep or an Optuna search, and the ranking of them all."""

import copy
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from splicenet.core.errors import DataError, SpliceNetError, UsageError
from splicenet.io.files import write_text
from splicenet.io.tables import write_table
from splicenet.training.checkpoint import OBJECTIVE
from splicenet.training.settings import flatten
from splicenet.workflows.train import run_training

log = logging.getLogger(__name__)

_RESULT, _DRAW = "result.json", "trial.json"


def _study(config: Mapping[str, Any], sweep_dir: Path) -> Any:
    """Trials meet in a journal file, so they may run anywhere that sees the folder."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = config["search"]
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(sweep_dir / "optuna.log"))),
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=search["startup_trials"], seed=hash((config["seed"], search["trial"])) % 2**32
        ),
        pruner=optuna.pruners.MedianPruner(
            n_startup_trials=search["startup_trials"], n_warmup_steps=search["warmup_steps"]
        ),
        study_name="splicenet",
        direction="maximize",
        load_if_exists=True,
    )


def _draw(trial: Any, space: Mapping[str, Any], settings: dict[str, Any], prefix: str = "") -> None:
    """Put the trial's values into `settings`. A trial that has values already gives the same again."""
    for key, entry in space.items():
        name = prefix + key
        if entry is None:
            continue
        if key not in settings or not isinstance(entry, Mapping):
            raise UsageError(f"search.space.{name} must be a setting, with {{low, high}} or {{choices}}")
        if "choices" in entry:
            settings[key] = trial.suggest_categorical(name, entry["choices"])
        elif "low" in entry:
            whole = (
                isinstance(entry["low"], int)
                and isinstance(entry["high"], int)
                and not isinstance(settings[key], float)
            )
            settings[key] = (trial.suggest_int if whole else trial.suggest_float)(name, **entry)
        else:
            _draw(trial, entry, settings[key], f"{name}.")


@dataclass(frozen=True)
class _SearchTrial:
    config: Mapping[str, Any]
    sweep_dir: Path
    id: int

    @classmethod
    def open(cls, config: Mapping[str, Any], sweep_dir: Path, folder: Path) -> "_SearchTrial":
        if not (folder / _DRAW).exists():
            write_text(folder / _DRAW, json.dumps(_study(config, sweep_dir).ask()._trial_id))
        return cls(config, sweep_dir, json.loads((folder / _DRAW).read_text(encoding="utf-8")))

    def load(self) -> Any:
        import optuna

        return optuna.Trial(_study(self.config, self.sweep_dir), self.id)

    def should_prune(self, step: int, value: float) -> bool:
        trial = self.load()
        if trial.study.trials[trial.number].state.is_finished():
            return False
        trial.report(value, step)
        return bool(trial.should_prune())

    def tell(self, result: Mapping[str, Any]) -> None:
        from optuna.trial import TrialState

        trial = self.load()
        state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}[
            result["status"]
        ]
        trial.study.tell(
            trial, result[OBJECTIVE] if state == TrialState.COMPLETE else None, state, skip_if_finished=True
        )


def run_trial(config: Mapping[str, Any], sweep_dir: Path, number: int) -> None:
    """Train in the trial's own folder and leave a result there, even if training fails."""
    folder = sweep_dir / str(number)
    folder.mkdir(parents=True, exist_ok=True)
    settings = copy.deepcopy(dict(config)) | {"run_dir": str(folder)}
    search = _SearchTrial.open(config, sweep_dir, folder) if settings.pop("search", None) else None
    try:
        if search:
            _draw(search.load(), config["search"]["space"], settings)
        trained = run_training(settings, should_prune=search.should_prune if search else None)
        metrics = {key: trained.metrics[key] for key in (OBJECTIVE, "val_top_k")}
        result: dict[str, Any] = {"status": "complete" if trained.folder else "pruned", **metrics}
    except Exception as error:  # one trial's failure must not end the sweep
        result = {"status": "failed", "error": str(error) if isinstance(error, SpliceNetError) else repr(error)}
        log.warning("Trial %d failed: %s", number, result["error"])
    if search:
        search.tell(result)
    write_text(folder / _RESULT, json.dumps(result | {"settings": settings}))


def _results(sweep_dir: Path, count: int) -> Iterator[dict[str, Any]]:
    for number in range(count):
        path = sweep_dir / str(number) / _RESULT
        lost = {"status": "failed", "error": "the job ended without a result", "settings": {}}
        yield {"trial": number, **(json.loads(path.read_text(encoding="utf-8")) if path.exists() else lost)}


def rank_trials(sweep_dir: Path, count: int) -> Sequence[Mapping[str, Any]]:
    """Write `ranking.tsv`, with the settings that differ between trials, and the best settings as `best.yaml`."""
    order = ("complete", "pruned", "failed")
    results = sorted(
        _results(sweep_dir, count), key=lambda result: (order.index(result["status"]), -result.get(OBJECTIVE, 0))
    )
    settings = [dict(flatten(result["settings"])) for result in results]
    keys = dict.fromkeys(key for one in settings for key in one if key != "run_dir")
    varied = [key for key in keys if len({repr(one.get(key)) for one in settings if one}) > 1]
    rows = [
        {"rank": rank, **{key: result.get(key) for key in ("trial", "status", OBJECTIVE, "val_top_k")}}
        | {key: value if isinstance(value := one.get(key), int | float | None) else str(value) for key in varied}
        | {"error": result.get("error")}
        for rank, (result, one) in enumerate(zip(results, settings, strict=True), 1)
    ]
    write_table(sweep_dir / "ranking.tsv", rows)
    if results[0]["status"] != "complete":
        raise DataError(f"no trial in {sweep_dir} finished. The first says: {results[0].get('error')}")
    write_text(sweep_dir / "best.yaml", yaml.safe_dump(results[0]["settings"], sort_keys=False))
    table = (sweep_dir / "ranking.tsv").read_text(encoding="utf-8")
    log.info(
        "%sThe best model is %s, and its settings are in %s",
        table,
        sweep_dir / str(results[0]["trial"]) / "model",
        sweep_dir / "best.yaml",
    )
    return rows
