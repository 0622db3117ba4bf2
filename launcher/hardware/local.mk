libcommon_a_SOURCES += %D%/accelerators.c %D%/accelerators.h
libcommon_a_SOURCES += %D%/binding.c %D%/binding.h
libcommon_a_SOURCES += %D%/bitmap.c %D%/bitmap.h
libcommon_a_SOURCES += %D%/devices.c
libcommon_a_SOURCES += %D%/gpu_access.c %D%/gpu_access.h
libcommon_a_SOURCES += %D%/hardware.c %D%/hardware.h
libcommon_a_SOURCES += %D%/discovery.c %D%/discovery.h
libcommon_a_SOURCES += %D%/topology.c %D%/topology.h
