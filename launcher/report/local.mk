# What a job has used, and whether its layout was any good.
libfrontend_a_SOURCES += %D%/document.c %D%/document.h
libfrontend_a_SOURCES += %D%/findings.c %D%/findings.h
libfrontend_a_SOURCES += %D%/gathering.c %D%/gathering.h
libfrontend_a_SOURCES += %D%/job_usage.c %D%/job_usage.h
libfrontend_a_SOURCES += %D%/memory_findings.c %D%/slow_ranks.c
libfrontend_a_SOURCES += %D%/picture.c %D%/render.h %D%/text.c
