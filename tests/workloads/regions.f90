program regions
  use uncover
  implicit none
  character(len=300) :: padded = 'inner'
  character(len=100) :: message
  integer :: status

  call uncover_begin('outer')
  call uncover_begin(padded, status)
  if (status /= UNCOVER_OK) error stop
  call uncover_end('outer', status)
  call uncover_error(message)
  print '(l1, 1x, a)', status == UNCOVER_ERROR_NESTING, trim(message)
  call uncover_end('inner')
  call uncover_end('outer')
  call uncover_begin('  ', status)
  if (status /= UNCOVER_ERROR_ARGUMENT) error stop
end program
