"""The stand-in for `cupy.ndarray`: NumPy, refusing what a GPU would get wrong."""

from types import SimpleNamespace

import numpy as np

from .differences import convert
from .machine import Allocation, Device, machine

SCALARS = (bool, int, float, np.generic)
DLPACK_CUDA = 2


def allocate(values):
    """A new device array that takes over `values`."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf" or not values.dtype.isnative:
        raise ValueError(f"Unsupported dtype {values.dtype}")
    return ndarray(values, Allocation(values.nbytes))


def unwrap(value):
    """The NumPy twin of an argument, which must not be a host array or on another device."""
    if isinstance(value, ndarray):
        if value._memory.device_id != machine.current.device:
            raise ValueError(
                f"The array is on device {value._memory.device_id}, but device "
                f"{machine.current.device} is current."
            )
        return value._values
    if isinstance(value, list | tuple):
        return type(value)(map(unwrap, value))
    if hasattr(value, "__array__") and not isinstance(value, np.generic | type):
        raise TypeError(f"Unsupported type {type(value)}: a host array met a device function.")
    return value


def operand(value):
    if not isinstance(value, (ndarray, *SCALARS)):
        raise TypeError(f"Unsupported type {type(value)} as an operand on the device.")
    return unwrap(value)


def wrap(result, inputs):
    """A result on the device: one of the inputs, a view of one, or a new array."""
    if isinstance(result, tuple):
        return tuple(wrap(part, inputs) for part in result)
    if result is None:
        return None
    for source in inputs:
        if isinstance(source, ndarray):
            if result is source._values:
                return source
            if getattr(result, "base", None) is not None and np.may_share_memory(
                result, source._values
            ):
                return ndarray(result, source._memory)
    return allocate(result)


def run(name, function, arguments, keywords, waits=False):
    with np.errstate(all="ignore"):  # a GPU gives no floating-point warnings
        result = function(*map(unwrap, arguments), **{k: unwrap(v) for k, v in keywords.items()})
    allocations = machine.counts.allocations
    result = wrap(result, (*arguments, *keywords.values()))
    is_view = allocations == machine.counts.allocations and keywords.get("out") is None
    if result is None or not (is_view or name.startswith("empty")):
        machine.call(name, waits)
    return result


def prepare_index(index):
    """A NumPy index, and whether it gathers. NumPy refuses indices that CuPy would wrap."""
    parts, gathers = [], False
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, list | np.ndarray):
            part = asarray(part)
        if isinstance(part, ndarray):
            gathers = True
            if part.dtype == bool:
                machine.call("mask", waits=True)
            part = unwrap(part)
        parts.append(part)
    return tuple(parts), gathers


class ndarray:
    """functions.py adds the operators, and the methods that are functions too."""

    __array_priority__ = 100
    __hash__ = None

    def __init__(self, values, memory):
        self._values, self._memory = values, memory

    shape = property(lambda self: self._values.shape)
    dtype = property(lambda self: self._values.dtype)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    nbytes = property(lambda self: self._values.nbytes)
    itemsize = property(lambda self: self._values.itemsize)
    strides = property(lambda self: self._values.strides)
    device = property(lambda self: Device(self._memory.device_id))
    T = property(lambda self: self.transpose())

    @property
    def flags(self):
        flags = self._values.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def data(self):
        address = self._values.ctypes.data if self.size else 0
        return SimpleNamespace(ptr=address, device_id=self._memory.device_id)

    def get(self):
        machine.copy_to_host(self._values)
        return self._values.copy(order="C")

    def set(self, arr, stream=None):
        if (arr.shape, arr.dtype) != (self.shape, self.dtype) or not self.flags.c_contiguous:
            raise ValueError("set needs a contiguous array of the same shape and type.")
        values = unwrap(self)
        machine.copy_to_device(arr)
        if stream is None:
            np.copyto(values, arr)
        else:
            stream.queued.append(lambda: np.copyto(values, arr))

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __repr__(self):
        return f"emulated {self._values!r}"

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __reduce__(self):
        raise TypeError("A pickled device array would not load where there is no GPU.")

    def __deepcopy__(self, memo):
        return self.copy()

    def __dlpack_device__(self):
        return DLPACK_CUDA, self._memory.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self

    @property
    def __cuda_array_interface__(self):
        return {**self._values.__array_interface__, "version": 3, "emulated": self}

    def _derive(self, name, function):
        """A view, which needs no current device, or else a copy."""
        values = function(self._values)
        if values.size == 0 or np.may_share_memory(values, self._values):
            return ndarray(values, self._memory)
        unwrap(self)
        machine.call(name)
        return allocate(values)

    def astype(self, dtype, order="K", *, copy=True):
        return run("astype", convert, (self, dtype, order), {"copy": copy})

    def copy(self, order="C"):
        machine.call("copy")
        return allocate(self._values.copy(order))

    def reshape(self, *shape):
        return self._derive("reshape", lambda values: values.reshape(*shape))

    def transpose(self, *axes):
        return self._derive("transpose", lambda values: values.transpose(*axes))

    def view(self, dtype):
        return self._derive("view", lambda values: values.view(dtype))

    def flatten(self):
        return self.copy().reshape(-1)

    def fill(self, value):
        self[...] = value

    def sort(self, axis=-1):
        if not self.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        machine.call("sort")
        unwrap(self).sort(axis, kind="stable")

    def __getitem__(self, index):
        index, gathers = prepare_index(index)
        if gathers:
            machine.call("gather")
            return allocate(np.array(unwrap(self)[index], order="C"))
        if not any(part is Ellipsis for part in index):
            index = (*index, ...)  # gives a view even of one element
        return ndarray(self._values[index], self._memory)

    def __setitem__(self, index, value):
        index, gathers = prepare_index(index)
        target, value = unwrap(self), operand(value)
        machine.call("scatter" if gathers else "assign")
        with np.errstate(all="ignore"):
            value = np.array(value, target.dtype)
        target[index] = value
        if gathers and value.size > 1:
            stored = target[index]
            if not np.array_equal(stored, np.broadcast_to(value, stored.shape), equal_nan=True):
                raise ValueError("On a GPU, any of the values sent to a repeated index may win.")


def asarray(a, dtype=None, order=None):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        a = a.__cuda_array_interface__["emulated"]
    if isinstance(a, ndarray):
        if a._memory.device_id != machine.current.device:
            a = a.copy()
        return a.astype(dtype or a.dtype, order or "K", copy=False)
    values = np.array(a, dtype, order=order or "K")
    machine.copy_to_device(values)
    return allocate(values)
