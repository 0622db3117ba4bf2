libcommon_a_SOURCES += %D%/claims.c %D%/claims.h
libcommon_a_SOURCES += %D%/ledger.c %D%/ledger.h
libcommon_a_SOURCES += %D%/room.c %D%/room.h
