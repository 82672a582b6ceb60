"""Maps a file into memory and closes it, so that thousands can stay mapped.

Before Python 3.13, `mmap` keeps a descriptor for each map, and a process may be allowed as few as 256.
"""

import ctypes
import mmap
import os
import sys
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

if sys.platform == "win32":

    def _map(descriptor: int, size: int) -> object:
        return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))

else:
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    _libc.mmap.restype, _libc.munmap.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_size_t]

    class _map:
        """The base of an array, which lives as long as any view of that."""

        def __init__(self, descriptor: int, size: int) -> None:
            address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
            if address == ctypes.c_void_p(-1).value:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            # A thread may still be reading while the interpreter exits.
            weakref.finalize(self, _libc.munmap, address, size).atexit = False
            self.__array_interface__ = {
                "version": 3,
                "shape": (size,),
                "typestr": "|u1",
                "data": (address, True),
            }


def map_file(path: Path) -> NDArray[np.uint8]:
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        return np.asarray(_map(file.fileno(), size)) if size else np.zeros(0, np.uint8)
