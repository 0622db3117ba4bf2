# The running dlaunch's side of those commands, and its watch for a hang.
libfrontend_a_SOURCES += %D%/inspector.c %D%/inspector.h
libfrontend_a_SOURCES += %D%/overview.c %D%/overview.h
libfrontend_a_SOURCES += %D%/sampling.c %D%/sampling.h
libfrontend_a_SOURCES += %D%/service.c %D%/service.h
libfrontend_a_SOURCES += %D%/snapshot.c %D%/snapshot.h
libfrontend_a_SOURCES += %D%/stacks.c %D%/stacks.h
libfrontend_a_SOURCES += %D%/stall.c %D%/stall.h
libfrontend_a_SOURCES += %D%/status.c %D%/status.h
libfrontend_a_SOURCES += %D%/timer.h
libfrontend_a_SOURCES += %D%/listing.c %D%/listing.h
libfrontend_a_SOURCES += %D%/setup_service.c %D%/setup_service.h
