"""A Monograph model in plain PyTorch, written for speed in each form that can be the fastest.

`csr` and `dense-node-major` keep activations as `[nodes, samples, channels]`, so that propagating
is one product for the whole batch. `dense-batched` multiplies each sample by a dense matrix.
"""

from collections.abc import Callable
from typing import Any

import graphs
import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

Function = Callable[[Tensor], Tensor]
FORMS = ("csr", "dense-node-major", "dense-batched")
SPECTRAL_KNOTS = 5


class Spmm(torch.autograd.Function):
    """A CSR product whose backward pass has the transpose ready."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transposed: Tensor, x: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transposed @ gradient


def csr_tensor(matrix: graphs.Matrix, device: str) -> Tensor:
    matrix = graphs.Matrix(matrix).sorted_indices()
    parts = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
    offsets, columns, values = (torch.tensor(part, device=device) for part in parts)
    return torch.sparse_csr_tensor(offsets, columns, values, matrix.shape, check_invariants=True)


class TunedModel(nn.Module):
    """Takes and gives `[samples, nodes, channels]`. The last layer must have weights."""

    def __init__(
        self, model: str, adjacency: graphs.Matrix, channels: int, form: str, device: str, is_half: bool = False
    ) -> None:
        super().__init__()
        # Autocast would convert the graph's matrix at each step, and an expanded one for each sample.
        self.matrix_type = torch.float16 if is_half else torch.float32
        self.form, self.device, self.adjacency, self.channels = form, device, adjacency, channels
        self.node_axis = 1 if form == "dense-batched" else 0
        self.linears = nn.ModuleList()
        self.steps: list[Function] = []
        for name, *numbers in (text.split(":") for text in model.split(",")):
            if name == "dropout":
                self.steps.append(nn.Dropout(float(numbers[0])))
                continue
            self.steps.append(getattr(self, f"{name}_layer")(*map(int, numbers)))
            if numbers:
                self.steps.append(torch.relu_)
                self.channels = int(numbers[0])
        self.steps.pop()

    def forward(self, x: Tensor) -> Tensor:
        h = x if self.node_axis else x.transpose(0, 1).contiguous()
        for step in self.steps:
            h = step(h)
        return h if self.node_axis else h.transpose(0, 1)

    def times(self, matrix: graphs.Matrix, dense: bool = False) -> Function:
        if self.form == "csr" and not dense:
            pair = [csr_tensor(each, self.device).to(self.matrix_type) for each in (matrix, matrix.T)]
            return lambda h: Spmm.apply(*pair, h.flatten(1)).view(-1, *h.shape[1:])
        full = torch.tensor(matrix.toarray(), dtype=self.matrix_type, device=self.device)
        if self.node_axis:
            return lambda h: torch.bmm(full.expand(len(h), -1, -1), h)
        return lambda h: (full @ h.flatten(1)).view(-1, *h.shape[1:])

    def linear(self, width: int, inputs: int | None = None, bias: bool = True) -> nn.Linear:
        linear = nn.Linear(inputs or self.channels, width, bias)
        self.linears.append(linear)
        return linear

    def propagated(self, matrix: graphs.Matrix, width: int) -> Function:
        """S X W + b, with S on the narrower side of W."""
        times, linear = self.times(matrix), self.linear(width)
        if self.channels <= width:
            return lambda h: linear(times(h))
        return lambda h: times(h @ linear.weight.T) + linear.bias

    def with_root(self, matrix: graphs.Matrix, width: int) -> Function:
        neighbours, root = self.propagated(matrix, width), self.linear(width, bias=False)
        return lambda h: neighbours(h).add_(root(h))

    def gcn_layer(self, width: int) -> Function:
        return self.propagated(graphs.kipf_welling(self.adjacency), width)

    def resgcn_layer(self, width: int) -> Function:
        gcn = self.gcn_layer(width)
        return lambda h: gcn(h) + h

    def sage_layer(self, width: int) -> Function:
        return self.with_root(graphs.degree_power(self.adjacency, -1) @ self.adjacency, width)

    def shells_layer(self, width: int) -> Function:
        return self.with_root(self.adjacency, width)

    def gin_layer(self, width: int) -> Function:
        hidden = self.propagated(self.adjacency + graphs.identity(self.adjacency), width)
        output = self.linear(width, width)
        return lambda h: output(hidden(h).relu_())

    def cheb_layer(self, width: int, count: int) -> Function:
        once, twice = (self.times(-factor * graphs.normalized(self.adjacency)) for factor in (1, 2))
        linear = self.linear(width, count * self.channels)

        def apply(h: Tensor) -> Tensor:
            terms = [h, once(h)][:count]
            while len(terms) < count:
                terms.append(twice(terms[-1]) - terms[-2])
            return linear(torch.cat(terms, -1))

        return apply

    def spectral_layer(self, width: int) -> Function:
        """Mixes the knots' matrices into one for each eigenvalue, then takes a batched product."""
        values, vectors = np.linalg.eigh(
            (graphs.identity(self.adjacency) - graphs.normalized(self.adjacency)).toarray()
        )
        analysis, synthesis = (self.times(graphs.Matrix(basis), dense=True) for basis in (vectors.T, vectors))
        shares = 1 - np.abs(values[:, None] * (SPECTRAL_KNOTS - 1) / 2 - np.arange(SPECTRAL_KNOTS))
        hats = torch.tensor(shares.clip(0), dtype=torch.float32, device=self.device)
        linear = self.linear(width, SPECTRAL_KNOTS * self.channels)

        def apply(h: Tensor) -> Tensor:
            filters = torch.einsum("nk,oki->nio", hats, linear.weight.view(width, SPECTRAL_KNOTS, -1))
            filtered = torch.bmm(analysis(h).movedim(self.node_axis, 0), filters)
            return synthesis(filtered.movedim(0, self.node_axis)) + linear.bias

        return apply

    def gn_layer(self, width: int) -> Function:
        """Multiplies on the vertices whatever need not be multiplied on the edges."""
        entries, nodes = self.adjacency.tocoo(), self.adjacency.shape[0]
        senders, receivers = (graphs.identity(self.adjacency)[end] for end in (entries.col, entries.row))
        to_edges, to_vertices = self.times(sparse.hstack([senders, receivers])), self.times(receivers.T)
        weights, degrees = (
            torch.tensor(values, dtype=torch.float32, device=self.device).view(-1, 1, 1).movedim(0, self.node_axis)
            for values in (entries.data, receivers.sum(axis=0))
        )
        of_weight, of_ends = self.linear(width, 1), [self.linear(width, bias=False) for _ in range(2)]
        edge, degree = self.linear(width, width, bias=False), self.linear(width, 1, bias=False)
        globals_ = [self.linear(width, inputs) for inputs in (width + self.channels, width, width)]
        own, of_edges = self.linear(width, bias=False), self.linear(width, width, bias=False)
        output = self.linear(width, width)

        def apply(h: Tensor) -> Tensor:
            hidden = (to_edges(torch.cat([end(h) for end in of_ends], self.node_axis)) + of_weight(weights)).relu_()
            received = edge(to_vertices(hidden)) + degree(degrees)
            means = [received.mean(self.node_axis, True) * (nodes / entries.nnz), h.mean(self.node_axis, True)]
            spread = globals_[2](globals_[1](globals_[0](torch.cat(means, -1)).relu_()))
            return output(own(h).add_(of_edges(received)).add_(spread).relu_())

        return apply

    def pool_layer(self) -> Function:
        """Joins nodes 2i and 2i + 1, as heavy-edge matching does on a torus with even sides."""
        pairs = graphs.Matrix(sparse.kron(sparse.eye_array(self.adjacency.shape[0] // 2), [[1, 1]]))
        coarse = pairs @ self.adjacency @ pairs.T
        self.adjacency = graphs.Matrix(coarse - sparse.diags_array(coarse.diagonal()))
        return self.times(pairs / 2)

    def dense_layer(self, width: int) -> Function:
        return self.linear(width)

    def mean_layer(self) -> Function:
        return lambda h: h.mean(self.node_axis, keepdim=True)

    def flatten_layer(self) -> Function:
        self.channels *= self.adjacency.shape[0]
        return lambda h: h.movedim(self.node_axis, 1).flatten(1).unsqueeze(self.node_axis)


class ConvModel(nn.Module):
    """`conv` layers on a square torus, then `mean` and one `dense`, in channels-last memory."""

    def __init__(self, model: str, nodes: int, channels: int) -> None:
        super().__init__()
        *convolutions, _, head = (text.split(":") for text in model.split(","))
        self.side, self.layers = round(nodes**0.5), nn.ModuleList()
        for _, width, *window in convolutions:
            size = int(window[0]) if window else 3
            self.layers.append(nn.Conv2d(channels, int(width), size, padding=size // 2, padding_mode="circular"))
            channels = int(width)
        self.layers.to(memory_format=torch.channels_last)
        self.head = nn.Linear(channels, int(head[1]))

    def forward(self, x: Tensor) -> Tensor:
        h = x.view(len(x), self.side, self.side, -1).permute(0, 3, 1, 2)
        for layer in self.layers:
            h = layer(h).relu_()
        return self.head(h.mean((2, 3)))[:, None]
