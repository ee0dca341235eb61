// What host code asks before it composes a line for the toolkit's log. Nothing is logged here.
// Only those who include it get it, since OP is also a usual name for a template's parameter.
#pragma once

enum { OP };
enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR };

inline int CheckLogLevel(int, int) { return 0; }
