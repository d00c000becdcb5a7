#!/usr/bin/env python3
"""Reads compiled kernels with cuobjdump, to judge them without a GPU.

sass.py check FILE...                  fails on a spill, or on a kernel that lacks its instructions
sass.py figures FILE THREADS SHARED    the product loops and the occupancy of a fused sm_90 kernel
"""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

# Kernels whose name matches must hold an instruction that matches.
REQUIRED = [
    (r"spmm_float4", r"LDG\.E\.128"),
    (r"spmm_float4", r"STG\.E\.128"),
    (r"product_|backward_|fused_", r"LDS\.128"),
    # A specialised copy, whose name ends in a number, may have no stored operand to copy.
    (r"(product|backward)_.*_(float32|tf32|float16)$", r"LDGSTS"),
    (r"tf32", r"HMMA\.1688\.F32\.TF32"),
    (r"float16", r"HMMA\.16816\.F32"),
    (r"sweep_squares", r"IDP\.2A"),
]
FORBIDDEN = [
    (r"", r"LDL|STL|ATOM|RED(G|\.)"),
    (r"float32", r"HMMA"),
    # A mask is written a byte at a time.
    (r"spmm_float4|product_|backward_", r"STG\.E(?!\.128|\.U8)"),
]

# An sm_90 multiprocessor, from the CUDA programming guide.
REGISTERS, SHARED_BYTES, RESERVED_BYTES, WARPS = 65536, 228 * 1024, 1024, 64


@dataclass
class Kernel:
    """One kernel's machine code for one architecture."""

    name: str
    registers: int
    local_bytes: int
    instructions: list[tuple[int, str, str]]  # address, opcode, operands

    def holds(self, pattern: str) -> bool:
        """Whether any opcode starts with the pattern."""
        return any(re.match(pattern, opcode) for _, opcode, _ in self.instructions)

    def loops(self) -> list[Counter[str]]:
        """The opcodes of each innermost loop."""
        spans = [
            (int(operands.split()[-1], 16), address)
            for address, opcode, operands in self.instructions
            if opcode.startswith("BRA") and int(operands.split()[-1], 16) < address
        ]
        return [
            Counter(op.split(".")[0] for address, op, _ in self.instructions if a <= address <= b)
            for a, b in spans
            if not any(a <= c and d < b for c, d in spans)
        ]


def read(path: str) -> list[Kernel]:
    """The kernels of a cubin or a fatbin."""
    usage, sass = (
        subprocess.check_output(["cuobjdump", option, path], text=True) for option in ("-res-usage", "-sass")
    )
    resources = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", usage)
    kernels = []
    for (name, registers, stack, local), code in zip(resources, sass.split("Function : ")[1:], strict=True):
        assert code.split()[0] == name
        lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([\w.]+)(.*?);", code)
        instructions = [(int(address, 16), opcode, rest) for address, opcode, rest in lines]
        kernels.append(Kernel(name, int(registers), int(stack) + int(local), instructions))
    if not kernels:
        sys.exit(f"{path} holds no kernel")
    return kernels


def faults(kernel: Kernel) -> list[str]:
    """What is wrong with a kernel."""
    found = [f"has {kernel.local_bytes} bytes of local memory"] if kernel.local_bytes else []
    for rules, wanted, verb in ((REQUIRED, True, "lacks"), (FORBIDDEN, False, "holds")):
        for name, opcode in rules:
            if re.search(name, kernel.name) and kernel.holds(opcode) != wanted:
                found.append(f"{verb} {opcode}")
    return found


def check(paths: list[str]) -> None:
    """Fails if any kernel has a fault."""
    kernels = [(path, kernel) for path in paths for kernel in read(path)]
    found = [f"{path}: {k.name} {fault}" for path, k in kernels for fault in faults(k)]
    if found:
        sys.exit("\n".join(found))
    print(f"{len(kernels)} kernels: no spills, no atomics, and the expected instructions")


def figures(path: str, threads: int, shared_bytes: int) -> None:
    """Prints the figures, and fails if FFMA is under 75% of the product loops."""
    (kernel,) = read(path)
    # The sparse products are unrolled, so every loop with many FFMAs is a dense product.
    loops = [loop for loop in kernel.loops() if loop["FFMA"] >= 64]
    for loop in loops:
        print(f"  loop of {loop.total():3} instructions: {loop['FFMA']} FFMA, {loop['LDS']} LDS")
    total: Counter[str] = sum(loops, Counter())
    share = total["FFMA"] / total.total()
    # Registers are given out to a warp 256 at a time.
    warp_registers, block_warps = -(-kernel.registers // 8) * 256, threads // 32
    blocks = min(
        min(REGISTERS // warp_registers, WARPS) // block_warps,
        SHARED_BYTES // (shared_bytes + RESERVED_BYTES),
    )
    print(f"FFMA share of the product loops: {share:.1%}")
    print(f"FFMA for each shared-memory load: {total['FFMA'] / total['LDS']:.1f}")
    print(f"registers: {kernel.registers}; shared memory: {shared_bytes} bytes")
    print(f"resident on a multiprocessor: {blocks} blocks, {blocks * block_warps} warps")
    if share < 0.75 or blocks == 0:
        sys.exit("the kernel misses its targets")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check", *files] if files:
            check(files)
        case ["figures", file, block, shared]:
            figures(file, int(block), int(shared))
        case _:
            sys.exit(__doc__)
