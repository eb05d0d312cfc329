# OTF2 and Perfetto.
libmerger_a_SOURCES += merger/event_type.c merger/event_type.h merger/otf2.h merger/perfetto.c \
	merger/perfetto.h merger/perfetto_graphs.c merger/perfetto_graphs.h \
	merger/perfetto_packets.c merger/perfetto_packets.h

if HAVE_OTF2
libmerger_a_SOURCES += merger/otf2_lanes.c merger/otf2_lanes.h merger/otf2_library.c \
	merger/otf2_library.h merger/otf2_own.c merger/otf2_own.h merger/otf2_read.c \
	merger/otf2_read.h merger/otf2_read_defs.c merger/otf2_read_describe.c \
	merger/otf2_read_events.c merger/otf2_read_metrics.c merger/otf2_read_pair.c \
	merger/otf2_read_walk.c merger/otf2_stage.c merger/otf2_stage.h merger/otf2_write.c \
	merger/otf2_write.h merger/otf2_write_defs.c merger/otf2_write_events.c
else
libmerger_a_SOURCES += merger/otf2_absent.c
endif

dist_doc_DATA += doc/formats.md
TESTS += tests/formats.sh tests/otf2.sh
BENCHES += bench/otf2.sh
EXTRA_DIST += bench/otf2.sh tests/otf2.supp tests/tracelist

check_PROGRAMS += tests/odd_run
tests_odd_run_SOURCES = tests/odd_run.c tests/synth.c tests/synth.h
tests_odd_run_LDADD = $(STREAM_LIBS)
tests_odd_run_DEPENDENCIES = $(filter %.a,$(STREAM_LIBS))

if HAVE_OTF2
check_PROGRAMS += tests/otf2_script bench/otf2_generate
tests_otf2_script_SOURCES = tests/otf2_script.c tests/otf2_script.h
tests_otf2_script_LDADD = $(OTF2_LIBS)
bench_otf2_generate_LDADD = libcommon.a $(OTF2_LIBS)
endif
