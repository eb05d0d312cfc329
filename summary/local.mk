noinst_LIBRARIES += libsummary.a
libsummary_a_SOURCES = summary/code_times.c summary/code_times.h summary/codec.c summary/codec.h \
	summary/description.c summary/description.h summary/join.c summary/join.h \
	summary/node_times.c summary/node_times.h summary/node_summary.c summary/node_summary.h \
	summary/ranks.c summary/ranks.h summary/run_summary.c summary/run_summary.h \
	summary/sockets.c summary/sockets.h

private_PROGRAMS += libexec/uncover/uncover-reduce
libexec_uncover_uncover_reduce_SOURCES = summary/main.c
libexec_uncover_uncover_reduce_LDADD = libsummary.a libanalysis.a $(FORMATS_LIBS)
libexec_uncover_uncover_reduce_DEPENDENCIES = $(filter %.a,$(libexec_uncover_uncover_reduce_LDADD))

dist_doc_DATA += doc/large-runs.md
TESTS += tests/summary/summary.sh
BENCHES += bench/summary.sh bench/window.sh
EXTRA_DIST += bench/summary.sh bench/window.sh
