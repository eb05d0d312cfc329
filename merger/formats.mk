# OTF2 and Perfetto.
libmerger_a_SOURCES += merger/event_type.c merger/event_type.h merger/otf2.h merger/perfetto.c \
	merger/perfetto.h merger/perfetto_curves.c merger/perfetto_curves.h \
	merger/perfetto_packets.c merger/perfetto_packets.h

if HAVE_OTF2
libmerger_a_SOURCES += merger/otf2_lanes.c merger/otf2_lanes.h merger/otf2_library.c \
	merger/otf2_library.h merger/otf2_own.c merger/otf2_own.h merger/otf2_read.c \
	merger/otf2_read.h merger/otf2_read_defs.c merger/otf2_read_describe.c \
	merger/otf2_read_events.c merger/otf2_read_metrics.c merger/otf2_read_pair.c \
	merger/otf2_read_walk.c merger/otf2_stage.c merger/otf2_stage.h merger/otf2_write.c \
	merger/otf2_write.h merger/otf2_write_defs.c merger/otf2_write_events.c
else
libmerger_a_SOURCES += merger/otf2_absent.c
endif
