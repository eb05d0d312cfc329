noinst_LIBRARIES += libanalysis.a
libanalysis_a_SOURCES = analysis/amounts.c analysis/amounts.h analysis/analysis.c \
	analysis/analysis.h analysis/cell_text.c analysis/cell_text.h analysis/layout.c \
	analysis/layout.h analysis/pass.h analysis/passes.def analysis/quality.c analysis/quality.h \
	analysis/fixed_sum.h analysis/rates.c analysis/rates.h analysis/sparse.c analysis/sparse.h \
	analysis/table.c analysis/table.h analysis/thread_tracker.c analysis/thread_tracker.h \
	analysis/prefetch.h

libanalysis_a_SOURCES += analysis/passes/region_attribution.c \
	analysis/passes/estimates.c \
	analysis/passes/counters.c analysis/passes/cut_short.c analysis/passes/findings.c \
	analysis/passes/latency.c analysis/passes/plots.c analysis/passes/regions.c \
	analysis/passes/run.c analysis/passes/samples.c analysis/passes/sockets.c \
	analysis/passes/summary.c analysis/passes/thread_counters.c analysis/passes/threads.c

libanalysis_a_SOURCES += analysis/findings.c analysis/findings.h analysis/passes/advice.c \
	analysis/passes/answers.c analysis/passes/hot_code.c analysis/passes/overview.c

libanalysis_a_SOURCES += analysis/passes/charts.c analysis/passes/flame.c analysis/passes/lanes.c \
	analysis/plot_json.c analysis/plot_json.h

libanalysis_a_SOURCES += analysis/passes/ceilings.c analysis/socket_ceilings.c \
	analysis/socket_ceilings.h

libanalysis_a_SOURCES += analysis/passes/messages.c analysis/passes/waits.c \
	analysis/bounded_sums.c analysis/bounded_sums.h analysis/call_roles.c analysis/call_roles.h \
	analysis/waits/actions.c analysis/waits/actions.h analysis/waits/address_map.h \
	analysis/waits/arrival.c analysis/waits/arrival.h analysis/waits/call_tracker.c \
	analysis/waits/call_tracker.h analysis/waits/caller.c analysis/waits/caller.h \
	analysis/waits/causes.c analysis/waits/causes.h analysis/waits/delays.c \
	analysis/waits/delays.h analysis/waits/early_exits.c analysis/waits/early_exits.h \
	analysis/waits/flights.c analysis/waits/flights.h \
	analysis/waits/history.c analysis/waits/history.h analysis/waits/mail.c \
	analysis/waits/mail.h analysis/waits/membership.c analysis/waits/membership.h \
	analysis/waits/message_tracker.c analysis/waits/message_tracker.h \
	analysis/waits/open_call.c analysis/waits/open_call.h analysis/waits/path.c \
	analysis/waits/path.h analysis/waits/polls.h analysis/waits/pool.c analysis/waits/pool.h \
	analysis/waits/replay.c analysis/waits/replay.h \
	analysis/waits/rounds.c analysis/waits/rounds.h analysis/waits/steps.c \
	analysis/waits/steps.h analysis/waits/teams.c analysis/waits/teams.h \
	analysis/waits/wait_findings.c analysis/waits/wait_findings.h analysis/waits/wait_sums.c \
	analysis/waits/wait_sums.h analysis/waits/work.c analysis/waits/work.h
TESTS += tests/report/waits.sh
dist_doc_DATA += doc/waits.md
EXTRA_DIST += tests/report/simulate.py

if HAVE_CMOCKA
check_PROGRAMS += tests/analysis/waits_unit
TESTS += tests/analysis/waits_unit
tests_analysis_waits_unit_LDADD = libanalysis.a $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_analysis_waits_unit_DEPENDENCIES = $(filter %.a,$(tests_analysis_waits_unit_LDADD))
endif

libanalysis_a_SOURCES += analysis/attribution/attributor.c analysis/attribution/attributor.h \
	analysis/attribution/batch.c analysis/attribution/batch.h \
	analysis/attribution/boundaries.c analysis/attribution/boundaries.h \
	analysis/attribution/division.c analysis/attribution/division.h \
	analysis/attribution/fit.c analysis/attribution/fit.h \
	analysis/attribution/matrix.c analysis/attribution/matrix.h \
	analysis/attribution/nestings.c analysis/attribution/nestings.h \
	analysis/attribution/presences.c analysis/attribution/presences.h \
	analysis/attribution/shares.c analysis/attribution/shares.h
libanalysis_a_SOURCES += analysis/code.c analysis/code.h analysis/passes/call_sites.c \
	analysis/passes/function_attribution.c analysis/passes/functions.c analysis/passes/stacks.c
dist_doc_DATA += doc/attribution.md
TESTS += tests/analysis/attribution.sh tests/analysis/functions.sh
BENCHES += bench/attribution.sh
EXTRA_DIST += bench/attribution.sh

if HAVE_CMOCKA
check_PROGRAMS += tests/analysis/thinned_unit
TESTS += tests/analysis/thinned_unit
tests_analysis_thinned_unit_LDADD = $(tests_analysis_attribution_unit_LDADD)
tests_analysis_thinned_unit_DEPENDENCIES = $(tests_analysis_attribution_unit_DEPENDENCIES)

check_PROGRAMS += tests/analysis/attribution_unit
TESTS += tests/analysis/attribution_unit
tests_analysis_attribution_unit_SOURCES = tests/analysis/attribution_unit.c \
	tests/analysis/synthetic_socket.c tests/analysis/synthetic_socket.h
tests_analysis_attribution_unit_LDADD = libanalysis.a $(FORMATS_LIBS) $(CMOCKA_LIBS)
tests_analysis_attribution_unit_DEPENDENCIES = $(filter %.a,$(tests_analysis_attribution_unit_LDADD))
endif
libanalysis_a_SOURCES += analysis/passes/ranks.c analysis/passes/computation.c \
	analysis/comparison.c analysis/comparison.h analysis/presets.c analysis/presets.h

libanalysis_a_SOURCES += analysis/efficiency/accounts.c analysis/efficiency/accounts.h \
	analysis/efficiency/factors.c analysis/efficiency/factors.h analysis/efficiency/findings.c \
	analysis/efficiency/findings.h analysis/efficiency/jobs.c analysis/efficiency/jobs.h
TESTS += tests/report/efficiency.sh
dist_doc_DATA += doc/efficiency.md

libanalysis_a_SOURCES += analysis/passes/prediction.c analysis/processors.c analysis/processors.h \
	analysis/prediction/needs.c analysis/prediction/needs.h analysis/prediction/profet.c \
	analysis/prediction/profet.h analysis/prediction/series.c analysis/prediction/series.h
dist_doc_DATA += doc/prediction.md
TESTS += tests/report/prediction.sh
EXTRA_DIST += tests/report/counter_trace.py

libanalysis_a_SOURCES += analysis/passes/verdict.c analysis/passes/channel_limits.c \
	analysis/passes/stated_traffic.c \
	analysis/verdict/doubts.c analysis/verdict/doubts.h analysis/verdict/judgement.c \
	analysis/verdict/judgement.h analysis/verdict/sentences.c analysis/verdict/sentences.h
dist_doc_DATA += doc/verdict.md
libanalysis_a_SOURCES += analysis/passes/levels.c analysis/passes/message_pairs.c \
	analysis/passes/region_energy.c
TESTS += tests/report/verdict.sh
EXTRA_DIST += tests/report/paced.c
libanalysis_a_SOURCES += analysis/passes/core_events.c analysis/attribution/guidance.c \
	analysis/attribution/guidance.h
