#!/usr/bin/env python3
"""Writes expected.json: PyTorch Geometric's float64 predictions and gradients for each layer that it has."""

import json
from pathlib import Path

import torch
from torch import nn
from torch_geometric.nn import ChebConv, GCNConv, GINConv, SAGEConv

SAMPLES, NODES, CHANNELS, WIDTH = 2, 6, 2, 3
# Node 3 has a self-loop, and node 5 no edge.
BONDS = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (0, 4)]
UNDIRECTED = [*BONDS, *((b, a) for a, b in BONDS), (3, 3)]
DIRECTED = [*BONDS, (2, 0), (4, 1), (4, 5)]

# Each layer, and the parameters that make up each of Monograph's tensors, in Monograph's order.
LAYERS = {
    "gcn:3": (lambda inputs: GCNConv(inputs, WIDTH), ["lin.weight", "bias"]),
    "sage:3": (lambda inputs: SAGEConv(inputs, WIDTH), ["lin_r.weight", "lin_l.weight", "lin_l.bias"]),
    "gin:3": (
        lambda inputs: GINConv(nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))),
        ["nn.0.weight", "nn.0.bias", "nn.2.weight", "nn.2.bias"],
    ),
    "cheb:3:4": (lambda inputs: ChebConv(inputs, WIDTH, 4), [*(f"lins.{k}.weight" for k in range(4)), "bias"]),
}


def flat(tensors):
    return [float(f"{value:.9g}") for tensor in tensors for value in tensor.flatten().tolist()]


def eighths(*shape):
    """Short to write, and exact in float32."""
    return (torch.randint(-7, 8, shape) + 0.5) / 8


def record(pairs, layer, build, names):
    first, second = build(CHANNELS), build(WIDTH)
    parameters = [module.get_parameter(name) for module in (first, second) for name in names]
    for parameter in parameters:
        parameter.data = eighths(*parameter.shape)
    x, y, edges = eighths(SAMPLES, NODES, CHANNELS), eighths(SAMPLES, NODES, WIDTH), torch.tensor(pairs).T
    predictions = second(first(x, edges).relu(), edges)
    gradient = torch.autograd.grad((predictions - y).square().sum() / SAMPLES, parameters)
    tensors = {"parameters": parameters, "x": [x], "y": [y], "predictions": [predictions], "gradient": gradient}
    case = {"model": f"{layer},{layer}", "nodes": NODES, "channels": CHANNELS, "edges": pairs}
    return json.dumps(case | {name: flat(values) for name, values in tensors.items()})


torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
cases = ",\n".join(
    record(pairs, layer, *recipe) for pairs in (UNDIRECTED, DIRECTED) for layer, recipe in LAYERS.items()
)
Path(__file__).with_name("expected.json").write_text(f"[\n{cases}\n]\n")
