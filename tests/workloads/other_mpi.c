/* With LIBRARY, an MPI of a third kind, whose handles neither back end could use; else its user. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv), PMPI_Init(int *argc, char ***argv);
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l);

#ifdef LIBRARY
int PMPI_Comm_test_inter(void);

int PMPI_Comm_test_inter(void)
{
    return 1;
}

int PMPI_Init(int *argc, char ***argv)
{
    return argc || argv;
}

int MPI_Init(int *argc, char ***argv)
{
    return PMPI_Init(argc, argv);
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l)
{
    return printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j,
                  k, l) < 0;
}
#else
int main(void)
{
    return MPI_Init(NULL, NULL) || MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
}
#endif
