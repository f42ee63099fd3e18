"""Assembles the stand-in `cupy` and `cupyx` modules, whose kernels run on the executor."""

from contextlib import nullcontext
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from gpu_spectral.backends.cuda.launch import read_source

from . import allowed, arrays, functions, sparse
from .executor import Library
from .gxx import KernelError
from .machine import DEVICE_COUNT, Device, MemoryHook, OutOfMemoryError, Stream, machine
from .toolchain import declared_kernels

PROPERTIES = {
    "name": b"Emulated GPU",
    "major": 9,
    "minor": 0,
    "totalGlobalMem": 80 * 2**30,
    "multiProcessorCount": 2,  # few, so that small inputs take the paths of large ones
    "sharedMemPerBlockOptin": 227 * 1024,
    "l2CacheSize": 50 * 2**20,
}


@cache
def library_for(code):
    for file, expressions in declared_kernels().items():
        if read_source(file) == code:
            return Library(code, expressions)
    raise KernelError("This source is not among the declared kernels, so no test compiles it.")


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=()):
        self.code, self.names = code, name_expressions

    def get_function(self, name):
        kernels = library_for(self.code).kernels
        if name not in kernels or name not in self.names:
            raise KernelError(f"{name} was not declared at import, so no test compiles it.")
        return RawKernel(kernels[name])


class RawKernel:
    shared_size_bytes = 48 * 1024  # static; the most that a kernel can have

    def __init__(self, function):
        self.function = function
        self.max_dynamic_shared_size_bytes = 0

    def __call__(self, grid, block, args, *, shared_mem=0):
        room = PROPERTIES["sharedMemPerBlockOptin"] - self.shared_size_bytes
        if not shared_mem <= self.max_dynamic_shared_size_bytes <= room:
            raise KernelError(f"{self.function.name} asks for too much shared memory.")
        machine.call(self.function.name)
        backwards = machine.next_launch_is_backwards()
        self.function(grid, block, arrays.unwrap(args), shared_mem, backwards)


def module(name, **members):
    def refuse(attribute):
        raise AttributeError(f"The stand-in has no {name}.{attribute}: see allowed.py.")

    result = ModuleType(name)
    vars(result).update(members, __getattr__=refuse, __spec__=ModuleSpec(name, None), __path__=[])
    return result


def build_modules():
    """The entries for `sys.modules`."""
    runtime = module(
        "cupy.cuda.runtime",
        getDevice=lambda: machine.current.device,
        getDeviceCount=lambda: DEVICE_COUNT,
        getDeviceProperties=lambda device: PROPERTIES,
        memGetInfo=lambda: (machine.memory_limit - machine.used_bytes, machine.memory_limit),
    )
    cuda = module(
        "cupy.cuda",
        Device=Device,
        MemoryHook=MemoryHook,
        Stream=Stream,
        runtime=runtime,
        memory=module("cupy.cuda.memory", OutOfMemoryError=OutOfMemoryError),
        get_current_stream=Device,  # only ever synchronized or recorded
    )
    pool = SimpleNamespace(
        free_all_blocks=lambda: None,
        free_bytes=lambda: 0,
        used_bytes=lambda: machine.used_bytes,
        get_limit=lambda: 0,
    )
    plain = {name: f for name, f in functions.FUNCTIONS.items() if "." not in name}
    linalg = {name.split(".")[1]: f for name, f in functions.FUNCTIONS.items() if "." in name}
    by_hand = (
        arrays.asarray,
        arrays.ndarray,
        functions.array,
        functions.asnumpy,
        functions.from_dlpack,
    )
    cupy = module(
        "cupy",
        __version__="14.2.0",
        cuda=cuda,
        linalg=module("cupy.linalg", **linalg),
        RawModule=RawModule,
        get_default_memory_pool=lambda: pool,
        **plain,
        **functions.UFUNCS,
        **{item.__name__: item for item in by_hand},
        **{name: getattr(np, name) for name in allowed.CONSTANTS.split()},
    )
    matrices = module("cupyx.scipy.sparse", **{item.__name__: item for item in sparse.PUBLIC})
    scipy = module("cupyx.scipy", sparse=matrices)
    cupyx = module(
        "cupyx", scipy=scipy, errstate=lambda *, linalg: nullcontext(), empty_pinned=np.empty
    )
    return {item.__name__: item for item in (cupy, cuda, runtime, cupyx, scipy, matrices)}


MODULES = build_modules()
