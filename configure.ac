AC_INIT([uncover], [1.0.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_FC
AC_PROG_AWK
AC_PROG_LN_S
AC_PROG_RANLIB
: "${ARFLAGS=cr}" "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_C_BIGENDIAN([AC_MSG_ERROR([uncover needs a little-endian machine])])
AS_CASE([$bindir], [*/bin | */bin/], [],
    [AC_MSG_ERROR([--bindir must be a folder named bin, by which the programs find each other])])
AM_CONDITIONAL([HAVE_FORTRAN], [test -n "$FC"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])
PKG_CHECK_MODULES([XML], [libxml-2.0])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([DEFLATE], [libdeflate])
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.171 libelf])
AC_CHECK_LIB([iberty], [cplus_demangle_v3], [:],
    [AC_MSG_ERROR([libiberty, which demangles C++, was not found; it is in libiberty-dev or binutils-devel])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=])
AM_CONDITIONAL([HAVE_CMOCKA], [test -n "$have_cmocka"])

UNCOVER_MPI
UNCOVER_OPTIONAL([papi], [PAPI], [perfmon/pfmlib.h], [papi], [PAPI_library_init], [-lpfm])
UNCOVER_OPTIONAL([pmi2], [PMI2], [slurm/pmi2.h], [pmi2], [PMI2_Init])
UNCOVER_OPTIONAL([otf2], [OTF2], [otf2/otf2.h], [otf2 open-trace-format2], [OTF2_Reader_Open])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

uncover $PACKAGE_VERSION
  prefix      $prefix
  Open MPI    ${MPICC_OPENMPI:-no: programs built with Open MPI are not traced}
  MPICH       ${MPICC_MPICH:-no: programs built with MPICH or its relatives are not traced}
  PAPI        ${have_papi:-no: counters come from perf_event alone}
  PMI2        ${have_pmi2:-no: --helpers step is missing}
  OTF2        ${have_otf2:-no: OTF2 is neither read nor written}
  Fortran     ${FC:-no: the Fortran module is installed as source only}
  cmocka      ${have_cmocka:-no: make check leaves out the unit tests}
SUMMARY
