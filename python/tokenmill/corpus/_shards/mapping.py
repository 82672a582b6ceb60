"""Maps a file into memory and closes it, so that thousands can stay mapped.

Before Python 3.13, `mmap` keeps a descriptor for each map, and a process may be allowed as few as 256.
"""

import ctypes
import mmap
import os
import sys

import numpy as np
from numpy.typing import NDArray

if sys.platform == "win32":

    def _map(descriptor: int, size: int) -> object:
        return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))

else:
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    _libc.mmap.restype, _libc.munmap.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_size_t]
    _FAILED = ctypes.c_void_p(-1).value

    class _map:
        """The base of an array, which lives as long as any view of that."""

        # Here, since the module's names may be gone before the last array is.
        _unmap = _libc.munmap
        _mapped: tuple[int, ...] = ()

        def __init__(self, descriptor: int, size: int) -> None:
            address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
            if address == _FAILED:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            self._mapped = address, size
            self.__array_interface__ = {
                "version": 3,
                "shape": (size,),
                "typestr": "|u1",
                "data": (address, True),
            }

        def __del__(self) -> None:
            if self._mapped:
                self._unmap(*self._mapped)


def map_file(path: str) -> NDArray[np.uint8]:
    with open(path, "rb", buffering=0) as file:
        # A map would take a whole page, and longer to make.
        if (size := os.fstat(file.fileno()).st_size) <= mmap.PAGESIZE:
            return np.frombuffer(file.read(), np.uint8)
        return np.asarray(_map(file.fileno(), size))
