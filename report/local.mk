libmerger_a_SOURCES += merger/prv_read.c merger/prv_read.h merger/prv_read_anchors.c \
	merger/prv_read_counters.c merger/prv_read_events.c merger/prv_read_header.c \
	merger/prv_read_labels.c merger/prv_read_lines.c merger/prv_read_lines.h \
	merger/prv_read_order.c merger/prv_read_order.h merger/prv_read_parts.h
