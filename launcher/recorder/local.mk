libfrontend_a_SOURCES += %D%/line.c %D%/line.h
libfrontend_a_SOURCES += %D%/recorder.c %D%/recorder.h

EXTRA_DIST += tests/differential
