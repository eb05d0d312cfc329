noinst_LIBRARIES += libtimeline.a
libtimeline_a_SOURCES = timeline/bandwidth.c timeline/bandwidth.h timeline/counter_type.c \
	timeline/counter_type.h timeline/curves.c timeline/curves.h timeline/event.c timeline/event.h \
	timeline/event_queue.c timeline/event_queue.h timeline/event_type.c timeline/event_type.h \
	timeline/lookahead.h timeline/matcher.c timeline/matcher.h timeline/model.c timeline/model.h \
	timeline/read_ahead.c timeline/read_ahead.h timeline/reorder.c timeline/reorder.h \
	timeline/timeline.c timeline/timeline.h

libtimeline_a_SOURCES += timeline/ceilings.c timeline/ceilings.h timeline/curves_file.c \
	timeline/curves_file.h
libtimeline_a_SOURCES += timeline/code_table.c timeline/code_table.h
libtimeline_a_SOURCES += timeline/slices.c timeline/slices.h

libtimeline_a_SOURCES += timeline/filters/coarsen.c timeline/filters/coarsen.h \
	timeline/filters/interleave.c timeline/filters/interleave.h timeline/filters/mess.c \
	timeline/filters/mess.h timeline/filters/scope.c timeline/filters/scope.h \
	timeline/filters/select.c timeline/filters/select.h timeline/filters/window.c \
	timeline/filters/window.h

if HAVE_CMOCKA
check_PROGRAMS += tests/timeline/matcher_unit
TESTS += tests/timeline/matcher_unit
tests_timeline_matcher_unit_LDADD = libtimeline.a $(COMMON_LIBS) $(CMOCKA_LIBS)
tests_timeline_matcher_unit_DEPENDENCIES = libtimeline.a libcommon.a

check_PROGRAMS += tests/timeline/unit
TESTS += tests/timeline/unit
tests_timeline_unit_SOURCES = tests/timeline/unit.c tests/tools/digest.h tests/tools/synth.c
tests_timeline_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_timeline_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))

check_PROGRAMS += tests/timeline/phase_unit
TESTS += tests/timeline/phase_unit
tests_timeline_phase_unit_SOURCES = tests/timeline/phase_unit.c tests/tools/digest.h \
	tests/tools/synth.c
tests_timeline_phase_unit_LDADD = $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_timeline_phase_unit_DEPENDENCIES = $(filter %.a,$(FORMATS_LIBS))
endif
libtimeline_a_SOURCES += timeline/filters/phase.c timeline/filters/phase.h
libtimeline_a_SOURCES += timeline/filters/estimate.c timeline/filters/estimate.h
libtimeline_a_SOURCES += timeline/filters/sample_rows.c timeline/filters/sample_rows.h
libtimeline_a_SOURCES += timeline/filters/reuse_rows.c timeline/filters/reuse_rows.h
