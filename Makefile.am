# One non-recursive build. Each folder lists its own files in its local.mk.
ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/launcher -I$(srcdir)/plugins \
	$(YAML_CFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(WERROR)
AM_LDFLAGS = -Wl,--as-needed

# dlaunch links only the first and dlaunch-shim only the second, so neither side can call the other.
noinst_LIBRARIES = libfrontend.a librank.a libcommon.a
common_libraries = libcommon.a $(YAML_LIBS) $(HWLOC_LIBS) $(JANSSON_LIBS) $(ICONV_LIBS) -lm -ldl
# For the tests.
LDADD = libfrontend.a librank.a $(common_libraries)

libfrontend_a_SOURCES =
librank_a_SOURCES =
libcommon_a_SOURCES =
bin_PROGRAMS =
check_PROGRAMS =
unit_tests =
man_pages =
EXTRA_DIST = CHANGELOG.md LICENSE docs packaging scripts tests/bench tests/differential \
	tests/fuzz tests/install tests/leaks.supp
CLEANFILES =
MAINTAINERCLEANFILES = $(man_pages)

include launcher/util/local.mk
include launcher/lib/local.mk
include launcher/spec/local.mk
include launcher/hardware/local.mk
include launcher/layout/local.mk
include launcher/environment/local.mk
include launcher/protocol/local.mk
include launcher/sharing/local.mk
include launcher/snapshot/local.mk
include launcher/run/core/local.mk
include launcher/run/output/local.mk
include launcher/run/prepare/local.mk
include launcher/run/local.mk
include launcher/run/launch/local.mk
include launcher/run/hosts/local.mk
include launcher/run/observers/local.mk
include launcher/run/job/local.mk
include launcher/inspect/local.mk
include launcher/report/local.mk
include launcher/sweep/local.mk
include launcher/tune/local.mk
include launcher/probe/local.mk
include launcher/batch/local.mk
include launcher/relay/local.mk
include launcher/watch/local.mk
include launcher/shim/local.mk
include launcher/cli/local.mk
include plugins/libraries/local.mk
include plugins/launchers/local.mk
include plugins/jobmaps/local.mk
include plugins/schedulers/local.mk
include plugins/frameworks/local.mk
include plugins/importers/local.mk
include plugins/exporters/local.mk
include plugins/containers/local.mk
include config/local.mk
include docs/local.mk
include tests/unit/local.mk
include tests/integration/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk

SUFFIXES = .scd .fuzzer

# docs/man/NAME.N comes from docs/man/NAME.N.scd.
if HAVE_MAN_PAGES
dist_man_MANS = $(man_pages)
endif

.scd:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.new && mv $@.new $@

# What scripts/test and scripts/lint ask of a configured build.
.c.fuzzer:
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(COMPILE) -fsanitize=fuzzer -o $@ $< $(LDADD)

print-unit-tests:
	@echo $(unit_tests)

print-compile-flags:
	@printf '%s\n' $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS)

.PHONY: print-unit-tests print-compile-flags
