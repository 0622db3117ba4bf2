libfrontend_a_SOURCES += %D%/placing.c %D%/placing.h
libfrontend_a_SOURCES += %D%/run_job.c %D%/run_job.h
libfrontend_a_SOURCES += %D%/tries.c %D%/tries.h
