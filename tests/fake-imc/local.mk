# The emulator is preloaded into every program of a test, so it takes none of the build's CFLAGS,
# which may name a sanitizer.
EMULATOR = tests/fake-imc/imc-traffic tests/fake-imc/shim.so tests/fake-imc/streams.so
EMULATOR += tests/fake-imc/fills.so tests/fake-imc/nvml.so
EMULATOR_COMMON = tests/fake-imc/thread_log.h \
	tests/fake-imc/hardware.c tests/fake-imc/hardware.h tests/fake-imc/shim.h
EMULATOR_BUILD = $(AM_V_CCLD)$(MKDIR_P) $(@D) && \
	$(CC) $(DEFS) -I. $(AM_CPPFLAGS) $(AM_CFLAGS) -O2 -o $@ $(filter %.c,$^)
check_DATA = $(EMULATOR)
CLEANFILES += $(EMULATOR)
EXTRA_DIST += tests/fake-imc/README.md tests/fake-imc/fake-imc tests/fake-imc/machines.sh \
	tests/fake-imc/shim_paths.c tests/fake-imc/shim_perf.c tests/fake-imc/shim_pfm.c \
	tests/fake-imc/shim_stream.c tests/fake-imc/traffic.c $(EMULATOR_COMMON)
EMULATOR_TURNS = tests/fake-imc/shim_turns.c tests/fake-imc/shim_turns.h
EXTRA_DIST += tests/fake-imc/demo_traffic.c
EXTRA_DIST += tests/fake-imc/nvml.c tests/fake-imc/shim_fills.c tests/fake-imc/shim_hsmp.c
EMULATOR_NUMA = tests/fake-imc/shim_numa.c tests/fake-imc/shim_numa.h
EXTRA_DIST += $(EMULATOR_TURNS) $(EMULATOR_NUMA) tests/fake-imc/replay.jq

if HAVE_PAPI
EMULATOR_PFM = tests/fake-imc/shim_pfm.c
endif

.PHONY: emulator
emulator bench: $(EMULATOR)

tests/fake-imc/imc-traffic: tests/fake-imc/traffic.c $(EMULATOR_COMMON)
	$(EMULATOR_BUILD)
tests/fake-imc/shim.so: tests/fake-imc/shim_paths.c tests/fake-imc/shim_perf.c $(EMULATOR_PFM) \
		tests/fake-imc/shim_hsmp.c $(EMULATOR_TURNS) $(EMULATOR_COMMON)
	$(EMULATOR_BUILD) -shared -pthread -ldl
tests/fake-imc/streams.so: tests/fake-imc/shim_stream.c $(EMULATOR_NUMA) $(EMULATOR_COMMON)
	$(EMULATOR_BUILD) -shared -ldl
tests/fake-imc/fills.so: tests/fake-imc/shim_fills.c $(EMULATOR_COMMON)
	$(EMULATOR_BUILD) -shared -ldl
tests/fake-imc/nvml.so: tests/fake-imc/nvml.c tests/fake-imc/shim.h
	$(EMULATOR_BUILD) -shared
