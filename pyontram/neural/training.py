"""Train all members side by side, each stopping early on the rows that it holds out."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed
from torch import Tensor
from tqdm.auto import tqdm

from pyontram.errors import PyontramError, warn
from pyontram.neural import checkpoint
from pyontram.neural.loss import Loss
from pyontram.neural.members import Members
from pyontram.neural.networks import Separate
from pyontram.neural.schedule import Schedule, Settings


@dataclass(frozen=True)
class History:
    """Mean loss of the outcome at each check, ``(checks, members)``, and the epoch that each member kept."""

    epochs: np.ndarray
    training: np.ndarray
    held_out: np.ndarray
    best: np.ndarray
    interrupted: bool


def gather(stores: list[list[Any]], rows: Tensor, device: torch.device) -> list[list[Any]]:
    return [[store.batch(rows, device) for store in term] for term in stores]


def evaluation_rows(members: Members) -> int:
    """Return how many rows go through the networks at once when no gradient is needed."""
    return 64 if any(isinstance(net, Separate) for net in members.nets()) else 4096


def seed_torch(seed: int, stream: int, device: torch.device) -> None:
    """Seed the generators that the caller has forked."""
    value = int(np.random.SeedSequence([seed, stream]).generate_state(1)[0])
    torch.default_generator.manual_seed(value)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(value)


class Trainer:
    """Weights are averaged over recent steps; it is the average that is checked and kept."""

    def __init__(
        self,
        members: Members,
        loss: Loss,
        stores: list[list[Any]],
        folds: np.ndarray,
        schedule: Schedule,
        settings: Settings,
    ) -> None:
        self.members, self.loss, self.stores = members, loss, stores
        self.schedule, self.settings, self.device = schedule, settings, settings.device
        self.average = copy.deepcopy(members).eval().requires_grad_(False)
        self.best = copy.deepcopy(self.average)
        self.training_rows = [np.flatnonzero(folds != member) for member in range(members.count)]
        self.held_rows = [np.flatnonzero(folds == member) for member in range(members.count)]
        groups = [
            {"params": parameters, "lr": net.rate, "peak": net.rate, "weight_decay": net.decay * decayed}
            for net in members.nets()
            for decayed in (True, False)
            if (parameters := _parameters(net, decayed))
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self.nets = list(members.nets())
        self.rank, self.world = 0, 1
        if settings.distributed:
            self.rank, self.world = torch.distributed.get_rank(), torch.distributed.get_world_size()
        self.epoch = 0
        self.checks: list[list[Any]] = []
        self.lowest, self.best_epoch = [math.inf] * members.count, [0] * members.count

    def run(self, seed: int, fingerprint: str, saved: dict[str, Any] | None) -> tuple[Members, History]:
        """Return the members at their best, resuming from a ``saved`` checkpoint if there is one."""
        schedule, path, interrupted = self.schedule, self.settings.checkpoint, False
        if saved is not None:
            self._restore(saved)
        shown = self.settings.progress and self.rank == 0
        with tqdm(total=schedule.epochs, initial=self.epoch, desc="Training", unit="epoch", disable=not shown) as bar:
            try:
                while self.epoch < schedule.epochs and self.epoch - max(self.best_epoch) < schedule.patience:
                    training = self._train_epoch(seed)
                    self.epoch += 1
                    if self.epoch % schedule.check_every == 0 or self.epoch == schedule.epochs:
                        bar.set_postfix_str(f"held-out loss {self._check(training):.4f}", refresh=False)
                        if path is not None and self.rank == 0:
                            checkpoint.write(path, {"seed": seed, "fingerprint": fingerprint, **self._state()})
                    bar.update()
                bar.total = bar.n
            except KeyboardInterrupt:
                if not self.checks:
                    raise
                interrupted = True
                warn(f"Training was interrupted after {self.epoch} epochs; the fit keeps the best state so far.")
        epochs, trained, held_out = (np.array(part) for part in zip(*self.checks))
        return self.best, History(epochs, trained, held_out, np.array(self.best_epoch), interrupted)

    def _train_epoch(self, seed: int) -> Tensor:
        schedule, members = self.schedule, self.members.train()
        generator = np.random.default_rng([seed, self.epoch])
        seed_torch(seed, 1 + self.epoch * self.world + self.rank, self.device)
        shape = schedule.steps, self.world * -(-schedule.batch // self.world)
        order = np.stack([np.resize(generator.permutation(rows), shape) for rows in self.training_rows], axis=1)
        current, average = (_floats(module) for module in (members, self.average))
        total = torch.zeros(members.count, dtype=torch.float64, device=self.device)
        memory = min(max(schedule.epochs * schedule.steps / 60, 1), 100)
        for step, rows in enumerate(torch.from_numpy(order[..., self.rank :: self.world]), self.epoch * schedule.steps):
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * schedule.rate(step)
            on_device = rows.to(self.device)
            outcome, heads = self.loss(members, gather(self.stores, rows, self.device), on_device)
            weights = self.loss.weights[on_device]
            penalty = sum(net.penalty(len(self.training_rows[0])) for net in self.nets)
            self.optimiser.zero_grad()
            (((outcome + heads) * weights).sum() / rows.shape[1] + penalty).backward()
            self._share([parameter.grad for parameter in members.parameters()] if self.world > 1 else [])
            self.optimiser.step()
            with torch.no_grad():
                total += (outcome * weights).mean(1)
                torch._foreach_lerp_(average, current, 1 / min(memory, step + 1))
        self._share([total, *(b for b in self.average.buffers() if b.dtype == torch.float32)])
        if not torch.isfinite(total).all():
            self._fail()
        return total / schedule.steps

    def _share(self, tensors: list[Tensor | None]) -> None:
        """Average over the processes of a distributed run, in one message."""
        if self.world == 1:
            return
        present = [tensor for tensor in tensors if tensor is not None]
        flat = torch.cat([tensor.flatten().float() for tensor in present])
        torch.distributed.all_reduce(flat)
        for tensor, mean in zip(present, (flat / self.world).split([tensor.numel() for tensor in present])):
            tensor.copy_(mean.view(tensor.shape))

    @torch.no_grad()
    def _check(self, training: Tensor) -> float:
        longest = max(map(len, self.held_rows))
        order = torch.from_numpy(np.stack([np.resize(rows, longest) for rows in self.held_rows]))
        real = torch.arange(longest) < torch.tensor([len(rows) for rows in self.held_rows])[:, None]
        sums = torch.zeros(3, len(order), dtype=torch.float64, device=self.device)
        size = evaluation_rows(self.members)
        for rows, counted in list(zip(order.split(size, 1), real.split(size, 1)))[self.rank :: self.world]:
            outcome, heads = self.loss(self.average, gather(self.stores, rows, self.device), rows.to(self.device))
            weights = self.loss.weights[rows.to(self.device)] * counted.to(self.device)
            sums += torch.stack([(part * weights).sum(1) for part in (outcome, heads, 1)])
        self._share([sums])
        if torch.isnan(sums).any():
            self._fail()
        for member, value in enumerate(((sums[0] + sums[1]) / sums[2]).tolist()):
            if value < self.lowest[member] or not self.checks:
                self.lowest[member], self.best_epoch[member] = value, self.epoch
                for kept, found in zip(self.best.member_state(member), self.average.member_state(member)):
                    kept.copy_(found)
        self.checks.append([self.epoch, training.tolist(), (sums[0] / sums[2]).tolist()])
        return float((sums[0] / sums[2]).mean())

    def _fail(self) -> None:
        rows = torch.from_numpy(self.training_rows[0][:16]).expand(self.members.count, -1)
        with torch.no_grad():
            batches = gather(self.stores, rows, self.device)
            terms: Any = self.best.terms
            broken = [term.plan.label for term, batch in zip(terms, batches) if not term(batch).isfinite().all()]
        cause = (
            f"the network of {broken[0]} returns NaN or infinity. Look for a log, root or division in it"
            if broken
            else "the weights diverged. Look for extreme outcomes, offsets or weights, or try another link"
        )
        raise PyontramError(f"The loss became NaN or infinite by epoch {self.epoch + 1}: {cause}.")

    def _state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in _STATEFUL}
        return parts | {name: getattr(self, name) for name in _PLAIN}

    def _restore(self, state: dict[str, Any]) -> None:
        for name in _STATEFUL:
            getattr(self, name).load_state_dict(state[name])
        for name in _PLAIN:
            setattr(self, name, state[name])


_STATEFUL = ("members", "average", "best", "optimiser")
_PLAIN = ("epoch", "checks", "lowest", "best_epoch")


def _parameters(net: torch.nn.Module, decayed: bool) -> list[Tensor]:
    return [
        parameter
        for name, parameter in net.named_parameters()
        if parameter.requires_grad and parameter.numel() and (name.endswith("weight") and parameter.ndim > 1) == decayed
    ]


def _floats(module: torch.nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point() and tensor.numel()]
