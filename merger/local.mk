noinst_LIBRARIES += libmerger.a
libmerger_a_SOURCES = \
	merger/bandwidth.c merger/bandwidth.h merger/command.c merger/command.h \
	merger/counter_type.c merger/counter_type.h merger/crew.c merger/crew.h merger/event.h \
	merger/heap.h merger/interleave.c merger/interleave.h merger/matcher.c merger/matcher.h \
	merger/model.c merger/model.h merger/pcf_write.c merger/prv_body.c merger/prv_body.h \
	merger/prv_lines.c merger/prv_lines.h merger/prv_write.c merger/prv_write.h merger/run.c \
	merger/run.h merger/run_align.c merger/run_cursor.c merger/run_cursor.h \
	merger/run_describe.c merger/run_replay.c merger/run_scan.c merger/run_survey.c \
	merger/spill.c merger/spill.h merger/stage.c merger/stage.h merger/summary.c \
	merger/summary.h merger/timeline.c merger/timeline.h merger/views.c
MERGER_LIBS = libmerger.a $(STREAM_LIBS) $(OTF2_LIBS)

bin_PROGRAMS += bin/uncover-merge
bin_uncover_merge_SOURCES = merger/main.c
bin_uncover_merge_LDADD = $(MERGER_LIBS)
bin_uncover_merge_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
