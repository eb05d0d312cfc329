noinst_LIBRARIES += libformats.a
libformats_a_SOURCES = formats/format.c formats/format.h formats/open.c formats/open.h \
	formats/open_threads.c \
	formats/profile/foreign_profile.c formats/profile/foreign_profile.h \
	formats/profile/profile_facts.c formats/profile/profile_facts.h
FORMATS_LIBS = libformats.a libtimeline.a $(STREAM_LIBS) $(OTF2_LIBS)

libformats_a_SOURCES += formats/native/chunk_index.c formats/native/chunk_index.h \
	formats/native/communicators.c formats/native/communicators.h formats/native/cursor.c \
	formats/native/cursor.h formats/native/decoder.c formats/native/decoder.h \
	formats/native/follower.c formats/native/follower.h \
	formats/native/run_names.c formats/native/run_names.h formats/native/footprints.c formats/native/footprints.h \
	formats/native/liveness.c formats/native/liveness.h \
	formats/native/matching.c \
	formats/native/matching.h formats/native/run.c formats/native/run.h \
	formats/native/run_layout.c formats/native/run_layout.h formats/native/scan.c \
	formats/native/scan.h formats/native/tasks.c formats/native/tasks.h
libformats_a_SOURCES += formats/native/companion.c formats/native/companion.h
libformats_a_SOURCES += formats/native/details.c formats/native/details.h
libformats_a_SOURCES += formats/native/matches.c formats/native/matches.h \
	formats/native/node_mail.c formats/native/node_mail.h formats/native/pairing.c \
	formats/native/pairing.h formats/native/profile_share.c formats/native/profile_share.h \
	formats/native/scan_facts.c formats/native/scan_facts.h \
	formats/native/scanned.h \
	formats/native/scan_run.c formats/native/scan_run.h formats/native/survey.c \
	formats/native/survey.h
libformats_a_SOURCES += formats/native/index/index_read.c formats/native/index/index_read.h \
	formats/native/index/index_write.c formats/native/index/index_write.h \
	formats/native/index/outline.c formats/native/index/outline.h \
	formats/native/index/process_rules.c formats/native/index/process_rules.h \
	formats/native/index/repeat.h \
	formats/native/index/thread_reader.c formats/native/index/thread_reader.h \
	formats/native/index/window_plan.c formats/native/index/window_plan.h
libformats_a_SOURCES += formats/native/profile_scan.c formats/native/profile_scan.h \
	formats/native/profile_source.c formats/native/profile_source.h
libformats_a_SOURCES += formats/native/clocks/align.c formats/native/clocks/align.h \
	formats/native/clocks/collective_order.c formats/native/clocks/collective_order.h \
	formats/native/clocks/fit.c formats/native/clocks/fit.h formats/native/clocks/gather.c \
	formats/native/clocks/gather.h formats/native/clocks/link_graph.c \
	formats/native/clocks/link_graph.h formats/native/clocks/node_clock.h \
	formats/native/clocks/precedence.c formats/native/clocks/precedence.h

libformats_a_SOURCES += formats/paraver/conventions.h formats/paraver/read.c \
	formats/paraver/read.h formats/paraver/read_anchors.c formats/paraver/read_anchors.h \
	formats/paraver/read_counters.c formats/paraver/read_counters.h \
	formats/paraver/read_events.c formats/paraver/read_events.h formats/paraver/read_header.c \
	formats/paraver/read_intervals.c formats/paraver/read_intervals.h \
	formats/paraver/read_header.h formats/paraver/read_labels.c formats/paraver/read_labels.h \
	formats/paraver/read_text.c formats/paraver/read_text.h formats/paraver/write.c \
	formats/paraver/write.h formats/paraver/write_alone.c formats/paraver/write_alone.h \
	formats/paraver/write_blocks.c formats/paraver/write_blocks.h \
	formats/paraver/write_shared.c formats/paraver/write_shared.h \
	formats/paraver/write_labels.c formats/paraver/write_labels.h formats/paraver/write_lines.c \
	formats/paraver/write_lines.h formats/paraver/write_views.c formats/paraver/write_views.h \
	formats/paraver/estimate_types.h \
	formats/paraver/read_samples.c formats/paraver/read_samples.h \
	formats/paraver/write_samples.c formats/paraver/write_samples.h

libformats_a_SOURCES += formats/perfetto/counter_tracks.c formats/perfetto/counter_tracks.h \
	formats/perfetto/packets.c formats/perfetto/packets.h formats/perfetto/write.c \
	formats/perfetto/write.h formats/perfetto/samples.c formats/perfetto/samples.h

libformats_a_SOURCES += formats/otf2/otf2.h
if HAVE_OTF2
libformats_a_SOURCES += formats/otf2/library.c formats/otf2/library.h \
	formats/otf2/metadata.c formats/otf2/metadata.h formats/otf2/read.c formats/otf2/read_defs.c \
	formats/otf2/read_defs.h formats/otf2/read_endpoints.c formats/otf2/read_endpoints.h \
	formats/otf2/read_events.c formats/otf2/read_events.h formats/otf2/read_files.c \
	formats/otf2/read_files.h formats/otf2/read_locations.c formats/otf2/read_locations.h \
	formats/otf2/read_energy.c formats/otf2/read_energy.h \
	formats/otf2/read_communication.c formats/otf2/read_communication.h \
	formats/otf2/read_execution.c formats/otf2/read_execution.h \
	formats/otf2/read_row.c formats/otf2/read_row.h \
	formats/otf2/read_metrics.c formats/otf2/read_metrics.h formats/otf2/read_pair.c \
	formats/otf2/read_pair.h formats/otf2/read_regions.c formats/otf2/read_regions.h \
	formats/otf2/read_stack.c formats/otf2/read_stack.h formats/otf2/spool.c \
	formats/otf2/spool.h formats/otf2/write.c formats/otf2/write_defs.c \
	formats/otf2/write_defs.h formats/otf2/write_events.c formats/otf2/write_events.h \
	formats/otf2/write_files.c formats/otf2/write_files.h formats/otf2/write_layout.c \
	formats/otf2/write_layout.h formats/otf2/write_metrics.c formats/otf2/write_metrics.h \
	formats/otf2/write_receives.c formats/otf2/write_receives.h formats/otf2/write_strings.c \
	formats/otf2/write_comms.c formats/otf2/write_comms.h formats/otf2/write_operations.c \
	formats/otf2/write_operations.h formats/otf2/write_requests.c formats/otf2/write_requests.h \
	formats/otf2/write_strings.h formats/otf2/read_samples.c formats/otf2/read_samples.h \
	formats/otf2/write_samples.c formats/otf2/write_samples.h
else
libformats_a_SOURCES += formats/otf2/absent.c
endif

dist_doc_DATA += doc/formats.md
TESTS += tests/formats/conversion.sh tests/formats/otf2.sh tests/formats/samples.sh
BENCHES += bench/otf2.sh
EXTRA_DIST += bench/otf2.sh tests/formats/otf2.supp tests/tools/tracelist

check_PROGRAMS += tests/tools/odd_run
tests_tools_odd_run_SOURCES = tests/tools/odd_run.c tests/tools/synth.c tests/tools/synth.h
tests_tools_odd_run_LDADD = $(STREAM_LIBS)
tests_tools_odd_run_DEPENDENCIES = $(filter %.a,$(STREAM_LIBS))

if HAVE_OTF2
check_PROGRAMS += tests/tools/otf2_script bench/otf2_generate
tests_tools_otf2_script_SOURCES = tests/tools/otf2_script.c tests/tools/otf2_script.h
tests_tools_otf2_script_LDADD = $(OTF2_LIBS)
bench_otf2_generate_LDADD = libcommon.a $(OTF2_LIBS)
endif

TESTS += tests/formats/paraver.sh
if HAVE_CMOCKA
check_PROGRAMS += tests/formats/native_unit
TESTS += tests/formats/native_unit
tests_formats_native_unit_SOURCES = tests/formats/native_unit.c tests/tools/digest.h \
	tests/tools/synth.c
tests_formats_native_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_native_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/formats/window_unit
TESTS += tests/formats/window_unit
tests_formats_window_unit_SOURCES = tests/formats/window_unit.c tests/tools/digest.h \
	tests/tools/random_run.c tests/tools/random_run.h tests/tools/synth.c tests/tools/synth_profile.c
tests_formats_window_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_window_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/formats/clocks_unit
TESTS += tests/formats/clocks_unit
tests_formats_clocks_unit_SOURCES = tests/formats/clocks_unit.c tests/tools/digest.h \
	tests/tools/synth.c
tests_formats_clocks_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_clocks_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/formats/liveness_unit
TESTS += tests/formats/liveness_unit
tests_formats_liveness_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_liveness_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/formats/shared_unit
TESTS += tests/formats/shared_unit
tests_formats_shared_unit_SOURCES = tests/formats/shared_unit.c tests/tools/digest.h \
	tests/tools/synth.c tests/tools/synth_profile.c
tests_formats_shared_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_shared_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/formats/paraver_unit
TESTS += tests/formats/paraver_unit
tests_formats_paraver_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_paraver_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

if HAVE_OTF2
check_PROGRAMS += tests/formats/otf2_unit
TESTS += tests/formats/otf2_unit
tests_formats_otf2_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_formats_otf2_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))
endif
endif
