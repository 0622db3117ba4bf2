libfrontend_a_SOURCES += %D%/display.c %D%/display.h
libfrontend_a_SOURCES += %D%/line_merger.c %D%/line_merger.h
libfrontend_a_SOURCES += %D%/logs.c %D%/logs.h
libfrontend_a_SOURCES += %D%/notices.c %D%/notices.h
libfrontend_a_SOURCES += %D%/output.c %D%/output.h
libfrontend_a_SOURCES += %D%/recent_output.c %D%/recent_output.h
libfrontend_a_SOURCES += %D%/redirection.c %D%/redirection.h
libfrontend_a_SOURCES += %D%/result.c %D%/result.h %D%/whole_lines.c %D%/whole_lines.h
