! Each rank prints what it was given. `use mpi` works as well.
!   mpifort $(pkg-config --variable=fortran_source hwdetect) main.f90 $(pkg-config --libs hwdetect)
program example
   use mpi_f08
   use hwdetect
   implicit none
   type(hwdetect_t) :: hw
   integer :: rank, status, ierror

   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)

   call hwdetect_init(MPI_COMM_WORLD, hw, status)
   if (status /= HWDETECT_OK) then
      print '(a)', hwdetect_last_error()
      call MPI_Abort(MPI_COMM_WORLD, 1, ierror)
   end if
   print '(*(g0))', 'rank ', rank, ': local rank ', hwdetect_local_rank(hw), &
      ', CUDA ordinal ', hwdetect_cuda_ordinal(hw), ', ', hwdetect_threads(hw), ' threads (', hwdetect_reason(hw), ')'

   call hwdetect_free(hw)
   call MPI_Finalize(ierror)
end program
