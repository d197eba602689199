AC_INIT([hello], [1])
AC_ARG_WITH([words])
AC_CANONICAL_HOST
AC_PROG_CC
AC_CHECK_SIZEOF([long])
AC_CHECK_LIB([spe2], [spe_context_run])
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [[int one = 1; return *(char *)&one;]])], [order=big], [order=little], [order=unknown])
echo "$host_cpu $ac_cv_sizeof_long $order $ac_cv_lib_spe2_spe_context_run $with_words"
AC_OUTPUT
