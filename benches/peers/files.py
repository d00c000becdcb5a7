"""The sweep's cases that start from files: the library's readers, and whole commands.

A command's time includes starting it. Its peer runs in this process, and pays for no import.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import graphs
import numpy as np
import scipy.io
import torch
from numpy.typing import NDArray
from scipy import sparse
from tuned_model import TunedModel

MESH, LATTICE, SAMPLES = "mesh:1000000", "torus:8x8", 400_000
MODEL, CHUNK = "resgcn:32,resgcn:32,resgcn:32,mean,dense:1", 256
BATCH, ITERATIONS, OMEGA = 1024, 100, 0.8


@dataclass(frozen=True)
class Job:
    """`arguments` are for the `time` example, or for the command."""

    arguments: list[str | Path]
    inputs: list[Path]
    peer_name: str
    peer: Callable[[], object]


def weighted_half() -> sparse.coo_array:
    half = sparse.tril(graphs.adjacency(MESH), format="coo")
    half.data = np.random.default_rng(0).normal(size=half.nnz)
    return half


def spins(folder: Path, samples: int = SAMPLES) -> Path:
    np.save(folder / "x.npy", np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (samples, 64)))
    return folder / "x.npy"


def save(path: Path, array: NDArray[np.floating]) -> None:
    """Waits for the disk, as Monograph does."""
    with path.open("wb") as file:
        np.save(file, array)
        file.flush()
        os.fsync(file.fileno())


def read_graph(path: Path, peer: Callable[[], object]) -> Job:
    return Job(["read-graph", "--graph", path], [path], "scipy", peer)


def matrix_market(folder: Path) -> Job:
    path, half = folder / "mesh.mtx", weighted_half()
    scipy.io.mmwrite(path, half + half.T, symmetry="symmetric")
    return read_graph(path, lambda: scipy.io.mmread(path).tocsr())


def shuffled_matrix_market(folder: Path) -> Job:
    path, half = folder / "mesh.mtx", weighted_half()
    order = np.random.default_rng(0).permutation(half.nnz)
    scipy.io.mmwrite(path, sparse.coo_array((half.data[order], (half.row[order], half.col[order])), shape=half.shape))
    return read_graph(path, lambda: scipy.io.mmread(path).tocsr())


def edge_list(folder: Path) -> Job:
    path, half = folder / "mesh.txt", weighted_half()
    np.savetxt(path, np.stack([half.row, half.col, half.data], 1), "%d %d %.17g", header="i j weight", comments="")

    def peer() -> graphs.Matrix:
        first, second, weights = np.loadtxt(path, unpack=True, skiprows=1)
        edges = sparse.coo_array((weights, (first.astype(int), second.astype(int))), shape=half.shape)
        return graphs.Matrix(edges + edges.T)

    return read_graph(path, peer)


def scipy_matrix(folder: Path) -> Job:
    path = Path(graphs.argument(MESH, folder))
    return read_graph(path, lambda: sparse.load_npz(path))


def npy(folder: Path) -> Job:
    path = spins(folder)
    return Job(["read-array", "--array", path], [path], "numpy", lambda: np.isfinite(np.load(path)).all())


def csv(folder: Path) -> Job:
    path = folder / "x.csv"
    np.savetxt(path, np.load(spins(folder, SAMPLES // 4)), "%d", ",")
    return Job(["read-array", "--array", path], [path], "numpy", lambda: np.loadtxt(path, np.float32, delimiter=","))


def tuned_model() -> TunedModel:
    return TunedModel(MODEL, graphs.adjacency(LATTICE), 1, "csr", "cpu")


@torch.inference_mode()
def predictions(model: TunedModel, x: torch.Tensor) -> NDArray[np.floating]:
    return torch.cat([model(chunk) for chunk in x.split(CHUNK)]).numpy()


def train(folder: Path, samples: int = SAMPLES // 8) -> Job:
    """One epoch, and the errors on all samples. Monograph also fits its linear baseline, and plots."""
    x, y = spins(folder, samples), folder / "y.npy"
    np.save(y, np.random.default_rng(1).normal(size=samples))

    def peer() -> None:
        inputs, targets = torch.from_numpy(np.load(x))[..., None], torch.from_numpy(np.load(y)).float()
        model = tuned_model()
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        for batch in torch.randperm(samples).split(BATCH):
            optimizer.zero_grad()
            for chunk in batch.split(CHUNK):
                ((model(inputs[chunk]).flatten() - targets[chunk]).square().sum() / len(batch)).backward()
            optimizer.step()
        predictions(model, inputs)

    data: list[str | Path] = ["--graph", LATTICE, "--x", x, "--y", y, "--out", folder / "run", "--overwrite"]
    settings = f"--model {MODEL} --epochs 1 --batch-size {BATCH} --test-fraction 0 --validation-fraction 0"
    return Job(["train", *data, *settings.split()], [x, y], "csr", peer)


def predict(folder: Path) -> Job:
    """With a model that `train` has left in the folder."""
    x, out, model = spins(folder, SAMPLES // 4), folder / "out.npy", tuned_model()

    def peer() -> None:
        save(out, predictions(model, torch.from_numpy(np.load(x))[..., None]))

    return Job(["predict", folder / "run", "--x", x, "--out", out], [x], "csr", peer)


def spmm(folder: Path) -> Job:
    x, out, dense = spins(folder), folder / "out.npy", graphs.adjacency(LATTICE).toarray().astype(np.float32)
    arguments: list[str | Path] = ["spmm", "--graph", LATTICE, "--x", x, "--out", out]
    return Job(arguments, [x], "dense", lambda: save(out, np.load(x) @ dense))


def ising_energy(folder: Path) -> Job:
    x, out, dense = spins(folder), folder / "out.npy", graphs.adjacency(LATTICE).toarray().astype(np.float32)

    def peer() -> None:
        samples = np.load(x)
        save(out, -0.5 * np.einsum("ij,ij->i", samples @ dense, samples))

    return Job(["ising", "energy", "--graph", LATTICE, "--x", x, "--out", out], [x], "dense", peer)


def solve(folder: Path) -> Job:
    """Jacobi on the mesh's Laplacian plus the identity, with a residual norm in every iteration."""
    adjacency, (matrix, rhs, out) = graphs.adjacency(MESH), (folder / name for name in ("a.npz", "b.npy", "out.npy"))
    sparse.save_npz(
        matrix, graphs.degree_power(adjacency, 1) + graphs.identity(adjacency) - adjacency, compressed=False
    )
    np.save(rhs, np.random.default_rng(0).normal(size=(1, adjacency.shape[0])))

    def peer() -> None:
        a, b = sparse.load_npz(matrix), np.load(rhs)[0]
        x, scale = np.zeros_like(b), OMEGA / a.diagonal()
        for _ in range(ITERATIONS):
            residual = a @ x
            np.subtract(b, residual, out=residual)
            np.linalg.norm(residual)
            residual *= scale
            x += residual
        save(out, x)

    settings = f"--omega {OMEGA} --iterations {ITERATIONS}".split()
    return Job(["solve", "--matrix", matrix, "--rhs", rhs, "--out", out, *settings], [matrix, rhs], "scipy", peer)


READERS: dict[str, Callable[[Path], Job]] = {
    "read Matrix Market": matrix_market,
    "read Matrix Market, shuffled": shuffled_matrix_market,
    "read edge list": edge_list,
    "read SciPy matrix": scipy_matrix,
    "read .npy": npy,
    "read CSV": csv,
}
COMMANDS: dict[str, Callable[[Path], Job]] = {
    "`train`": train,
    "`predict`": predict,
    "`spmm`": spmm,
    "`ising energy`": ising_energy,
    "`solve`": solve,
}
