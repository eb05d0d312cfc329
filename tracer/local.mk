private_PROGRAMS += libexec/uncover/preload.so libexec/uncover/anchors.so
redirect_sources = tracer/loaded.c tracer/loaded.h tracer/redirect.c tracer/redirect.h

libexec_uncover_preload_so_SOURCES = $(redirect_sources) common/region_hooks.h \
	tracer/mpi/backend.h tracer/openmp/constructs.c tracer/openmp/constructs.h tracer/counters.c \
	tracer/counters.h tracer/export.h tracer/mpi/libraries.c tracer/mpi/libraries.h \
	tracer/openmp/ompt.c tracer/openmp/ompt.h tracer/openmp/runtimes.c tracer/openmp/runtimes.h \
	tracer/openmp/fork_call.c tracer/openmp/fork_call.h tracer/openmp/task_bodies.c \
	tracer/openmp/task_bodies.h tracer/openmp/team.c tracer/openmp/team.h common/openmp_waits.h \
	tracer/openmp/announce.c tracer/openmp/announce.h \
	tracer/preload.c tracer/process.c tracer/process.h tracer/regions.c tracer/regions.h \
	tracer/sanitizer.c tracer/stack.c tracer/stack.h tracer/symbols.c tracer/symbols.h \
	tracer/region_stack.c tracer/region_stack.h tracer/thread.c tracer/thread.h
# The unwinder is linked in, so that the application's choice of libgcc_s stays its own.
libexec_uncover_preload_so_LDFLAGS = $(SHARED) -static-libgcc
libexec_uncover_preload_so_LDADD = libstream.a $(COMMON_LIBS)
libexec_uncover_preload_so_DEPENDENCIES = libstream.a libcommon.a

libexec_uncover_anchors_so_SOURCES = $(redirect_sources) tracer/anchors.c tracer/sanitizer.c
libexec_uncover_anchors_so_LDFLAGS = $(SHARED)
libexec_uncover_anchors_so_LDADD = $(COMMON_LIBS)
libexec_uncover_anchors_so_DEPENDENCIES = libcommon.a

# A back end links to no MPI: it uses the one that the application has loaded.
backend_sources = $(redirect_sources) tracer/mpi/accesses.c tracer/mpi/accesses.h \
	tracer/mpi/call_frame.c tracer/mpi/call_frame.h \
	tracer/mpi/collectives.c tracer/mpi/collectives.h tracer/mpi/comms.c tracer/mpi/comms.h \
	tracer/mpi/completions.c tracer/mpi/completions.h tracer/mpi/each.h \
	tracer/mpi/groups.c tracer/mpi/groups.h tracer/mpi/library.c \
	tracer/mpi/library.h tracer/mpi/lifecycle.c tracer/mpi/lifecycle.h tracer/mpi/messages.c \
	tracer/mpi/messages.h tracer/mpi/numbers.h tracer/mpi/requests.c tracer/mpi/requests.h \
	tracer/mpi/spawn.c tracer/mpi/spawn.h tracer/mpi/traced_calls.def tracer/mpi/workspace.c \
	tracer/mpi/workspace.h tracer/mpi/world.c tracer/mpi/world.h tracer/mpi/wrappers.c

private_PROGRAMS += libexec/uncover/mpi-standard.so
libexec_uncover_mpi_standard_so_SOURCES = $(backend_sources) tracer/mpi/standard_abi.h
libexec_uncover_mpi_standard_so_CFLAGS = $(AM_CFLAGS) -fno-plt -DSTANDARD_ABI
libexec_uncover_mpi_standard_so_LDFLAGS = $(SHARED)
libexec_uncover_mpi_standard_so_LDADD = libstream.a $(COMMON_LIBS)
libexec_uncover_mpi_standard_so_DEPENDENCIES = libstream.a libcommon.a

if HAVE_OPENMPI
private_PROGRAMS += libexec/uncover/mpi-openmpi.so
libexec_uncover_mpi_openmpi_so_SOURCES = $(backend_sources)
libexec_uncover_mpi_openmpi_so_CFLAGS = $(AM_CFLAGS) -fno-plt $(OPENMPI_CFLAGS)
libexec_uncover_mpi_openmpi_so_LDFLAGS = $(SHARED)
libexec_uncover_mpi_openmpi_so_LDADD = libstream.a $(COMMON_LIBS)
libexec_uncover_mpi_openmpi_so_DEPENDENCIES = libstream.a libcommon.a
endif

if HAVE_MPICH
private_PROGRAMS += libexec/uncover/mpi-mpich.so
libexec_uncover_mpi_mpich_so_SOURCES = $(backend_sources)
libexec_uncover_mpi_mpich_so_CFLAGS = $(AM_CFLAGS) -fno-plt $(MPICH_CFLAGS)
libexec_uncover_mpi_mpich_so_LDFLAGS = $(SHARED)
libexec_uncover_mpi_mpich_so_LDADD = libstream.a $(COMMON_LIBS)
libexec_uncover_mpi_mpich_so_DEPENDENCIES = libstream.a libcommon.a
endif

TESTS += tests/tracer/anchors.sh tests/formats/clocks.sh tests/tracer/tracing.sh
TESTS += tests/tracer/requests.sh tests/tracer/mpi4.sh tests/tracer/libraries.sh
TESTS += tests/tracer/differential.sh tests/tracer/interposition.sh tests/tracer/reentry.sh
BENCHES += bench/calls.sh bench/clocks.sh bench/spawn.sh
dist_doc_DATA += doc/tracing.md
EXTRA_DIST += bench/calls.sh bench/floor.c bench/clocks.sh bench/spawn.sh tests/tools/prvlist \
	tests/tools/prvpairs tests/tracer/local-calls.txt tests/tracer/plugin-lib.sh

TESTS += tests/tracer/openmp.sh
BENCHES += bench/openmp.sh
EXTRA_DIST += bench/openmp.sh bench/barriers.c
