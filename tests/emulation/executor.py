"""Runs the kernels of a CUDA C++ source on NumPy arrays."""

import ctypes
import re
from functools import cache

import numpy as np

from .gxx import HERE, KernelError, build_library

KERNEL_FLAGS = (
    "-O1",
    "-fexpensive-optimizations",  # fuses multiplies and adds, as NVRTC does
    "-fvisibility=hidden",
    "-fno-gnu-unique",
    "-fno-plt",
    "-fsanitize=thread,alignment,bounds",
    "-fno-sanitize-recover=alignment,bounds",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
    "-nostdlib",
    "-Wl,-Bsymbolic",
)
READ_ONLY, WRITABLE, SHARED = range(3)
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?([^;]+?)\s+(\w+)\[\];")


class Region(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_void_p),
        ("bytes", ctypes.c_uint64),
        ("kind", ctypes.c_int),
        ("argument", ctypes.c_int),
        ("shadow", ctypes.c_void_p),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("invoke", ctypes.c_void_p),
        ("arguments", ctypes.c_void_p),
        ("regions", ctypes.c_void_p),
        ("region_count", ctypes.c_int),
        ("shared_bytes", ctypes.c_int),
        ("backwards", ctypes.c_int),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
    )


@cache
def load_runtime(portable):
    flags = ("-O2", "-fno-semantic-interposition", "-fcf-protection=none", "-U_FORTIFY_SOURCE")
    flags += ("-DPORTABLE_FIBERS",) * portable
    path = build_library((HERE / "runtime.cpp").read_text(), flags)
    runtime = ctypes.PyDLL(path)  # keeps the GIL, so launches from two threads take turns
    runtime.run_grid.restype = ctypes.c_char_p
    return path, runtime


class Library:
    """One source text, with the instantiations named by `expressions`."""

    def __init__(self, source, expressions, portable=False):
        runtime_path, self.runtime = load_runtime(portable)
        source = DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)emulator::dynamic_shared();", source)
        source = source.replace("#include <cuda_fp16.h>", "")
        exports = "".join(f"EXPORT_KERNEL({i}, {name})\n" for i, name in enumerate(expressions))
        self.path = build_library(
            f'#include "cuda.h"\n{source}\n{exports}',
            KERNEL_FLAGS,
            (str(runtime_path), "-lm", "-lc", "-lgcc"),
        )
        self.handle = ctypes.PyDLL(self.path)
        self.handle.library_layout(bounds := (ctypes.c_uint64 * 3)())
        self.constants = Region(bounds[0], bounds[1] - bounds[0], READ_ONLY, -1)
        self.static_shared = Region(bounds[1], bounds[2] - bounds[1], SHARED, 0)
        self.kernels = {name: Function(self, name, i) for i, name in enumerate(expressions)}


class Function:
    def __init__(self, library, name, number):
        self.library, self.name = library, name
        self.invoke = ctypes.cast(library.handle[f"invoke_{number}"], ctypes.c_void_p)
        library.handle[f"describe_{number}"](codes := ctypes.create_string_buffer(512))
        self.signature = [
            (passing, np.dtype(code))
            for passing, code in re.findall("(.)(..)", codes.value.decode())
        ]

    def __call__(self, grid, block, arguments, shared=0, backwards=False):
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        if min(*grid, *block) < 1 or grid[0] >= 2**31 or max(grid[1:]) > 65535:
            raise KernelError(f"{self.name}: invalid grid {grid} or block {block}")
        if block[0] * block[1] * block[2] > 1024 or block[2] > 64:
            raise KernelError(f"{self.name}: invalid block {block}")
        values, arrays = self.pack(arguments)
        # Writable arrays come first, so that an array passed twice counts as writable.
        arrays.sort(key=lambda region: -region.kind)
        regions = [Region(), self.library.static_shared, *arrays, self.library.constants]
        regions = (Region * len(regions))(*regions)
        pointers = values.ctypes.data + 8 * np.arange(len(values), dtype=np.uint64)
        launch = Launch(
            self.invoke,
            pointers.ctypes.data,
            ctypes.addressof(regions),
            len(regions),
            shared,
            backwards,
            grid,
            block,
        )
        if fault := self.library.runtime.run_grid(ctypes.byref(launch)):
            source = self.library.path.with_suffix(".cpp")
            raise KernelError(f"{self.name}: {fault.decode()} (source: {source})")

    def pack(self, arguments):
        """Eight bytes for each argument, passed as CuPy would, and the memory they point to."""
        if len(arguments) != len(self.signature):
            raise KernelError(f"{self.name} takes {len(self.signature)} arguments")
        values, regions = np.zeros(len(arguments), np.uint64), []
        for i, ((passing, dtype), value) in enumerate(zip(self.signature, arguments, strict=True)):
            is_array = isinstance(value, np.ndarray)
            if passing != "v" and isinstance(value, np.uint64) and value == 0:
                continue
            value = np.asarray(value)
            if is_array == (passing == "v") or value.dtype != dtype:
                raise KernelError(f"{self.name}: argument {i} has the wrong type, {value.dtype}")
            if not is_array:
                values[i : i + 1].view(dtype)[0] = value
            elif not value.flags.c_contiguous:
                raise KernelError(f"{self.name}: argument {i} is not contiguous")
            elif value.size:  # CuPy's empty arrays are null
                values[i] = address = value.ctypes.data
                regions.append(Region(address, value.nbytes, int(passing == "w"), i))
        return values, regions
