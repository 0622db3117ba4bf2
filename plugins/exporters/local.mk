libfrontend_a_SOURCES += %D%/exporter.c %D%/exporter.h %D%/programs.c
libfrontend_a_SOURCES += %D%/intelmpi.c %D%/mpich.c %D%/openmpi.c %D%/srun.c
libfrontend_a_SOURCES += %D%/job_keys.c
