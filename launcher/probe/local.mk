libcommon_a_SOURCES += %D%/probed_rank.c %D%/probed_rank.h
libcommon_a_SOURCES += %D%/probed_job.c %D%/probed_job.h
