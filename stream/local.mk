noinst_LIBRARIES += libstream.a
libstream_a_SOURCES = stream/chunk.c stream/chunk.h stream/record.c stream/record.h \
	stream/packing.c stream/packing.h stream/profile_record.c stream/profile_record.h \
	stream/segment.c stream/segment.h stream/segment_file.c stream/segment_file.h \
	stream/drain/drain.c stream/drain/drain.h stream/drain/filter_rules.c \
	stream/drain/filter_rules.h stream/drain/limits.c stream/drain/limits.h \
	stream/drain/own_time.c stream/drain/own_time.h \
	stream/drain/pid_namespace.c stream/drain/pid_namespace.h stream/drain/policy.h \
	stream/drain/pool_reader.c stream/drain/pool_reader.h stream/drain/record_filter.c \
	stream/drain/record_filter.h stream/drain/segment_create.c \
	stream/drain/store.c stream/drain/store.h \
	stream/write/pool.c stream/write/pool.h stream/write/writer.c stream/write/writer.h
libstream_a_SOURCES += stream/drain/footprint_probe.c stream/drain/footprint_probe.h \
	stream/drain/numa.c stream/drain/numa.h
STREAM_LIBS = libstream.a $(COMMON_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(DEFLATE_LIBS)
dist_doc_DATA += doc/format.md
dist_doc_DATA += doc/buffers.md
TESTS += tests/stream/buffers.sh tests/stream/reserves.sh
TESTS += tests/formats/format-1.sh
EXTRA_DIST += tests/format-1

BENCHES += bench/packing.sh
EXTRA_DIST += bench/packing.sh
EXTRA_PROGRAMS += bench/repack
bench_repack_LDADD = $(STREAM_LIBS)
bench_repack_DEPENDENCIES = $(filter %.a,$(STREAM_LIBS))

if HAVE_CMOCKA
check_PROGRAMS += tests/stream/packing_unit
TESTS += tests/stream/packing_unit
tests_stream_packing_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_stream_packing_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/stream/unit
TESTS += tests/stream/unit
tests_stream_unit_SOURCES = tests/stream/unit.c tests/tools/synth.c
tests_stream_unit_LDADD = $(MERGER_LIBS) $(CMOCKA_LIBS)
tests_stream_unit_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
endif
