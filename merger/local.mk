noinst_LIBRARIES += libmerger.a
libmerger_a_SOURCES = merger/event.h merger/model.c merger/model.h merger/timeline.c merger/timeline.h
MERGER_LIBS = libmerger.a $(STREAM_LIBS) $(OTF2_LIBS)
