librank_a_SOURCES += %D%/arrival.c %D%/arrival.h %D%/copies.c %D%/copies.h
librank_a_SOURCES += %D%/checkup.c %D%/checkup.h
librank_a_SOURCES += %D%/command.c %D%/command.h
librank_a_SOURCES += %D%/container.c %D%/container.h
librank_a_SOURCES += %D%/descendants.c %D%/descendants.h
librank_a_SOURCES += %D%/mpi_guard.c %D%/mpi_guard.h
librank_a_SOURCES += %D%/preparation.c %D%/preparation.h
librank_a_SOURCES += %D%/signal_targets.c %D%/signal_targets.h
librank_a_SOURCES += %D%/streams.c %D%/streams.h
librank_a_SOURCES += %D%/supervisor.c %D%/supervisor.h

librank_a_SOURCES += %D%/standalone/program_parent.c %D%/standalone/program_parent.h
librank_a_SOURCES += %D%/standalone/exchange.c %D%/standalone/exchange.h
librank_a_SOURCES += %D%/standalone/rendezvous.c %D%/standalone/rendezvous.h
librank_a_SOURCES += %D%/standalone/standalone.c %D%/standalone/standalone.h

bin_PROGRAMS += dlaunch-shim
dlaunch_shim_SOURCES = %D%/cli/main.c
dlaunch_shim_LDADD = librank.a $(common_libraries)
