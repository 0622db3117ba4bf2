libfrontend_a_SOURCES += %D%/observer.h
libfrontend_a_SOURCES += %D%/run.c %D%/run.h
