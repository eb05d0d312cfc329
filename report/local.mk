libmerger_a_SOURCES += merger/mess.c merger/mess.h merger/mess_curves.c merger/mess_curves.h \
	merger/prv_read.c merger/prv_read.h merger/prv_read_anchors.c merger/prv_read_counters.c \
	merger/prv_read_events.c merger/prv_read_header.c merger/prv_read_labels.c \
	merger/prv_read_lines.c merger/prv_read_lines.h merger/prv_read_order.c \
	merger/prv_read_order.h merger/prv_read_parts.h

noinst_LIBRARIES += libreport.a
libreport_a_SOURCES = report/analysis.c report/analysis.h report/csv.c report/csv.h \
	report/document.c report/document.h report/document_code.c report/document_machine.c \
	report/findings.c report/html.c report/meetings.c report/page.c report/page.h \
	report/plots.c report/plots.h report/read_ahead.c report/read_ahead.h report/samples.c \
	report/shares.c report/text.c report/threads.c
nodist_libreport_a_SOURCES = report/embedded.c

bin_PROGRAMS += bin/uncover-report
bin_uncover_report_SOURCES = report/main.c
bin_uncover_report_LDADD = libreport.a $(MERGER_LIBS)
bin_uncover_report_DEPENDENCIES = $(filter %.a,$(bin_uncover_report_LDADD))
dist_schema_DATA += schemas/report.schema.json
EXTRA_DIST += report/page.css report/page.js
CLEANFILES += report/embedded.c

# $(call embed,NAME,FILE) prints the file as a C string.
embed = echo 'const char $(1)[] =' && od -An -v -tx1 $(srcdir)/$(2) | sed 's/  */\\x/g; s/.*/"&"/' && echo ';'

report/embedded.c: report/page.css report/page.js schemas/report.schema.json
	$(AM_V_GEN)$(MKDIR_P) report && { $(call embed,page_css,report/page.css) && \
	    $(call embed,page_js,report/page.js) && \
	    $(call embed,report_schema,schemas/report.schema.json); } >$@.new && mv $@.new $@

dist_man_MANS += report/uncover-report.1
TESTS += tests/prv-read.sh tests/report.sh tests/results.sh
dist_doc_DATA += doc/report.md doc/report.png doc/results.md
BENCHES += bench/report.sh
EXTRA_DIST += bench/report.sh tests/report-lib.sh

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/prv_read
TESTS += tests/unit/prv_read
tests_unit_prv_read_LDADD = $(MERGER_LIBS) $(CMOCKA_LIBS)
tests_unit_prv_read_DEPENDENCIES = $(filter %.a,$(MERGER_LIBS))
endif
