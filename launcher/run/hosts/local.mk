libfrontend_a_SOURCES += %D%/checkup.c %D%/checkup.h
libfrontend_a_SOURCES += %D%/hardware_guess.c %D%/hardware_guess.h
libfrontend_a_SOURCES += %D%/health.c %D%/health.h
libfrontend_a_SOURCES += %D%/host_pool.c %D%/host_pool.h
libfrontend_a_SOURCES += %D%/planning.c %D%/planning.h
libfrontend_a_SOURCES += %D%/neighbours.c %D%/neighbours.h
libfrontend_a_SOURCES += %D%/vacancy.c %D%/vacancy.h
libfrontend_a_SOURCES += %D%/waiting.c %D%/waiting.h
