"""The stand-in's functions and operators, which take only what allowed.py lists."""

import operator

import numpy as np

from . import allowed
from .arrays import DLPACK_CUDA, asarray, ndarray, operand, prepare_index, run, unwrap
from .differences import DIFFERENT, elementwise
from .machine import machine

# Parameters that CuPy wants as device arrays, and those that it wants as plain numbers.
ARRAY_PARAMETERS = {"b", "a2", "test_elements"}
NUMBER_PARAMETERS = {"shape", "axis", "kth", "minlength", "start", "stop", "step", "N", "num"}


def make_function(name):
    function = DIFFERENT.get(name) or operator.attrgetter(name)(np)
    positional, _, by_keyword = (part.split() for part in allowed.FUNCTIONS[name].partition("*"))
    waits = name in allowed.WAITS or (name.startswith("linalg.") and name != "linalg.norm")

    def checked(*arguments, **keywords):
        if positional == ["..."]:
            given = {"a": [x for x in arguments if not isinstance(x, str)], **keywords}
            known = {"a", "out" if name == "matmul" else "optimize"}
        else:
            given = dict(zip(positional, arguments, strict=False)) | keywords
            known = {*positional, *by_keyword}
            if len(arguments) > len(positional):
                raise TypeError(f"Too many arguments for the stand-in's {name}.")
        if unknown := set(given) - known:
            raise TypeError(f"The stand-in's {name} does not take {unknown}: see allowed.py.")
        for i, (key, value) in enumerate(given.items()):
            parts = value if isinstance(value, list | tuple) else [value]
            on_device = [isinstance(part, ndarray) for part in parts]
            needs_array = key in ARRAY_PARAMETERS or (i == 0 and name not in allowed.CREATORS)
            takes_list = key == "tup" or positional == ["..."]
            if needs_array and not (all(on_device) and (takes_list or parts is not value)):
                raise TypeError(f"{name}: `{key}` must be on the device, not {type(value)}.")
            if key in NUMBER_PARAMETERS and any(on_device):
                raise TypeError(f"{name}: `{key}` must be a plain number.")
        if name == "searchsorted" and not isinstance(given["v"], ndarray | int | float):
            raise TypeError("searchsorted: `v` must be on the device, or a Python number.")
        reads_back = isinstance(given.get("repeats"), ndarray)
        reads_back |= name == "where" and len(given) == 1
        return run(name, function, arguments, keywords, waits or reads_back)

    return checked


class Ufunc:
    def __init__(self, name):
        self.name, self.function = name, getattr(np, name)

    def __call__(self, *operands, out=None, dtype=None, casting="same_kind"):
        for value in operands:
            operand(value)
        keywords = {"out": out} if out is not None else {}
        if len(operands) > self.function.nin:
            operands, keywords = operands[:-1], {"out": operands[-1]}
        keywords |= {"dtype": dtype, "casting": casting}
        return run(self.name, elementwise(self.function), operands, keywords)

    def at(self, array, index, values):
        if self.name not in ("add", "maximum", "minimum"):
            raise NotImplementedError(f"The stand-in has no {self.name}.at.")
        # On floats, add.at varies between runs, and the other two round float64 to float32.
        if array.dtype.itemsize < 4 or array.dtype.kind == "f":
            raise TypeError(f"CuPy's {self.name}.at on {array.dtype} is missing or inexact.")
        machine.call(f"{self.name}.at")
        self.function.at(unwrap(array), prepare_index(index)[0], operand(values))


def array(obj, dtype=None):
    result = asarray(obj, dtype)
    return result.copy("K") if result is obj else result


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def from_dlpack(array):
    kind, index = array.__dlpack_device__()
    if kind != DLPACK_CUDA:
        raise BufferError("CuPy is built against CUDA, different from the array's backend.")
    if index != machine.current.device:
        raise BufferError("The array must be taken over while its own device is current.")
    source = array.__dlpack__(stream=1)
    return ndarray(source._values, source._memory)


FUNCTIONS = {name: make_function(name) for name in allowed.FUNCTIONS}
UFUNCS = {name: Ufunc(name) for name in allowed.UFUNCS.split()}


def dispatch_ufunc(self, ufunc, method, *operands, **keywords):
    if method != "__call__" or ufunc.__name__ not in UFUNCS:
        return NotImplemented
    return UFUNCS[ufunc.__name__](*operands, **keywords)


def define_operators():
    comparisons = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
    others = {"eq": "equal", "ne": "not_equal", "neg": "negative", "abs": "abs", "invert": "invert"}
    arithmetic = {
        **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"},
        **{"floordiv": "floor_divide", "mod": "remainder", "pow": "power"},
        **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
        **{"lshift": "left_shift", "rshift": "right_shift"},
    }
    for symbol, name in (comparisons | others | arithmetic).items():
        ufunc = UFUNCS[name]
        setattr(ndarray, f"__{symbol}__", lambda *operands, ufunc=ufunc: ufunc(*operands))
        if symbol in arithmetic:
            setattr(ndarray, f"__r{symbol}__", lambda a, b, ufunc=ufunc: ufunc(b, a))
            setattr(ndarray, f"__i{symbol}__", lambda a, b, ufunc=ufunc: ufunc(a, b, out=a))
    for name in allowed.METHODS.split():
        setattr(ndarray, name, FUNCTIONS[name])
    ndarray.__matmul__ = FUNCTIONS["matmul"]
    ndarray.__rmatmul__ = lambda a, b: FUNCTIONS["matmul"](b, a)
    ndarray.__array_ufunc__ = dispatch_ufunc


define_operators()
