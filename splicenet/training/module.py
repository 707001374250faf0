"""The Lightning module: a step, a validation, and the checkpoint that follows each validation."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn

from splicenet.core.errors import DataError
from splicenet.evaluation.site_metrics import SiteMetrics
from splicenet.io.tables import write_table
from splicenet.models.network import one_hot
from splicenet.training.checkpoint import State
from splicenet.training.objective import log_probabilities, make_optimizer, rate_factor, site_loss
from splicenet.training.settings import OBJECTIVE

log = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.pt"
_HARD_NEGATIVES = 8192

ShouldPrune = Callable[[int, float], bool]
"""Hears each validation's step and objective. It must be picklable."""


class SpliceModule(LightningModule):
    """It keeps its own checkpoint, since Lightning's restores neither sampling nor the best weights."""

    def __init__(
        self,
        network: nn.Module,
        settings: SimpleNamespace,
        folder: Path,
        *,
        seed: int,
        compiled: bool,
        should_prune: ShouldPrune | None,
    ) -> None:
        super().__init__()
        self.network, self.settings, self.folder = network, settings, folder
        self._seed, self._compiled, self._should_prune = seed, compiled, should_prune
        self._logs_steps = log.isEnabledFor(logging.INFO)

    def setup(self, stage: str) -> None:
        # A process that DDP has spawned starts with no logging.
        if self._logs_steps and not log.isEnabledFor(logging.INFO):
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
        torch.set_num_threads(self.settings.trainer.threads)
        self.state = State.load(self.folder / CHECKPOINT)
        if self.state.step:
            self.network.load_state_dict(self.state.weights)
        self.metrics = SiteMetrics()
        # Not a child module, or its weights would be counted twice.
        self._forward: list[Any] = [torch.compile(self.network, dynamic=False) if self._compiled else self.network]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = make_optimizer(self.network, self.settings.optimizer)
        if self.state.step:
            optimizer.load_state_dict(self.state.optimizer)
            if self._scaler and self.state.scaler:
                self._scaler.load_state_dict(self.state.scaler)
        return optimizer

    @property
    def _scaler(self) -> Any:
        return getattr(self.trainer.precision_plugin, "scaler", None)

    def on_train_epoch_start(self) -> None:
        self._losses: list[Tensor] = []
        self._val_losses = torch.zeros(2, device=self.device)
        self._false_calls: list[Tensor] = []
        self._labelled = torch.zeros((), device=self.device, dtype=torch.float64)
        self._began = time.perf_counter()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        settings, step = self.settings, self.state.step
        torch.manual_seed(int(np.random.SeedSequence([self._seed, step, self.global_rank]).generate_state(1)[0]))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = settings.optimizer.lr * rate_factor(settings.optimizer, step, settings.trainer.max_steps)

    def training_step(self, batch: tuple[Tensor, ...], batch_idx: int) -> Tensor:
        bases, labels, weights, starts = batch
        log_p = log_probabilities(self._forward[0](one_hot(bases)))
        loss = site_loss(log_p, labels, weights, gamma=self.settings.loss.gamma * (self.settings.loss.name == "focal"))
        with torch.no_grad():
            excess, place = ((log_p[:, :, 1:].exp() - labels).amax(dim=2) * weights).amax(dim=1).max(dim=1)
            self._false_calls.append(torch.where((excess > 0.2) & (starts >= 0), starts + place, -1))
            self._losses.append(loss.detach())
            self._labelled += weights.amax(dim=1).sum()
        self.state.step += 1
        return loss

    def on_validation_start(self) -> None:
        self._speed = float(self._labelled) * self.trainer.world_size / (time.perf_counter() - self._began)

    def validation_step(self, batch: tuple[Tensor, ...], batch_idx: int) -> None:
        bases, labels, weights, _ = batch
        log_p = log_probabilities(self.network(one_hot(bases)))
        self._val_losses += torch.stack([site_loss(log_p, labels, weights) * weights.sum(), weights.sum()])
        known = weights > 0
        self.metrics.update(log_p[:, :, 1:].exp().nan_to_num().movedim(2, 0)[:, known], labels.movedim(2, 0)[:, known])

    def on_train_epoch_end(self) -> None:
        state, strategy = self.state, self.trainer.strategy
        val_loss, val_weight = strategy.reduce(self._val_losses, reduce_op="sum").tolist()
        row = {
            "step": state.step,
            "lr": self.trainer.optimizers[0].param_groups[0]["lr"],
            "train_loss": float(strategy.reduce(torch.stack(self._losses).mean())),
            "val_loss": val_loss / val_weight,
            **{f"val_{name}": value for name, value in self.metrics.summary().items()},
        }
        self.metrics.reset()
        if not np.isfinite(row["train_loss"] + row["val_loss"]):
            raise DataError(f"the loss is not finite at step {state.step}. Lower optimizer.lr, in a new run_dir.")
        calls = strategy.all_gather(torch.cat(self._false_calls)).flatten()
        state.hard_negatives = (state.hard_negatives + calls[calls >= 0].tolist())[-_HARD_NEGATIVES:]
        state.history.append(row)
        state.weights = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        if state.best is row:
            state.best_weights = state.weights
        if self.trainer.is_global_zero:
            self._record(row)
        finished = state.finished(self.settings.trainer.max_steps, self.settings.trainer.patience)
        self.trainer.should_stop = strategy.broadcast(finished)

    def _record(self, row: dict[str, float]) -> None:
        state = self.state
        if self._should_prune:
            state.pruned = (
                self._should_prune(state.step, row[OBJECTIVE]) and state.step < self.settings.trainer.max_steps
            )
        state.optimizer = self.trainer.optimizers[0].state_dict()
        state.scaler = self._scaler.state_dict() if self._scaler else {}
        state.save(self.folder / CHECKPOINT)
        write_table(self.folder / "metrics.csv", state.history)
        for logger in self.loggers:
            logger.log_metrics(row | {"bases_per_second": self._speed}, state.step)
        log.info(
            "step %d: loss %.5f, validation loss %.5f, top-k %.4f, PR-AUC %.4f, %.0f labelled bases/s",
            *(row[key] for key in ("step", "train_loss", "val_loss", "val_top_k", "val_pr_auc")),
            self._speed,
        )
