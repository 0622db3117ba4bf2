! As fail.c. It includes mpif.h, since a module file suits only the compiler that made it.
program fail
    implicit none
    include 'mpif.h'
    integer :: rank, line, ignored
    character(16) :: way

    call get_command_argument(1, way)
    call MPI_Init(ignored)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ignored)
    do line = 0, 49
        print '(a, i0, a, i0)', 'program: rank ', rank, ' line ', line
    end do
    call MPI_Barrier(MPI_COMM_WORLD, ignored)
    if (rank == 1) then
        if (way == 'abort') call MPI_Abort(MPI_COMM_WORLD, 7, ignored)
        if (way == 'mpi-error') call MPI_Send(line, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, ignored)
        if (way == 'signal') call kill(getpid(), 11)
        if (way == 'error-stop') error stop 4
        call exit(3)
    end if
    call MPI_Barrier(MPI_COMM_WORLD, ignored)
    call MPI_Finalize(ignored)
end program
