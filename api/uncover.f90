! libuncover for Fortran; uncover.h describes the calls. Trailing blanks are not part of a name.
! The module holds no code, so this file compiled by any compiler works with the same library.
module uncover
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int

  integer(c_int), parameter :: UNCOVER_OK = 0
  integer(c_int), parameter :: UNCOVER_ERROR_ARGUMENT = 1
  integer(c_int), parameter :: UNCOVER_ERROR_NESTING = 2
  integer(c_int), parameter :: UNCOVER_ERROR_LIMIT = 3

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

    subroutine uncover_error(message)
      character(len=*), intent(out) :: message
    end subroutine
  end interface
end module
