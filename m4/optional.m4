# UNCOVER_OPTIONAL(name, NAME, header, libraries, function[, further libraries])
# A library that is used when found, with --with-name[=PREFIX] and --without-name.
# Sets have_name (yes or empty), HAVE_NAME, NAME_CFLAGS and NAME_LIBS.
AC_DEFUN([UNCOVER_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@], [use $2 (default: when found)])])
have_$1=
AS_IF([test "$with_$1" != no], [
    AS_CASE([$with_$1], [/*], [$2_CFLAGS="-I$with_$1/include"
                               $2_LIBS="-L$with_$1/lib -Wl,-rpath,$with_$1/lib"])
    saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $$2_CFLAGS" LIBS="$$2_LIBS $LIBS"
    AC_CHECK_HEADER([$3], [AC_SEARCH_LIBS([$5], [$4], [have_$1=yes $2_LIBS="$LIBS $6"], [], [$6])])
    CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
    AS_IF([test -n "$with_$1" && test -z "$have_$1"],
          [AC_MSG_ERROR([--with-$1 was given, but $3 or its library was not found])])])
AS_IF([test -n "$have_$1"], [AC_DEFINE([HAVE_$2], [1], [Define if $2 is used.])])
AM_CONDITIONAL([HAVE_$2], [test -n "$have_$1"])
AC_SUBST([$2_CFLAGS])
AC_SUBST([$2_LIBS])
])
