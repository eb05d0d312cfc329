# OTF2 and Perfetto.
