libfrontend_a_SOURCES += %D%/run_job.c %D%/run_job.h
libfrontend_a_SOURCES += %D%/try.c %D%/try.h
