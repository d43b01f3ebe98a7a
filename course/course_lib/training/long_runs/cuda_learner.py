"""The training step on a CUDA device, recorded once and then replayed.

At this model's size a GPU spends its time waiting for Python to launch a thousand small kernels.
A CUDA graph launches them all with one call. It always reads and writes the same memory, so what
changes between steps, the batch and the learning rate, is copied into tensors that stay in place.
"""

import torch
from torch import Tensor

from course_lib.models.static import StaticModel
from course_lib.training.learner import Learner
from course_lib.training.recipe import Recipe
from course_lib.training.telemetry import Figures


class CudaLearner(Learner):
    def __init__(self, model: StaticModel, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        self.rate = torch.zeros((), device=model.head.device)
        self.optimizer.param_groups[0]["capturable"] = True
        self.graph: torch.cuda.CUDAGraph | None = None

    def learning_rate(self, step: int) -> Tensor:
        return self.rate

    def launch(self, step: int, x: Tensor, y: Tensor) -> Figures:
        self.rate.fill_(self.recipe.lr_at(step))
        if self.graph is None:
            return self._launch_and_record(step, x, y)
        self.x.copy_(x, non_blocking=True)
        self.y.copy_(y, non_blocking=True)
        self.graph.replay()
        return {name: figure.clone() for name, figure in self.figures.items()}

    def _launch_and_record(self, step: int, x: Tensor, y: Tensor) -> Figures:
        """Runs the first step as usual, which sets everything up, and then records the graph."""
        self.x, self.y = x.to(self.rate.device), y.to(self.rate.device)
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            first = super().launch(step, self.x, self.y)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):  # this records, and runs nothing
            self.figures = super().launch(step, self.x, self.y)
        return first
