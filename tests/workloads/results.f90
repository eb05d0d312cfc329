! As results.c, without MPI.
program results
  use uncover
  implicit none
  type(c_ptr) :: run
  character(len=256) :: text
  integer :: status, i

  call get_command_argument(1, text)
  if (text == '') then
    call work('light', 'imc-traffic 0 1 200000 50000 100 && imc-traffic 0 energy 10 2 50')
    call show('live', c_null_ptr, 'light')
    do i = 1, 2
      call work('heavy', 'imc-traffic 0 4 450000 150000 100 && imc-traffic 0 energy 15 4 50')
    end do
  end if
  call uncover_open(text, run, status)
  if (status /= UNCOVER_OK) error stop 1
  if (text == '') then
    call show('live', run, 'heavy   ')
  else
    do i = 1, huge(i) - 1
      call uncover_list(run, i, text, status)
      if (status == UNCOVER_ERROR_NOT_FOUND) exit
      call show('later', run, text)
    end do
    call show('later', run, 'absent')
  end if
  call uncover_close(run)

contains

  subroutine work(name, command)
    character(len=*), intent(in) :: name, command
    call uncover_begin(name)
    call execute_command_line('sleep 0.03 && '//command//' && sleep 0.03')
    call uncover_end(name)
  end subroutine

  subroutine show(when, from, name)
    character(len=*), intent(in) :: when, name
    type(c_ptr), intent(in) :: from
    type(uncover_region) :: region
    character(len=200) :: message
    integer :: outcome
    call uncover_read(from, name, region, outcome)
    if (outcome == UNCOVER_OK) then
      print '(a,1x,a,1x,i0,5(1x,f0.6))', when, trim(name), region%calls, region%seconds, &
        region%read_bytes, region%write_bytes, region%package_joules, region%dram_joules
    else
      call uncover_error(message)
      print '(a,a,i0,1x,a)', when, ' error ', outcome, trim(message)
    end if
  end subroutine
end program
