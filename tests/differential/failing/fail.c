/* Each rank prints 50 lines and flushes none. Rank 1 then fails in the way that the argument names,
 * while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *way)
{
    int numbers[1] = {0};
    if (strcmp(way, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(way, "mpi-error") == 0)
        MPI_Send(numbers, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (strcmp(way, "truncate") == 0)
        MPI_Recv(numbers, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(way, "signal") == 0)
        raise(SIGSEGV);
    exit(3);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int line = 0; line < 50; line++)
        printf("program: rank %d line %d\n", rank, line);
    if (rank == 0 && strcmp(argv[1], "truncate") == 0)
        MPI_Send((int[2]){0}, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        fail(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
