//! Find, count and drop repeated lines, exactly and in bounded memory.
