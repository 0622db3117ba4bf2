libfrontend_a_SOURCES += %D%/inspector.c %D%/inspector.h
libfrontend_a_SOURCES += %D%/records.c %D%/records.h
libfrontend_a_SOURCES += %D%/requeue.c %D%/requeue.h
libfrontend_a_SOURCES += %D%/signal_step.c %D%/signal_step.h
libfrontend_a_SOURCES += %D%/stall.c %D%/stall.h
libfrontend_a_SOURCES += %D%/summary.c
libfrontend_a_SOURCES += %D%/waiting_line.c %D%/waiting_line.h
