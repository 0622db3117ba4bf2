AC_INIT([dlaunch], [0.2.0])
AC_CONFIG_SRCDIR([launcher/util/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${AR_FLAGS=cr}"
AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([YAML], [yaml-0.1 >= 0.1.7])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.2])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])

dnl Where GNU libiconv's header comes first, as under conda, it renames the functions that libc has
dnl too. So only a program that includes the header shows whether the library is needed. The flags
dnl of the other libraries take part, since they may be what leads to that header.
AC_MSG_CHECKING([for the library of iconv])
libs_before_iconv=$LIBS
cppflags_before_iconv=$CPPFLAGS
CPPFLAGS="$YAML_CFLAGS $HWLOC_CFLAGS $JANSSON_CFLAGS $CPPFLAGS"
have_iconv=no
for ICONV_LIBS in "" -liconv; do
  LIBS="$YAML_LIBS $HWLOC_LIBS $JANSSON_LIBS $ICONV_LIBS -lm $libs_before_iconv"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <iconv.h>], [return !iconv_open("", "");])], [have_iconv=yes; break])
done
LIBS=$libs_before_iconv
CPPFLAGS=$cppflags_before_iconv
AS_IF([test $have_iconv = no], [AC_MSG_ERROR([neither libc nor libiconv has iconv_open])])
AC_MSG_RESULT([${ICONV_LIBS:-libc}])
AC_SUBST([ICONV_LIBS])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors, as the tests do])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

dnl A release comes with its man pages, and needs no scdoc.
AC_CHECK_PROG([SCDOC], [scdoc], [scdoc])
AM_CONDITIONAL([HAVE_MAN_PAGES], [test -n "$SCDOC" || test -f "$srcdir/docs/man/dlaunch.1"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
