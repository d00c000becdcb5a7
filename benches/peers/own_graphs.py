#!/usr/bin/env python3
"""Times a training step on samples with graphs of their own, in Monograph and in PyTorch Geometric.

Monograph shuffles the samples in each epoch. The peer gets its batches made in advance, and its
best of three ways to propagate. Needs torch and torch-geometric.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

WIDTH, LAYERS, EPOCHS = 32, 3, 5
FORMS = ("edges", "normalised edges", "normalised CSR")


def random_graph(nodes: int, channels: int) -> Data:
    """A random tree and as many edges again, so that a node has about four neighbours."""
    parents = (torch.rand(nodes - 1) * torch.arange(1, nodes)).long()
    edges = torch.cat([torch.stack([torch.arange(1, nodes), parents]), torch.randint(nodes, (2, nodes))], 1)
    edges = to_undirected(edges[:, edges[0] != edges[1]], num_nodes=nodes)
    x = torch.randn(nodes, channels)
    return Data(x=x, edge_index=edges, y=(x[edges[0], 0] * x[edges[1], 0]).mean().reshape(1, 1))


class Network(nn.Module):
    def __init__(self, channels: int, normalises: bool) -> None:
        super().__init__()
        widths = [channels] + [WIDTH] * (LAYERS - 1)
        self.layers = nn.ModuleList(GCNConv(width, WIDTH, normalize=normalises) for width in widths)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor, graph: tuple[Tensor, ...], owners: Tensor, graphs: int) -> Tensor:
        for layer in self.layers:
            x = layer(x, *graph).relu()
        prediction: Tensor = self.head(global_mean_pool(x, owners, graphs))
        return prediction


def prepared(batch: Batch, form: str) -> tuple[Tensor, ...]:
    if form == "edges":
        return (batch.edge_index,)
    edges, weights = gcn_norm(batch.edge_index, num_nodes=batch.num_nodes)
    return (edges, weights) if form == "normalised edges" else (to_torch_csr_tensor(edges, weights),)


def peer_step(batches: list[Batch], form: str, compiles: bool) -> float:
    """The seconds of a step, in the median epoch after the first."""
    network = Network(batches[0].x.shape[1], form == "edges")
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    forward = torch.compile(network, dynamic=True) if compiles else network
    graphs, seconds = [prepared(batch, form) for batch in batches], []
    for _ in range(EPOCHS + 1):
        start = time.perf_counter()
        for batch, graph in zip(batches, graphs, strict=True):
            optimizer.zero_grad()
            nn.functional.mse_loss(forward(batch.x, graph, batch.batch, batch.num_graphs), batch.y).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]) / len(batches)


def monograph_step(program: str, samples: list[Data], batch_size: int) -> float:
    """The mean seconds of a step of `monograph train`, on the CPU."""
    whole = Batch.from_data_list(samples)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "graphs.npz"
        np.savez(data, **{name: whole[name].numpy() for name in ("x", "edge_index", "ptr", "y")})
        model = f"gcn:{WIDTH}," * LAYERS + "mean,dense:1"
        options = f"--json --device cpu --model {model} --epochs {4 * EPOCHS} --batch-size {batch_size}"
        options += " --test-fraction 0 --validation-fraction 0"
        files = ["--data", str(data), "--out", f"{folder}/run"]
        output = subprocess.run([program, "train", *options.split(), *files], capture_output=True, check=True)
    return float(json.loads(output.stdout)["step_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monograph", default="target/release/monograph")
    parser.add_argument("--graphs", type=int, default=2000)
    parser.add_argument("--nodes", type=int, nargs=2, default=[10, 200], metavar=("FEWEST", "MOST"))
    parser.add_argument("--channels", type=int, default=8)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--compile", action="store_true", help="also try torch.compile")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", message="Sparse")

    torch.manual_seed(0)
    sizes = torch.randint(args.nodes[0], args.nodes[1] + 1, (args.graphs,)).tolist()
    samples = [random_graph(nodes, args.channels) for nodes in sizes]
    batches = [Batch.from_data_list(samples[first : first + args.batch]) for first in range(0, args.graphs, args.batch)]
    peers = {form: peer_step(batches, form, compiles=False) for form in FORMS}
    if args.compile:
        peers["compiled"] = peer_step(batches, "normalised edges", compiles=True)
    ours = monograph_step(args.monograph, samples, args.batch)
    milliseconds = {name: round(1e3 * seconds, 3) for name, seconds in ({"monograph": ours} | peers).items()}
    print(json.dumps({"milliseconds": milliseconds, "ratio": round(min(peers.values()) / ours, 2)}))


if __name__ == "__main__":
    main()
