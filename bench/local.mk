# A benchmark is a script in BENCHES; the programs that it needs are in EXTRA_PROGRAMS.
EXTRA_DIST += bench/lib.sh
dist_doc_DATA += doc/performance.md

.PHONY: bench
bench: all $(check_PROGRAMS) $(EXTRA_PROGRAMS)
	@$(AM_TESTS_ENVIRONMENT) result=0; for script in $(BENCHES); do \
	    echo "$$script"; bash "$(abs_srcdir)/$$script" </dev/null || result=1; \
	done; exit $$result

# The tests use the generator too.
check_PROGRAMS += bench/generate
bench_generate_SOURCES = bench/generate.c tests/tools/synth.c tests/tools/synth.h \
	tests/tools/synth_profile.c tests/tools/synth_profile.h
bench_generate_LDADD = $(STREAM_LIBS)
bench_generate_DEPENDENCIES = $(filter %.a,$(STREAM_LIBS))

BENCHES += bench/merge.sh bench/scale.sh
EXTRA_DIST += bench/merge.sh bench/scale.sh
EXTRA_PROGRAMS += bench/sprintf
bench_sprintf_LDADD = libcommon.a
EXTRA_PROGRAMS += bench/report_phases
bench_report_phases_LDADD = $(bin_uncover_report_LDADD)
bench_report_phases_DEPENDENCIES = $(bin_uncover_report_DEPENDENCIES)

BENCHES += bench/dimensions.sh
EXTRA_DIST += bench/dimensions.sh bench/crowd.c
check_PROGRAMS += bench/dimension
bench_dimension_SOURCES = bench/dimension.c tests/tools/synth.c tests/tools/synth.h
bench_dimension_LDADD = $(STREAM_LIBS)
bench_dimension_DEPENDENCIES = $(filter %.a,$(STREAM_LIBS))
