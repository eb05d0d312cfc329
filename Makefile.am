# One non-recursive build. Each folder lists its sources, tests and files in its own local.mk.
#
# The build tree has the layout of an installation (bin/, lib/, libexec/uncover/), and programs find
# their parts relative to themselves, so both run in place and can be moved. Shared objects are
# linked as programs with $(SHARED). Archives hand a program only the objects that it uses, which
# keeps the launcher, the helper and the preload free of all libraries but libc.

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) $(HWLOC_CFLAGS) $(XML_CFLAGS) \
	$(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(DEFLATE_CFLAGS) $(LIBDW_CFLAGS) $(PAPI_CFLAGS) \
	$(PMI2_CFLAGS) $(OTF2_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed
SHARED = $(AM_LDFLAGS) -shared

privatedir = $(bindir)/../libexec/uncover
schemadir = $(pkgdatadir)/schemas
exampledir = $(pkgdatadir)/examples

bin_PROGRAMS =
private_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
dist_doc_DATA = LICENSE NEWS README.md
dist_man_MANS =
dist_schema_DATA =
dist_example_DATA = examples/demo.c examples/slab.lammps examples/stream.c
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = .ci .clang-format .clang-tidy .flake8 packaging scripts
TESTS =
BENCHES =

include common/local.mk
include stream/local.mk
include config/local.mk
include collector/local.mk
include launcher/local.mk
include profiler/local.mk
include tracer/local.mk
include timeline/local.mk
include formats/local.mk
include analysis/local.mk
include summary/local.mk
include merger/local.mk
include report/local.mk
include api/local.mk
include tests/local.mk
include bench/local.mk
include packaging/local.mk
