noinst_LIBRARIES += libconfig.a
libconfig_a_SOURCES = config/document.c config/document.h config/extrae_copy.c config/settings.c \
	config/settings.h config/values.c config/values.h config/xml.c config/xml.h
CONFIG_LIBS = libconfig.a $(COMMON_LIBS) $(XML_LIBS)
