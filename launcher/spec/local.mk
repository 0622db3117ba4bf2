libcommon_a_SOURCES += %D%/draft.c %D%/draft.h %D%/draft_fields.h %D%/reconcile.c %D%/roles.c
libcommon_a_SOURCES += %D%/own_line.c
libcommon_a_SOURCES += %D%/expansion.c %D%/expansion.h
libcommon_a_SOURCES += %D%/explicit.c %D%/explicit.h
libcommon_a_SOURCES += %D%/rankfile.c %D%/rankfile.h
libcommon_a_SOURCES += %D%/demands.c %D%/demands.h
libcommon_a_SOURCES += %D%/hosts.c %D%/hosts.h %D%/host_reader.c %D%/host_reader.h
libcommon_a_SOURCES += %D%/job.c %D%/job.h %D%/save.c
libcommon_a_SOURCES += %D%/keys.c %D%/keys.h
libcommon_a_SOURCES += %D%/load.c %D%/load.h
libcommon_a_SOURCES += %D%/node.c %D%/node.h %D%/yaml_read.c %D%/yaml_write.c
libcommon_a_SOURCES += %D%/sweep.c %D%/sweep.h %D%/sweep_columns.c %D%/sweep_file.c
libcommon_a_SOURCES += %D%/csv.c %D%/csv.h %D%/result_pattern.c %D%/result_pattern.h
libcommon_a_SOURCES += %D%/policy.c %D%/policy.h
libcommon_a_SOURCES += %D%/source.c %D%/source.h
libcommon_a_SOURCES += %D%/spelling.c %D%/spelling.h
libcommon_a_SOURCES += %D%/values.c %D%/values.h %D%/collections.c %D%/per_rank.c %D%/scalars.c

noinst_PROGRAMS = %D%/key_reference
%C%_key_reference_LDADD = $(common_libraries)

# A release comes with its schema and its man page, so that building it needs no scdoc and runs no
# program of its own. Those two files therefore depend on these sources, and not on the program.
key_reference = %D%/key_reference$(EXEEXT)
key_sources = %D%/key_reference.c %D%/keys.c %D%/scalars.c %D%/collections.c %D%/per_rank.c
key_sources += %D%/values.c %D%/explicit.h launcher/util/hostlist.h

# Where the site's defaults are.
AM_CPPFLAGS += -DPREFIX='"$(prefix)"' -DBINDIR='"$(bindir)"' -DSYSCONFDIR='"$(sysconfdir)"'
