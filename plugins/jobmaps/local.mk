libcommon_a_SOURCES += %D%/jobmap.h %D%/jobmaps.c
libcommon_a_SOURCES += %D%/pmi.c %D%/pmix.c %D%/pmix_library.c %D%/pmix_library.h %D%/slurm.c
