# What runs once a rank, with libc alone.
noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = config/options.c config/options.h launcher/run_info.h \
	launcher/archive.c launcher/archive.h \
	launcher/auto_merge.c launcher/auto_merge.h \
	launcher/daemon_client.c launcher/daemon_client.h \
	launcher/folder.c launcher/folder.h \
	launcher/merge_command.c launcher/merge_command.h \
	launcher/process.c launcher/process.h \
	launcher/rendezvous.c launcher/rendezvous.h \
	launcher/shm_file.c launcher/shm_file.h \
	launcher/words.c launcher/words.h \
	launcher/command/child.c launcher/command/child.h \
	launcher/command/descriptors.c launcher/command/descriptors.h \
	launcher/command/environment.c launcher/command/environment.h \
	launcher/command/interrupt.c launcher/command/interrupt.h \
	launcher/command/relay.c launcher/command/relay.h \
	launcher/command/terminal.c launcher/command/terminal.h

bin_PROGRAMS += bin/uncover
bin_uncover_SOURCES = launcher/uncover.c
bin_uncover_LDADD = liblauncher.a libstream.a $(COMMON_LIBS)
bin_uncover_DEPENDENCIES = $(filter %.a,$(bin_uncover_LDADD))

private_PROGRAMS += libexec/uncover/uncover-daemon
libexec_uncover_uncover_daemon_SOURCES = launcher/daemon/main.c launcher/extrae.c launcher/extrae.h \
	launcher/daemon/command_watch.c launcher/daemon/command_watch.h \
	launcher/daemon/ending.c launcher/daemon/ending.h \
	launcher/daemon/helper_placement.c launcher/daemon/helper_placement.h \
	launcher/daemon/helper_set.c launcher/daemon/helper_set.h \
	launcher/daemon/marker.c launcher/daemon/marker.h \
	launcher/daemon/notice.c launcher/daemon/notice.h \
	launcher/daemon/results_server.c launcher/daemon/results_server.h \
	launcher/daemon/profiler_child.c launcher/daemon/profiler_child.h \
	launcher/daemon/recorder.c launcher/daemon/recorder.h \
	launcher/daemon/reducer.c launcher/daemon/reducer.h \
	launcher/daemon/rundir.c launcher/daemon/rundir.h
libexec_uncover_uncover_daemon_LDADD = liblauncher.a $(PLAN_LIBS) $(STREAM_LIBS)
libexec_uncover_uncover_daemon_DEPENDENCIES = $(filter %.a,$(libexec_uncover_uncover_daemon_LDADD))

if HAVE_PMI2
private_PROGRAMS += libexec/uncover/uncover-step
libexec_uncover_uncover_step_SOURCES = launcher/extrae.c launcher/slurm/step.h \
	launcher/slurm/step_leader.c launcher/slurm/step_rank.c launcher/slurm/step_rank.h
libexec_uncover_uncover_step_LDADD = liblauncher.a $(PLAN_LIBS) $(COLLECTOR_LIBS) $(PMI2_LIBS)
libexec_uncover_uncover_step_DEPENDENCIES = $(filter %.a,$(libexec_uncover_uncover_step_LDADD))
endif

dist_man_MANS += launcher/uncover.1
dist_doc_DATA += doc/running.md doc/extrae-uncore.md
dist_example_DATA += examples/extrae.sbatch examples/node-local.sbatch examples/ranks.sbatch \
	examples/sidecar.sbatch examples/step.sbatch
dist_example_SCRIPTS = examples/trace.sh

TESTS += tests/launcher/launcher.sh tests/launcher/main-job.sh tests/launcher/faults.sh \
	tests/launcher/extrae.sh tests/launcher/slurm.sh
TESTS += tests/launcher/applications.sh tests/launcher/other-launchers.sh \
	tests/launcher/unmeasured.sh
EXTRA_DIST += tests/launcher/cluster-lib.sh
TESTS += tests/launcher/process.sh tests/launcher/run-directory.sh
EXTRA_DIST += tests/tools/terminal.py
EXTRA_DIST += tests/launcher/lib.sh tests/tools/burstcheck tests/extrae-stand-in \
	bench/launcher.sh
BENCHES += bench/launcher.sh
if HAVE_CMOCKA
check_PROGRAMS += tests/launcher/unit
TESTS += tests/launcher/unit
tests_launcher_unit_LDADD = liblauncher.a $(COMMON_LIBS) $(CMOCKA_LIBS)
tests_launcher_unit_DEPENDENCIES = $(filter %.a,$(tests_launcher_unit_LDADD))
endif
