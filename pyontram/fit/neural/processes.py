"""The processes of a distributed run, which must decide alike or else wait for one another for ever."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed
from torch import Tensor, nn

from pyontram.errors import PyontramError

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    """This process is number ``rank`` of ``count``. An ordinary run has one."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def of(cls, distributed: bool, device: torch.device) -> "Processes":
        """Return the group that ``torch.distributed`` has set up, or a single process."""
        if not distributed:
            return cls(device)
        if not torch.distributed.is_initialized():
            raise PyontramError("distributed=True needs torch.distributed.init_process_group() to be called first.")
        return cls(device, torch.distributed.get_rank(), torch.distributed.get_world_size())

    def on_first(self, action: Callable[[], T]) -> T:
        """Act in the first process only, and give its result or its error to all."""
        if self.count == 1:
            return action()
        outcome: list[Any] = [None]
        if self.rank == 0:
            try:
                outcome = [action()]
            except PyontramError as error:
                outcome = [error]
        with self._own_gpu():
            torch.distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], PyontramError):
            raise outcome[0]
        return outcome[0]

    def require_same(self, fingerprint: Any) -> None:
        """Stop all processes if any has other data or settings than the first."""
        if self.count == 1:
            return
        found: list[Any] = [None] * self.count
        with self._own_gpu():
            torch.distributed.all_gather_object(found, fingerprint)
        if others := [rank for rank, other in enumerate(found) if other != found[0]]:
            raise PyontramError(
                f"Process {others[0]} has other data, settings or another model than process 0. Give each the same "
                "call and all the rows, in the same order; fit() divides them."
            )

    def in_step(self, module: nn.Module) -> nn.Module:
        """Give all processes the first one's weights; return the module with its gradients averaged over them."""
        if self.count == 1:
            return module
        # A backbone's pooler is never used, and a user's module may skip a layer in some batches.
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def average(self, tensors: list[Tensor]) -> None:
        """Average over the processes, in place and in one message."""
        if self.count == 1:
            return
        flat = torch.cat([tensor.flatten().double() for tensor in tensors])
        torch.distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, (flat / self.count).split([tensor.numel() for tensor in tensors])):
            tensor.copy_(mean.view(tensor.shape))

    def _own_gpu(self) -> Any:
        """NCCL sends objects through the current GPU."""
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
