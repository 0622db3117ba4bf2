libfrontend_a_SOURCES += %D%/run.c %D%/run.h
