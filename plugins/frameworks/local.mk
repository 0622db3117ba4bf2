libcommon_a_SOURCES += %D%/framework.h %D%/frameworks.c
libcommon_a_SOURCES += %D%/accelerate.c %D%/jax.c %D%/tensorflow.c %D%/torch.c
