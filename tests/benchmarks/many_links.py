"""Links that many small kernels, each another, with the nvJitLink that is named."""

import ctypes
import sys

linker = ctypes.CDLL(sys.argv[1])
options = (ctypes.c_char_p * 1)(b"-arch=sm_90")
for number in range(int(sys.argv[2])):
    ptx = f""".version 8.0
.target sm_90
.address_size 64
.visible .entry k{number}(.param .u64 out) {{
  .reg .b64 %p;
  ld.param.u64 %p, [out];
  st.u32 [%p], {number};
  ret;
}}""".encode()
    link, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert linker.nvJitLinkCreate(ctypes.byref(link), 1, options) == 0
    assert linker.nvJitLinkAddData(link, 2, ptx, ctypes.c_size_t(len(ptx) + 1), b"kernel") == 0
    assert linker.nvJitLinkComplete(link) == 0
    linker.nvJitLinkGetLinkedCubinSize(link, ctypes.byref(size))
    linker.nvJitLinkGetLinkedCubin(link, ctypes.create_string_buffer(size.value))
    linker.nvJitLinkDestroy(ctypes.byref(link))
