//! Files of this format version, which every later release must read.
