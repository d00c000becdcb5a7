"""The sweep's training cases as a bar chart."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(path: Path, title: str, cases: dict[str, tuple[float, float]]) -> None:
    """Each case has its speed-up, and the one that it would have at its floor."""
    names = sorted(cases, key=cases.__getitem__)
    measured, at_floor = zip(*map(cases.__getitem__, names), strict=True)
    figure = Figure(figsize=(7, 1 + 0.19 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, [value - 1 for value in measured], left=1, color="#4878a8", label="measured")
    axes.bar_label(bars, [f"{value:.1f}" for value in measured], padding=-20, color="white", fontsize=8)
    axes.plot(at_floor, names, "|", color="black", label="if at the processor's peak")
    ticks = [1, 2, 4, 8, 16, 32, 64, 128, 256]
    axes.set(xscale="log", xlabel="Speed-up of a training step over tuned PyTorch", title=title, ymargin=0.01)
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.tick_params(labelsize=8)
    axes.legend(loc="lower right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "monograph"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
