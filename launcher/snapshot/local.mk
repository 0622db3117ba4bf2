libfrontend_a_SOURCES += %D%/code.c %D%/code.h
libfrontend_a_SOURCES += %D%/git.c %D%/git.h
libfrontend_a_SOURCES += %D%/links.c %D%/links.h
libfrontend_a_SOURCES += %D%/mirror.c %D%/mirror.h
libfrontend_a_SOURCES += %D%/snapshot.c %D%/snapshot.h
