//! Internal to dupmill: counting, spilling and the TCP server.
