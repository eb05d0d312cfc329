noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = common/alloc.c common/alloc.h common/atomic_output.c \
	common/atomic_output.h common/calls.c common/calls.def common/calls.h common/clock.c \
	common/clock.h common/core_event.h common/counter.c common/counter.h \
	common/error.c common/error.h common/futex.c common/futex.h common/heap.h \
	common/home.c common/home.h common/hostlist.c common/hostlist.h common/index.h common/job.c common/job.h \
	common/json_field.h common/line_reader.c common/line_reader.h common/lineage.c \
	common/lineage.h common/map.c common/map.h common/quantity.c common/quantity.h \
	common/region_hooks.h common/scratch.c common/scratch.h common/spill.c common/spill.h \
	common/srun_wait.c common/srun_wait.h common/text.c common/text.h common/workers.c \
	common/workers.h common/reading.h common/varint.h
libcommon_a_SOURCES += common/space.c common/space.h
libcommon_a_SOURCES += common/cpus.c common/cpus.h common/usage.c common/usage.h
libcommon_a_SOURCES += common/mpi_version.c common/mpi_version.h common/parcel.c common/parcel.h \
	common/workers_mpi.h common/workers_threads.c
COMMON_LIBS = libcommon.a -lm -ldl

if HAVE_CMOCKA
check_PROGRAMS += tests/common/unit
TESTS += tests/common/unit
tests_common_unit_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)
tests_common_unit_DEPENDENCIES = libcommon.a
endif
