// As fail.c, with an exception that nobody catches.
#include <cstdio>
#include <stdexcept>

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int line = 0; line < 50; line++)
        std::printf("program: rank %d line %d\n", rank, line);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        throw std::runtime_error("no such mesh");
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
