libcommon_a_SOURCES += %D%/forwarding.c %D%/forwarding.h
libcommon_a_SOURCES += %D%/identity.c %D%/identity.h
libcommon_a_SOURCES += %D%/overwrite.c %D%/overwrite.h
libcommon_a_SOURCES += %D%/own_threads.c %D%/own_threads.h
libcommon_a_SOURCES += %D%/preview.c %D%/preview.h
libcommon_a_SOURCES += %D%/shell_syntax.c %D%/shell_syntax.h
libcommon_a_SOURCES += %D%/variables.c %D%/variables.h
libcommon_a_SOURCES += %D%/world.c %D%/world.h
