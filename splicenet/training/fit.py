"""Fitting one network with Lightning, on one process or several."""

import logging
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.loggers import TensorBoardLogger
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException

from splicenet.core.errors import DataError, SpliceNetError, UsageError
from splicenet.engine.devices import use_cuda
from splicenet.models.network import Network, UserNetwork, build, one_hot, stored_tensors
from splicenet.models.spec import CLASSES, ModelSpec, ModuleSpec
from splicenet.training.calibration import fit_calibration
from splicenet.training.checkpoint import State
from splicenet.training.datamodule import Corpora, SpliceData
from splicenet.training.module import CHECKPOINT, ShouldPrune, SpliceModule
from splicenet.weights.model import Tensors

log = logging.getLogger(__name__)

_SITE_PRIOR = -6.0


def _precision(cuda: bool) -> Literal["bf16-mixed", "16-mixed", "32-true"]:
    if cuda:
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if torch.cpu.get_capabilities().get("avx512_bf16") else "32-true"


def _new_network(spec: ModelSpec | ModuleSpec, initial: Tensors | None, seed: int) -> Network | UserNetwork:
    torch.manual_seed(seed)
    network = build(spec, initial)
    if initial is None:
        # Starting from "sites are rare" saves the steps that would learn it.
        network.calibrate(torch.ones(spec.outputs), _SITE_PRIOR * (torch.arange(spec.outputs) % CLASSES > 0))
    length = 2 * spec.context + 256
    try:
        with torch.no_grad():
            found: object = network.eval()(one_hot(torch.zeros(1, length, dtype=torch.uint8))).shape[-1]
    except RuntimeError as error:
        found = f"an error ({error})"
    if found != 256:
        raise UsageError(
            f"from {length} bases the module must give 256 positions, which leaves out model.context at each end. "
            f"It gives {found}."
        )
    return network.train()


def _trainer(settings: SimpleNamespace, cuda: bool, folder: Path, step: int) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    one_node = settings.num_nodes == 1
    if cuda and settings.devices > torch.cuda.device_count():
        raise UsageError(f"trainer.devices is {settings.devices}, but this node has {torch.cuda.device_count()} GPUs")
    return Trainer(
        accelerator="cuda" if cuda else "cpu",
        devices=settings.devices,
        num_nodes=settings.num_nodes,
        # Lightning's plain DDP starts the whole command line again, which would repeat a sweep.
        strategy="ddp" if not one_node else "ddp_spawn" if settings.devices > 1 else "auto",
        plugins=[LightningEnvironment()] if one_node else None,
        precision=_precision(cuda) if settings.precision == "auto" else settings.precision,
        logger=TensorBoardLogger(folder, name="", version="tensorboard", default_hp_metric=False, purge_step=step + 1),
        deterministic="warn" if cuda else None,
        max_epochs=-1,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def fit_member(
    spec: ModelSpec | ModuleSpec,
    initial: Tensors | None,
    corpora: Corpora,
    settings: SimpleNamespace,
    folder: Path,
    *,
    seed: int,
    should_prune: ShouldPrune | None = None,
) -> tuple[Tensors, State]:
    """Train in `folder`, or go on from its checkpoint. Returns the best step's weights, calibrated if that is set."""
    options, cuda = settings.trainer, use_cuda(settings.trainer.accelerator)
    torch.set_num_threads(options.threads)
    folder.mkdir(exist_ok=True)
    network, state = _new_network(spec, initial, seed), State.load(folder / CHECKPOINT)
    if not state.finished(options.max_steps, options.patience):
        if state.step:
            log.info("Resuming %s from step %d", folder, state.step)
        compiled = cuda if options.compile == "auto" else options.compile
        module = SpliceModule(network, settings, folder, seed=seed, compiled=compiled, should_prune=should_prune)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            try:
                trainer = _trainer(options, cuda, folder, state.step)
                trainer.fit(module, datamodule=SpliceData(corpora, settings, seed=seed))
            except SystemExit as error:
                # Lightning turns Ctrl-C and SIGTERM into exits of status 1 and 0.
                raise KeyboardInterrupt from error
            except ProcessRaisedException as error:
                kind = DataError if DataError.__name__ in str(error) else SpliceNetError
                raise kind(f"a training process failed: {str(error).strip().splitlines()[-1]}") from error
            except ProcessExitedException as error:
                # Gloo's threads sometimes abort a process as it exits, after its work is saved.
                if not State.load(folder / CHECKPOINT).finished(options.max_steps, options.patience):
                    raise SpliceNetError(
                        f"a training process died ({error}). Run the command again to resume."
                    ) from error
        state = State.load(folder / CHECKPOINT)
    network.load_state_dict(state.best_weights)
    if settings.calibrate and not state.pruned:
        network.calibrate(*fit_calibration(network.to("cuda" if cuda else "cpu"), corpora.val))
    return stored_tensors(network.state_dict()), state
