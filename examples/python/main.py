"""Each rank prints what it was given.

    LD_LIBRARY_PATH=PREFIX/lib mpirun -n 4 python3 main.py
"""
import ctypes
import sys

from mpi4py import MPI

lib = ctypes.CDLL("libhwdetect.so.1")
lib.hwdetect_last_error.restype = lib.hwdetect_reason.restype = ctypes.c_char_p

comm, hw = MPI.COMM_WORLD, ctypes.c_void_p()
if lib.hwdetect_init_f(comm.py2f(), None, ctypes.byref(hw)) != 0:
    sys.exit(lib.hwdetect_last_error().decode())

sys.stdout.write(
    f"rank {comm.rank}: local rank {lib.hwdetect_local_rank(hw)}, CUDA ordinal {lib.hwdetect_cuda_ordinal(hw)}, "
    f"{lib.hwdetect_threads(hw)} threads ({lib.hwdetect_reason(hw).decode()})\n"
)
lib.hwdetect_free(hw)
