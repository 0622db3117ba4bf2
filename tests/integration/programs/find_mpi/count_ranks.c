/* Fails unless the job has as many ranks as the first argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d ranks, %d arguments\n", size, count - 1);
    MPI_Finalize();
    return count > 1 && strtol(arguments[1], NULL, 10) == size ? EXIT_SUCCESS : EXIT_FAILURE;
}
