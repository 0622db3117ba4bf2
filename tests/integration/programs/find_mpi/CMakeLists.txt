# A project that starts its tests as the manual of FindMPI says.
cmake_minimum_required(VERSION 3.12)
project(find_mpi C)
find_package(MPI REQUIRED)
add_executable(count_ranks count_ranks.c ${MORE_SOURCES})
target_compile_definitions(count_ranks PRIVATE _GNU_SOURCE)
target_link_libraries(count_ranks MPI::MPI_C)
enable_testing()

function(add_mpi_test name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:count_ranks> ${MPIEXEC_POSTFLAGS} ${ARGN})
endfunction()

math(EXPR too_many "${MPIEXEC_MAX_NUMPROCS} + 2")
add_mpi_test(one_rank 1 1)
add_mpi_test(every_core ${MPIEXEC_MAX_NUMPROCS} ${MPIEXEC_MAX_NUMPROCS})
add_mpi_test(more_ranks_than_cores ${too_many} ${too_many})
add_mpi_test(flags_of_the_program 2 2 --help -n 9)
set_tests_properties(flags_of_the_program PROPERTIES PASS_REGULAR_EXPRESSION "2 ranks, 4 arguments")
add_mpi_test(failure 2 3)
set_tests_properties(failure PROPERTIES WILL_FAIL TRUE)
