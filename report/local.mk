noinst_LIBRARIES += libreport.a
libreport_a_SOURCES = report/command.c report/command.h report/csv.c report/follow.c \
	report/follow.h report/html.c report/json.c report/page_file.c report/page_file.h \
	report/render.h report/request.c report/request.h report/text.c report/view.c report/view.h
nodist_libreport_a_SOURCES = report/embedded.c

bin_PROGRAMS += bin/uncover-report
bin_uncover_report_SOURCES = report/main.c
bin_uncover_report_LDADD = libreport.a libsummary.a libanalysis.a $(FORMATS_LIBS)
bin_uncover_report_DEPENDENCIES = $(filter %.a,$(bin_uncover_report_LDADD))

if HAVE_OPENMPI
private_PROGRAMS += libexec/uncover/uncover-report-openmpi
libexec_uncover_uncover_report_openmpi_SOURCES = report/main_mpi.c common/workers_mpi.c
libexec_uncover_uncover_report_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
libexec_uncover_uncover_report_openmpi_LDADD = $(bin_uncover_report_LDADD) $(OPENMPI_LIBS)
libexec_uncover_uncover_report_openmpi_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)
endif

if HAVE_MPICH
private_PROGRAMS += libexec/uncover/uncover-report-mpich
libexec_uncover_uncover_report_mpich_SOURCES = report/main_mpi.c common/workers_mpi.c
libexec_uncover_uncover_report_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
libexec_uncover_uncover_report_mpich_LDADD = $(bin_uncover_report_LDADD) $(MPICH_LIBS)
libexec_uncover_uncover_report_mpich_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)
endif

dist_schema_DATA += schemas/report.schema.json
# The page has these as one script, in this order.
page_scripts = report/page/data.js report/page/elements.js report/page/canvas.js \
	report/page/time_axis.js report/page/lanes.js report/page/rates.js report/page/flame.js \
	report/page/efficiency.js report/page/matrix.js report/page/curves.js report/page/roofline.js \
	report/page/scaling.js report/page/tables.js report/page/main.js
EXTRA_DIST += report/.eslintrc.json report/page/page.css $(page_scripts) report/tsconfig.json
CLEANFILES += report/embedded.c

# $(call embed,NAME,FILES) prints the files as one C string.
embed = echo 'const char $(1)[] =' && (cd $(srcdir) && od -An -v -tx1 $(2)) | \
	sed 's/  */\\x/g; s/.*/"&"/' && echo ';'

report/embedded.c: report/page/page.css $(page_scripts) schemas/report.schema.json \
	schemas/comparison.schema.json
	$(AM_V_GEN)$(MKDIR_P) report && { $(call embed,page_css,report/page/page.css) && \
	    $(call embed,page_js,$(page_scripts)) && \
	    $(call embed,report_schema,schemas/report.schema.json) && \
	    $(call embed,comparison_schema,schemas/comparison.schema.json); } >$@.new && mv $@.new $@

dist_man_MANS += report/uncover-report.1
TESTS += tests/report/report.sh tests/report/sharing.sh tests/report/text.sh
dist_doc_DATA += doc/report.md doc/report.png doc/walkthrough.md
TESTS += tests/report/calls.sh tests/report/ranks.sh tests/report/comparing.sh
dist_doc_DATA += doc/ranks.md doc/comparing.md
dist_schema_DATA += schemas/comparison.schema.json
BENCHES += bench/report.sh
EXTRA_DIST += bench/report.sh tests/report/lib.sh

TESTS += tests/report/page.sh
BENCHES += bench/page.sh
dist_doc_DATA += doc/page.md
EXTRA_DIST += bench/page.sh tests/report/browser.py tests/report/page_checks.py

check_PROGRAMS += tests/report/in_parts tests/report/long_job
tests_report_long_job_LDADD = $(bin_uncover_report_LDADD)
tests_report_long_job_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)
tests_report_in_parts_LDADD = $(bin_uncover_report_LDADD)
tests_report_in_parts_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)

if HAVE_CMOCKA
check_PROGRAMS += tests/report/json_unit
TESTS += tests/report/json_unit
tests_report_json_unit_LDADD = $(bin_uncover_report_LDADD) $(CMOCKA_LIBS)
tests_report_json_unit_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)

check_PROGRAMS += tests/report/page_unit
TESTS += tests/report/page_unit
tests_report_page_unit_LDADD = $(bin_uncover_report_LDADD) $(CMOCKA_LIBS)
tests_report_page_unit_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)

check_PROGRAMS += tests/report/workers_unit
TESTS += tests/report/workers_unit
tests_report_workers_unit_LDADD = $(bin_uncover_report_LDADD) $(CMOCKA_LIBS)
tests_report_workers_unit_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)

check_PROGRAMS += tests/report/placement_unit
TESTS += tests/report/placement_unit
tests_report_placement_unit_LDADD = $(bin_uncover_report_LDADD) $(CMOCKA_LIBS)
tests_report_placement_unit_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)
endif
