! libuncover for Fortran; uncover.h describes the calls. Trailing blanks are not part of a name.
! The module holds no code, so this file compiled by any compiler works with the same library.
module uncover
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int32_t, c_int64_t, c_null_ptr, c_ptr
  implicit none
  private :: c_double, c_int, c_int32_t, c_int64_t

  integer(c_int), parameter :: UNCOVER_OK = 0
  integer(c_int), parameter :: UNCOVER_ERROR_ARGUMENT = 1
  integer(c_int), parameter :: UNCOVER_ERROR_NESTING = 2
  integer(c_int), parameter :: UNCOVER_ERROR_LIMIT = 3
  integer(c_int), parameter :: UNCOVER_ERROR_NO_RUN = 4
  integer(c_int), parameter :: UNCOVER_ERROR_NOT_FOUND = 5
  integer(c_int), parameter :: UNCOVER_ERROR_READ = 6

  type, bind(c) :: uncover_region
    integer(c_int64_t) :: calls
    real(c_double) :: seconds, bytes, read_bytes, write_bytes, package_joules, dram_joules
    integer(c_int32_t) :: resolved
  end type

  interface
    subroutine uncover_begin(name, status)
      import :: c_int
      character(len=*), intent(in) :: name
      integer(c_int), intent(out), optional :: status
    end subroutine

    subroutine uncover_end(name, status)
      import :: c_int
      character(len=*), intent(in) :: name
      integer(c_int), intent(out), optional :: status
    end subroutine

    ! A blank path is the program's own run.
    subroutine uncover_open(path, results, status)
      import :: c_int, c_ptr
      character(len=*), intent(in) :: path
      type(c_ptr), intent(out) :: results
      integer(c_int), intent(out) :: status
    end subroutine

    subroutine uncover_close(results)
      import :: c_ptr
      type(c_ptr), intent(inout) :: results
    end subroutine

    ! With c_null_ptr as results, it reads the program's own run.
    subroutine uncover_read(results, name, region, status)
      import :: c_int, c_ptr, uncover_region
      type(c_ptr), intent(in) :: results
      character(len=*), intent(in) :: name
      type(uncover_region), intent(out) :: region
      integer(c_int), intent(out) :: status
    end subroutine

    ! Here regions are numbered from 1.
    subroutine uncover_list(results, number, name, status)
      import :: c_int, c_ptr
      type(c_ptr), intent(in) :: results
      integer(c_int), intent(in) :: number
      character(len=*), intent(out) :: name
      integer(c_int), intent(out) :: status
    end subroutine

    subroutine uncover_error(message)
      character(len=*), intent(out) :: message
    end subroutine
  end interface
end module
