"""The sizes past which a trace is refused. They apply after decompression."""

MIB = 1 << 20
MAX_LINE = 128 * MIB
MAX_DOCUMENT = 256 * MIB
