"""What scripts/gpu-pack and scripts/gpu-check do. See docs/gpu-benchmarks.md.

It needs only the standard library of Python 3.11.
"""
