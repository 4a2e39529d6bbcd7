! hwdetect for Fortran, with `use mpi` or `use mpi_f08`. Compile this file with the
! program's own compiler and MPI, and link with -lhwdetect. hwdetect.h documents
! each procedure; indexes here start at 1, but ranks, ids and ordinals still at 0.
module hwdetect
   use, intrinsic :: iso_c_binding
   use mpi_f08, only: MPI_Comm
   implicit none
   private

   public :: hwdetect_init, hwdetect_free, hwdetect_last_error
   public :: hwdetect_local_rank, hwdetect_local_size, hwdetect_backend, hwdetect_reason, hwdetect_fell_back
   public :: hwdetect_gpu_id, hwdetect_cuda_ordinal, hwdetect_cl_platform, hwdetect_cl_device
   public :: hwdetect_device_name, hwdetect_uuid, hwdetect_pci_address
   public :: hwdetect_cpus, hwdetect_own_cpus, hwdetect_threads, hwdetect_nic
   public :: hwdetect_finding_count, hwdetect_finding, hwdetect_report_text, hwdetect_report_json

   integer, parameter, public :: HWDETECT_OK = 0, HWDETECT_ERR_ARGUMENT = 1, HWDETECT_ERR_NO_MPI = 2, &
                                 HWDETECT_ERR_NO_GPU = 3, HWDETECT_ERR_FAILED = 4
   integer, parameter, public :: HWDETECT_BACKEND_DEFAULT = 0, HWDETECT_BACKEND_AUTO = 1, HWDETECT_BACKEND_CUDA = 2, &
                                 HWDETECT_BACKEND_OPENCL = 3, HWDETECT_BACKEND_CPU = 4
   integer, parameter, public :: HWDETECT_NOTE = 0, HWDETECT_WARNING = 1, HWDETECT_ERROR = 2

   type, public :: hwdetect_t
      private
      type(c_ptr) :: c = c_null_ptr
   end type

   type, public :: hwdetect_options_t
      integer :: backend = HWDETECT_BACKEND_DEFAULT
      logical :: no_gpu = .false., require_gpu = .false.
      integer :: threads = 0
      logical :: benchmark = .false., opencl_cpu = .false.
      integer :: probe_timeout_ms = 0
      character(:), allocatable :: gpu_id, gputasks, opencl_platform
   end type

   type, public :: hwdetect_finding_t
      integer :: severity = HWDETECT_NOTE
      character(:), allocatable :: id, message, fix
   end type

   ! call hwdetect_init(comm, hw, status [, options])
   interface hwdetect_init
      module procedure init_integer, init_f08
   end interface

   type, bind(c) :: c_options
      integer(c_int) :: backend, no_gpu, require_gpu, threads, benchmark, opencl_cpu, probe_timeout_ms
      type(c_ptr) :: gpu_id, gputasks, opencl_platform
      type(c_ptr) :: reserved(8) = c_null_ptr
   end type

   type, bind(c) :: c_finding
      integer(c_int) :: severity
      type(c_ptr) :: id, message, fix
   end type

   abstract interface
      function number_getter(hw) bind(c)
         import
         type(c_ptr), value :: hw
         integer(c_int) :: number_getter
      end function
      function pointer_getter(hw) bind(c)
         import
         type(c_ptr), value :: hw
         type(c_ptr) :: pointer_getter
      end function
   end interface

   procedure(number_getter), bind(c, name="hwdetect_local_rank") :: get_local_rank
   procedure(number_getter), bind(c, name="hwdetect_local_size") :: get_local_size
   procedure(number_getter), bind(c, name="hwdetect_backend") :: get_backend
   procedure(number_getter), bind(c, name="hwdetect_gpu_id") :: get_gpu_id
   procedure(number_getter), bind(c, name="hwdetect_cuda_ordinal") :: get_cuda_ordinal
   procedure(number_getter), bind(c, name="hwdetect_threads") :: get_threads
   procedure(number_getter), bind(c, name="hwdetect_finding_count") :: get_finding_count
   procedure(number_getter), bind(c, name="hwdetect_fell_back") :: get_fell_back
   procedure(number_getter), bind(c, name="hwdetect_own_cpu_count") :: get_own_cpu_count
   procedure(pointer_getter), bind(c, name="hwdetect_cl_platform") :: get_cl_platform
   procedure(pointer_getter), bind(c, name="hwdetect_cl_device") :: get_cl_device
   procedure(pointer_getter), bind(c, name="hwdetect_reason") :: get_reason
   procedure(pointer_getter), bind(c, name="hwdetect_device_name") :: get_device_name
   procedure(pointer_getter), bind(c, name="hwdetect_uuid") :: get_uuid
   procedure(pointer_getter), bind(c, name="hwdetect_pci_address") :: get_pci_address
   procedure(pointer_getter), bind(c, name="hwdetect_cpus") :: get_cpus
   procedure(pointer_getter), bind(c, name="hwdetect_nic") :: get_nic
   procedure(pointer_getter), bind(c, name="hwdetect_report_text") :: get_report_text
   procedure(pointer_getter), bind(c, name="hwdetect_report_json") :: get_report_json
   procedure(pointer_getter), bind(c, name="hwdetect_own_cpus") :: get_own_cpus

   interface
      function start(comm, options, hw) bind(c, name="hwdetect_init_f")
         import
         integer(c_int), value :: comm
         type(c_options), intent(in) :: options
         type(c_ptr), intent(out) :: hw
         integer(c_int) :: start
      end function
      subroutine release(hw) bind(c, name="hwdetect_free")
         import
         type(c_ptr), value :: hw
      end subroutine
      function get_last_error() bind(c, name="hwdetect_last_error")
         import
         type(c_ptr) :: get_last_error
      end function
      function get_finding(hw, index) bind(c, name="hwdetect_finding")
         import
         type(c_ptr), value :: hw
         integer(c_int), value :: index
         type(c_ptr) :: get_finding
      end function
      function strlen(text) bind(c, name="strlen")
         import
         type(c_ptr), value :: text
         integer(c_size_t) :: strlen
      end function
   end interface

contains

   subroutine init_integer(comm, hw, status, options)
      integer, intent(in) :: comm
      type(hwdetect_t), intent(out) :: hw
      integer, intent(out) :: status
      type(hwdetect_options_t), intent(in), optional :: options
      type(hwdetect_options_t) :: o
      type(c_options) :: c
      character(:, c_char), allocatable, target :: gpu_id, gputasks, platform

      if (present(options)) o = options
      gpu_id = to_c(o%gpu_id)
      gputasks = to_c(o%gputasks)
      platform = to_c(o%opencl_platform)
      c = c_options(o%backend, merge(1, 0, o%no_gpu), merge(1, 0, o%require_gpu), o%threads, &
                    merge(1, 0, o%benchmark), merge(1, 0, o%opencl_cpu), o%probe_timeout_ms, &
                    c_loc(gpu_id), c_loc(gputasks), c_loc(platform))
      status = start(int(comm, c_int), c, hw%c)
   end subroutine

   subroutine init_f08(comm, hw, status, options)
      type(MPI_Comm), intent(in) :: comm
      type(hwdetect_t), intent(out) :: hw
      integer, intent(out) :: status
      type(hwdetect_options_t), intent(in), optional :: options
      call init_integer(int(comm%MPI_VAL), hw, status, options)
   end subroutine

   subroutine hwdetect_free(hw)
      type(hwdetect_t), intent(inout) :: hw
      call release(hw%c)
      hw%c = c_null_ptr
   end subroutine

   function hwdetect_last_error() result(text)
      character(:), allocatable :: text
      text = from_c(get_last_error())
   end function

   integer function hwdetect_local_rank(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_local_rank = get_local_rank(hw%c)
   end function

   integer function hwdetect_local_size(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_local_size = get_local_size(hw%c)
   end function

   integer function hwdetect_backend(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_backend = get_backend(hw%c)
   end function

   integer function hwdetect_gpu_id(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_gpu_id = get_gpu_id(hw%c)
   end function

   integer function hwdetect_cuda_ordinal(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_cuda_ordinal = get_cuda_ordinal(hw%c)
   end function

   integer function hwdetect_threads(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_threads = get_threads(hw%c)
   end function

   integer function hwdetect_finding_count(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_finding_count = get_finding_count(hw%c)
   end function

   type(c_ptr) function hwdetect_cl_platform(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_cl_platform = get_cl_platform(hw%c)
   end function

   type(c_ptr) function hwdetect_cl_device(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_cl_device = get_cl_device(hw%c)
   end function

   function hwdetect_reason(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_reason(hw%c))
   end function

   function hwdetect_device_name(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_device_name(hw%c))
   end function

   function hwdetect_uuid(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_uuid(hw%c))
   end function

   function hwdetect_pci_address(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_pci_address(hw%c))
   end function

   function hwdetect_cpus(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_cpus(hw%c))
   end function

   function hwdetect_nic(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_nic(hw%c))
   end function

   function hwdetect_report_text(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_report_text(hw%c))
   end function

   function hwdetect_report_json(hw) result(text)
      type(hwdetect_t), intent(in) :: hw
      character(:), allocatable :: text
      text = from_c(get_report_json(hw%c))
   end function

   logical function hwdetect_fell_back(hw)
      type(hwdetect_t), intent(in) :: hw
      hwdetect_fell_back = get_fell_back(hw%c) == 1
   end function

   function hwdetect_own_cpus(hw) result(cpus)
      type(hwdetect_t), intent(in) :: hw
      integer, allocatable :: cpus(:)
      integer(c_int), pointer :: c(:)
      allocate (cpus(get_own_cpu_count(hw%c)))
      if (size(cpus) == 0) return
      call c_f_pointer(get_own_cpus(hw%c), c, shape(cpus))
      cpus(:) = c
   end function

   ! An index outside 1 to hwdetect_finding_count(hw) gives empty strings.
   type(hwdetect_finding_t) function hwdetect_finding(hw, index) result(finding)
      type(hwdetect_t), intent(in) :: hw
      integer, intent(in) :: index
      type(c_ptr) :: address
      type(c_finding), pointer :: c
      finding = hwdetect_finding_t(HWDETECT_NOTE, "", "", "")
      address = get_finding(hw%c, int(index - 1, c_int))
      if (.not. c_associated(address)) return
      call c_f_pointer(address, c)
      finding%severity = c%severity
      finding%id = from_c(c%id)
      finding%message = from_c(c%message)
      finding%fix = from_c(c%fix)
   end function

   function to_c(text) result(c)
      character(:), allocatable, intent(in) :: text
      character(:, c_char), allocatable :: c
      c = c_null_char
      if (allocated(text)) c = trim(text)//c_null_char
   end function

   function from_c(address) result(text)
      type(c_ptr), intent(in) :: address
      character(:), allocatable :: text
      character(kind=c_char), pointer :: letters(:)
      integer :: i
      call c_f_pointer(address, letters, [strlen(address)])
      allocate (character(size(letters)) :: text)
      do i = 1, size(letters)
         text(i:i) = letters(i)
      end do
   end function

end module
