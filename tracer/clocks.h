/* Measures this node's clock against that of the node of rank 0. */
#pragma once

/* All these ranks, one a node, must call it. It measures now and again in MPI_Finalize, and leaves
 * the results in the process's facts. The first leader's node is the reference. */
void clocks_start(const int *leaders, int count);
