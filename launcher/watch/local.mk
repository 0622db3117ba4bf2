# How a shim measures its rank.
librank_a_SOURCES += %D%/activity.c %D%/activity.h
librank_a_SOURCES += %D%/address_map.c %D%/address_map.h
librank_a_SOURCES += %D%/footprint.c %D%/footprint.h
librank_a_SOURCES += %D%/main_thread.c %D%/main_thread.h
librank_a_SOURCES += %D%/profile.c %D%/profile.h
librank_a_SOURCES += %D%/remote_pages.c %D%/remote_pages.h
librank_a_SOURCES += %D%/watcher.c %D%/watcher.h
