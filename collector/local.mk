# A helper takes from these archives only objects that need libc alone.
noinst_LIBRARIES += libcollector.a libplan.a
libcollector_a_SOURCES = collector/catalogue.c collector/catalogue.h collector/counter.c \
	collector/counter.h collector/event_name.c collector/event_name.h collector/roster.c \
	collector/roster.h collector/machine.c collector/machine.h collector/machine_file.c \
	collector/machine_topology.c collector/meter.c collector/meter.h collector/papi_load.c \
	collector/papi_module.h collector/pmu.c collector/pmu.h collector/preset.c collector/preset.h \
	collector/sampler.c collector/sampler.h collector/source.h collector/source_file.c \
	collector/source_perf.c collector/survey.c collector/survey.h collector/survey_cpu.c \
	collector/survey_energy.c collector/survey_event.c collector/survey_family.c \
	collector/survey_network.c collector/survey_print.c collector/survey_uncore.c \
	collector/sysfs.c collector/sysfs.h
libplan_a_SOURCES = launcher/plan.c launcher/plan.h launcher/plan_parts.h launcher/plan_print.c
COLLECTOR_LIBS = libcollector.a libconfig.a $(STREAM_LIBS) $(HWLOC_LIBS) $(XML_LIBS)
PLAN_LIBS = libplan.a $(COLLECTOR_LIBS)

private_PROGRAMS += libexec/uncover/uncover-helper
libexec_uncover_uncover_helper_SOURCES = collector/helper.c
libexec_uncover_uncover_helper_LDADD = $(COLLECTOR_LIBS)
libexec_uncover_uncover_helper_DEPENDENCIES = $(filter %.a,$(COLLECTOR_LIBS))

bin_PROGRAMS += bin/uncover-info
bin_uncover_info_SOURCES = collector/info.c collector/self_test.c collector/self_test.h
bin_uncover_info_LDADD = $(COLLECTOR_LIBS)
bin_uncover_info_DEPENDENCIES = $(filter %.a,$(COLLECTOR_LIBS))

if HAVE_PAPI
private_PROGRAMS += libexec/uncover/papi.so
libexec_uncover_papi_so_SOURCES = collector/papi_module.c
libexec_uncover_papi_so_LDFLAGS = $(SHARED)
libexec_uncover_papi_so_LDADD = libcollector.a $(COMMON_LIBS) $(PAPI_LIBS)
libexec_uncover_papi_so_DEPENDENCIES = libcollector.a libcommon.a
endif

include tests/fake-imc/local.mk

dist_man_MANS += collector/uncover-info.1
dist_doc_DATA += doc/counters.md
TESTS += tests/plan.sh tests/families.sh tests/counters.sh
EXTRA_DIST += bench/helper.sh tests/collector-lib.sh tests/samples

BENCHES += bench/helper.sh
EXTRA_PROGRAMS += bench/bare-sampler
bench_bare_sampler_LDADD = $(COLLECTOR_LIBS)
bench_bare_sampler_DEPENDENCIES = $(filter %.a,$(COLLECTOR_LIBS))

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/collector
TESTS += tests/unit/collector
tests_unit_collector_LDADD = $(COLLECTOR_LIBS) $(CMOCKA_LIBS)
tests_unit_collector_DEPENDENCIES = $(filter %.a,$(COLLECTOR_LIBS))
endif
