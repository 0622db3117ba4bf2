libfrontend_a_SOURCES += %D%/candidate.c %D%/candidate.h
libfrontend_a_SOURCES += %D%/choices.c %D%/choices.h
libfrontend_a_SOURCES += %D%/openmp.c %D%/openmp.h \
	%D%/run_tune.c %D%/run_tune.h
libfrontend_a_SOURCES += %D%/samples.c %D%/samples.h
libfrontend_a_SOURCES += %D%/scaling.c %D%/scaling.h
libfrontend_a_SOURCES += %D%/search.c %D%/search.h
libfrontend_a_SOURCES += %D%/standings.c %D%/standings.h
libfrontend_a_SOURCES += %D%/trials.c %D%/trials.h
libfrontend_a_SOURCES += %D%/winner_file.c %D%/winner_file.h
