libcommon_a_SOURCES += %D%/container.c %D%/container.h %D%/gpus.c %D%/gpus.h
libcommon_a_SOURCES += %D%/apptainer.c %D%/charliecloud.c %D%/enroot.c %D%/podman.c
