"""The peer of a long link: nvjitlink_alone.py LIBRARY INPUT... links with LTO for sm_90."""

import ctypes
import sys

ANY_INPUT: int = 10


def link(library: str, inputs: list[str]) -> None:
    linker = ctypes.CDLL(library)
    handle = ctypes.c_void_p()
    options = (ctypes.c_char_p * 3)(b"-arch=sm_90", b"-lto", b"-no-cache")
    assert linker.nvJitLinkCreate(ctypes.byref(handle), len(options), options) == 0
    for path in inputs:
        assert linker.nvJitLinkAddFile(handle, ANY_INPUT, path.encode()) == 0
    assert linker.nvJitLinkComplete(handle) == 0


link(sys.argv[1], sys.argv[2:])
