"""What the sweep times."""

from torch_peers import Workload

BATCH = 6300


def stack(layer: str, depth: int = 3) -> str:
    return ",".join([layer] * depth + ["mean", "dense:1"])


def small(model: str, batch: int = BATCH, trains: bool = True) -> Workload:
    return Workload(model, "torus:8x8", batch, trains=trains)


W1, W2 = stack("gcn:32"), stack("conv:16", 2)

TRAINING = {
    "W1": small(W1),
    "W2": small(W2),
    "W3": Workload(W1, "torus:256x256", 16),
    **{f"width {width}": small(stack(f"gcn:{width}"), 2000) for width in (5, 24, 48)},
    "width 128": small(stack("gcn:128"), 500),
    "1 layer": small(stack("gcn:32", 1)),
    "6 layers": small(stack("gcn:32", 6), 2000),
    **{f"batch {batch}": small(W1, batch) for batch in (1, 32, 50_000)},
    "3D lattice": Workload(W1, "torus:10x10x10", 128),
    "geometric graph": Workload(W1, "geometric:3000", 48),
    "power-law graph": Workload(W1, "power-law:20000", 8),
    "mesh of 10⁶ nodes": Workload(stack("gcn:16"), "mesh:1000000", 1),
    "wide input": Workload("gcn:16,gcn:7", "geometric:3000", 1, channels=1500),
    "flatten": small("gcn:4,flatten,dense:256,dense:1"),
    "flatten, batch 32": small("gcn:16,flatten,dense:512,dense:512,dense:1", 32),
    **{layer: small(stack(layer)) for layer in ("resgcn:32", "sage:32", "gin:32", "cheb:32:3")},
    **{layer: small(stack(layer), 2000) for layer in ("spectral:32", "shells:32")},
    "gn:32": small(stack("gn:32", 2), 1000),
    "dropout": small("gcn:32,dropout:0.2,gcn:32,dropout:0.2,gcn:32,mean,dense:1", 2000),
    "pool": small("gcn:32,pool,gcn:32,pool,gcn:32,mean,dense:1"),
    "conv:24:5": Workload(stack("conv:24:5", 2), "torus:20x20", 128),
}

INFERENCE = {
    "W1 inference": small(W1, trains=False),
    "W2 inference": small(W2, trains=False),
    "W3 inference": Workload(W1, "torus:256x256", 16, trains=False),
    "inference, batch 1": small(W1, 1, trains=False),
}

SPMM = {
    "spmm, 1 channel": Workload("", "torus:8x8", 100_000),
    "spmm, 32 channels": Workload("", "torus:8x8", BATCH, channels=32),
    "spmm, power law": Workload("", "power-law:20000", 32, channels=5),
    "spmm, mesh": Workload("", "mesh:1000000", 1, channels=16),
    "spmv, mesh": Workload("", "mesh:1000000", 1),
}
