# Looking into a job: the side of the commands that ask, and the side of the run that answers.
libfrontend_a_SOURCES += %D%/callers.c %D%/callers.h
libfrontend_a_SOURCES += %D%/client.c %D%/client.h
libfrontend_a_SOURCES += %D%/format.c %D%/format.h
libfrontend_a_SOURCES += %D%/jobs.c %D%/jobs.h
libfrontend_a_SOURCES += %D%/listing.c %D%/listing.h
libfrontend_a_SOURCES += %D%/overview.c %D%/overview.h
libfrontend_a_SOURCES += %D%/registry.c %D%/registry.h
libfrontend_a_SOURCES += %D%/request.h
libfrontend_a_SOURCES += %D%/sampling.c %D%/sampling.h
libfrontend_a_SOURCES += %D%/service.c %D%/service.h
libfrontend_a_SOURCES += %D%/setup_service.c %D%/setup_service.h
libfrontend_a_SOURCES += %D%/snapshot.c %D%/snapshot.h
libfrontend_a_SOURCES += %D%/stacks.c %D%/stacks.h
libfrontend_a_SOURCES += %D%/status.c %D%/status.h
libfrontend_a_SOURCES += %D%/submission.c %D%/submission.h
libfrontend_a_SOURCES += %D%/unlisted.c %D%/unlisted.h
libfrontend_a_SOURCES += %D%/reply.c %D%/reply.h
