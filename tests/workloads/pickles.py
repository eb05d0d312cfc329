"""mpi4py as people use it: its recv is a matched probe and a receive."""
from mpi4py import MPI

comm = MPI.COMM_WORLD
for step in range(10):
    if comm.rank == 0:
        comm.send({"step": step}, dest=1, tag=step)
    else:
        assert comm.recv(source=MPI.ANY_SOURCE) == {"step": step}
comm.Barrier()
