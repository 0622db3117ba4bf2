libfrontend_a_SOURCES += %D%/context.c %D%/context.h
libfrontend_a_SOURCES += %D%/job_hosts.c %D%/job_hosts.h
libfrontend_a_SOURCES += %D%/job_setup.c %D%/job_setup.h
libfrontend_a_SOURCES += %D%/launcher_choice.c %D%/launcher_choice.h
libfrontend_a_SOURCES += %D%/masked_job.c %D%/masked_job.h
libfrontend_a_SOURCES += %D%/mpi_library.c %D%/mpi_library.h
libfrontend_a_SOURCES += %D%/setup_shell.c %D%/setup_shell.h
