noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = config/options.c config/options.h
