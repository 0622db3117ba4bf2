libfrontend_a_SOURCES += %D%/input.c %D%/input.h
libfrontend_a_SOURCES += %D%/queue.c %D%/queue.h
libfrontend_a_SOURCES += %D%/request.c %D%/request.h
libfrontend_a_SOURCES += %D%/script.c %D%/script.h
libfrontend_a_SOURCES += %D%/sweep_size.c %D%/sweep_size.h
libfrontend_a_SOURCES += %D%/tuning_size.c %D%/tuning_size.h
