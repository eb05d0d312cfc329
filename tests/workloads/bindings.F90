! One round of calls in the binding that MPIF_H, USE_MPI or MPI_F08 selects; bindings.c has the same.
subroutine ROUND() bind(c)
#if defined(MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: comm
#else
#if defined(USE_MPI)
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: requests(2), comm
#endif
  integer :: rank, error, counts(2), places(2), sent(2), got(2)

  counts = 1
  places = [0, 1]
  sent = 1
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)
  call MPI_Irecv(got, 2, MPI_INTEGER, MPI_ANY_SOURCE, 3, comm, requests(1), error)
  call MPI_Isend(sent, 2, MPI_INTEGER, 1 - rank, 3, comm, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Sendrecv(sent, 1, MPI_INTEGER, 1 - rank, 4, got, 1, MPI_INTEGER, 1 - rank, 4, comm, &
                    MPI_STATUS_IGNORE, error)
  call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, counts, places, MPI_INTEGER, comm, &
                      error)
  call MPI_Allreduce(sent, got, 2, MPI_INTEGER, MPI_SUM, comm, error)
  if (got(2) /= 2) error stop 'wrong sum'
  call MPI_Comm_free(comm, error)
end subroutine

subroutine START() bind(c)
#if defined(MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  integer :: error
  call MPI_Init(error)
end subroutine

subroutine FINISH() bind(c)
#if defined(MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  integer :: error
  call MPI_Finalize(error)
end subroutine
