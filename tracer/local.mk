# tracer
