noinst_LIBRARIES += libmerger.a
libmerger_a_SOURCES = merger/command.c merger/command.h merger/request.c merger/request.h \
	merger/summary.c merger/summary.h
MERGER_LIBS = libmerger.a $(FORMATS_LIBS)

dist_man_MANS += merger/uncover-merge.1
dist_doc_DATA += doc/merging.md
TESTS += tests/merger/merge.sh tests/merger/output.sh tests/merger/workers.sh

bin_PROGRAMS += bin/uncover-merge
bin_uncover_merge_SOURCES = merger/main.c
bin_uncover_merge_LDADD = $(MERGER_LIBS)
bin_uncover_merge_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))

if HAVE_OPENMPI
private_PROGRAMS += libexec/uncover/uncover-merge-openmpi
libexec_uncover_uncover_merge_openmpi_SOURCES = merger/main_mpi.c common/workers_mpi.c
libexec_uncover_uncover_merge_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
libexec_uncover_uncover_merge_openmpi_LDADD = $(MERGER_LIBS) $(OPENMPI_LIBS)
libexec_uncover_uncover_merge_openmpi_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
endif

if HAVE_MPICH
private_PROGRAMS += libexec/uncover/uncover-merge-mpich
libexec_uncover_uncover_merge_mpich_SOURCES = merger/main_mpi.c common/workers_mpi.c
libexec_uncover_uncover_merge_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
libexec_uncover_uncover_merge_mpich_LDADD = $(MERGER_LIBS) $(MPICH_LIBS)
libexec_uncover_uncover_merge_mpich_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
endif
