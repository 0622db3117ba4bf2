# The commands that look into a job: how they find it, and talk to it.
libfrontend_a_SOURCES += %D%/client.c %D%/client.h
libfrontend_a_SOURCES += %D%/format.c %D%/format.h
libfrontend_a_SOURCES += %D%/registry.c %D%/registry.h
libfrontend_a_SOURCES += %D%/request.h
libfrontend_a_SOURCES += %D%/jobs.c %D%/jobs.h
libfrontend_a_SOURCES += %D%/submission.c %D%/submission.h
libfrontend_a_SOURCES += %D%/unlisted.c %D%/unlisted.h
