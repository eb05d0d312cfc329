libmerger_a_SOURCES += merger/mess.c merger/mess.h merger/mess_curves.c merger/mess_curves.h \
	merger/prv_read.c merger/prv_read.h merger/prv_read_anchors.c merger/prv_read_counters.c \
	merger/prv_read_events.c merger/prv_read_header.c merger/prv_read_labels.c \
	merger/prv_read_lines.c merger/prv_read_lines.h merger/prv_read_order.c \
	merger/prv_read_order.h merger/prv_read_parts.h

bin_PROGRAMS += bin/uncover-report
bin_uncover_report_SOURCES = report/analysis.c report/analysis.h report/csv.c report/csv.h \
	report/document.c report/document.h report/document_code.c report/document_machine.c \
	report/findings.c report/html.c report/main.c report/meetings.c report/page.c report/page.h \
	report/plots.c report/plots.h report/samples.c report/shares.c report/text.c report/threads.c
nodist_bin_uncover_report_SOURCES = report/embedded.c
bin_uncover_report_LDADD = $(MERGER_LIBS)
bin_uncover_report_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
dist_schema_DATA += schemas/report.schema.json
EXTRA_DIST += report/page.css report/page.js
CLEANFILES += report/embedded.c

# $(call embed,NAME,FILE) prints the file as a C string.
embed = echo 'const char $(1)[] =' && od -An -v -tx1 $(srcdir)/$(2) | sed 's/  */\\x/g; s/.*/"&"/' && echo ';'

report/embedded.c: report/page.css report/page.js schemas/report.schema.json
	$(AM_V_GEN)$(MKDIR_P) report && { $(call embed,page_css,report/page.css) && \
	    $(call embed,page_js,report/page.js) && \
	    $(call embed,report_schema,schemas/report.schema.json); } >$@.new && mv $@.new $@
